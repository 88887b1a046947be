"""Where the loop leaves its checkpoints and its log: in a run folder, or nowhere."""

import dataclasses
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import jax

from sslax.methods.base import State
from sslax.training import hosts
from sslax.training.metrics import Log, Record, Row


class Journal(NamedTuple):
    """The state and record to resume from, if any, and the means to add to them."""

    state: State | None
    record: Record
    checkpoints: Any = None
    log: Log | None = None

    def save(self, state: State, row: Row | None) -> None:
        """Writes a state that is on the host, after any new row."""
        if self.log is not None:
            if row:
                self.log.append(row)
            self.checkpoints.save(state, dataclasses.asdict(self.record))


@contextmanager
def open_journal(folder: Path | None, blank: State, tensorboard: bool) -> Iterator[Journal]:
    """On several hosts the first has the folder, and hands the others what it finds there."""
    with ExitStack() as stack:
        checkpoints = found = log = None
        if folder:
            from sslax.training.checkpoints import Checkpoints  # Importing Orbax takes a second.

            checkpoints = stack.enter_context(Checkpoints(folder / "checkpoints"))
            found = checkpoints.restore(blank)
        leaves, saved = hosts.from_leader(
            [jax.tree.leaves(found[0]), found[1]] if found else [[], {}]
        )
        state = jax.tree.unflatten(jax.tree.structure(blank), leaves) if leaves else None
        record = Record(**saved)
        if folder:
            log = stack.enter_context(closing(Log(folder, record.history, tensorboard)))
        yield Journal(state, record, checkpoints, log)
