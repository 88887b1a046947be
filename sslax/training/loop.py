"""The one training loop."""

import functools
import signal
import time
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from sslax.errors import DivergenceError, Interrupted
from sslax.methods.base import State
from sslax.training import hosts
from sslax.training.assembly import steps_per_dispatch
from sslax.training.config import Config
from sslax.training.journal import open_journal
from sslax.training.metrics import Record
from sslax.training.program import Program
from sslax.training.progress import ProgressBar
from sslax.training.signals import deferred_signals


class Outcome(NamedTuple):
    state: State
    record: Record
    resumed_from_step: int


def train(config: Config, program: Program, folder: Path | None) -> Outcome:
    """Trains to `config.steps`, starting from the folder's newest checkpoint if it has one.

    Raises:
        DivergenceError: At the first step whose loss is not finite.
        Interrupted: On Ctrl-C or SIGTERM, once the state is saved in the folder.
    """
    method, saving = program.method, hosts.on_any(folder is not None)
    quiet = not (config.loop.progress and hosts.leading())
    with (
        deferred_signals(saving) as signals,
        open_journal(folder, program.blank, config.loop.tensorboard) as journal,
        ProgressBar(config.method.name, config.steps, quiet) as bar,
    ):
        state = program.place(journal.state) if journal.state else program.init()
        record, saved_at = journal.record, time.monotonic()
        step = first_step = saved_step = int(state.step)
        chunk = steps_per_dispatch(config, program)
        images = functools.cache(program.rows_per_step)

        while step < config.steps:
            stage = method.stage_at(step)
            next_row = min((step // config.eval_every + 1) * config.eval_every, stage.end)
            count = min(chunk, next_row - step)
            advance = program.advancer(count, stage)
            start = time.perf_counter()
            state, metrics = advance(state)
            metrics = jax.device_get(metrics)
            record.add(metrics, time.perf_counter() - start)
            if not (finite := np.isfinite(metrics["loss"])).all():
                raise _diverged("loss", step + int(finite.argmin()) + 1, saved_step)
            step += count
            bar.advance(step, record.seconds / step, images(stage))

            stopping = hosts.on_any(bool(signals))
            overdue = time.monotonic() - saved_at >= config.loop.checkpoint_seconds
            if not (step == next_row or overdue or stopping):
                continue
            # A copy, because the next dispatch reuses the device's buffers.
            snapshot = jax.tree.map(np.array, state)
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(snapshot)):
                raise _diverged("state", step, saved_step)
            row = None
            if step == next_row:
                scores = program.scores(state, final=step == config.steps)
                row = record.close_row(step, scores)
                bar.report(row, method.warning(row))
            journal.save(snapshot, row)
            saved_step, saved_at = step if saving else 0, time.monotonic()
            if stopping:
                break
    if hosts.on_any(bool(signals)):
        raise Interrupted(signals[0] if signals else signal.SIGTERM, step)
    return Outcome(state, record, first_step)


def _diverged(what: str, step: int, saved_step: int) -> DivergenceError:
    kept = f"the checkpoint of step {saved_step:,} is kept" if saved_step else "nothing was saved"
    return DivergenceError(
        f"the {what} is not finite at step {step:,}; {kept}. Try a lower optimizer.learning_rate."
    )
