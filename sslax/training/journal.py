"""Where the loop leaves its checkpoints and its log: in a run folder, or nowhere."""

import dataclasses
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sslax.methods.base import State
from sslax.training.metrics import Log, Record, Row


class Journal(NamedTuple):
    """The state and record to resume from, if any, and the means to add to them."""

    state: State | None
    record: Record
    checkpoints: Any = None
    log: Log | None = None

    def save(self, state: State, row: Row | None) -> bool:
        """Writes a state that is on the host, after any new row. Returns whether it did."""
        if self.log is None:
            return False
        if row:
            self.log.append(row)
        self.checkpoints.save(state, dataclasses.asdict(self.record))
        return True


@contextmanager
def open_journal(folder: Path | None, blank: State, tensorboard: bool) -> Iterator[Journal]:
    if folder is None:
        yield Journal(None, Record())
        return

    from sslax.training.checkpoints import Checkpoints  # Importing Orbax takes a second.

    with Checkpoints(folder / "checkpoints") as checkpoints:
        state, saved = checkpoints.restore(blank) or (None, {})
        record = Record(**saved)
        with closing(Log(folder, record.history, tensorboard)) as log:
            yield Journal(state, record, checkpoints, log)
