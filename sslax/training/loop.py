"""The one training loop."""

import dataclasses
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from sslax.errors import DivergenceError, Interrupted
from sslax.methods.base import State
from sslax.training.assembly import steps_per_dispatch
from sslax.training.checkpoints import Checkpoints
from sslax.training.config import Config
from sslax.training.metrics import Log, Record
from sslax.training.program import Program
from sslax.training.progress import ProgressBar
from sslax.training.signals import deferred_signals

HeldOut = Mapping[str, tuple[np.ndarray, np.ndarray]]


class Outcome(NamedTuple):
    state: State
    record: Record
    resumed_from_step: int


def train(config: Config, program: Program, held_out: HeldOut, folder: Path) -> Outcome:
    """Trains to `config.steps`, starting from the folder's newest checkpoint if it has one.

    Raises:
        DivergenceError: At the first step whose loss is not finite.
        Interrupted: On Ctrl-C or SIGTERM, once the state is saved.
    """
    title = str(config.method.__struct_config__.tag)
    bar = ProgressBar(title, config.steps, sum(program.method.streams.values()))
    with deferred_signals() as signals, Checkpoints(folder / "checkpoints") as checkpoints, bar:
        if restored := checkpoints.restore(program.blank):
            state, record = program.place(restored[0]), Record(**restored[1])
        else:
            state, record = program.init(), Record()
        step = first_step = saved_step = int(state.step)
        saved_at = time.monotonic()
        chunk = steps_per_dispatch(config, program)

        with closing(Log(folder, record.history, config.loop.tensorboard)) as log:
            while step < config.steps:
                next_row = min((step // config.eval_every + 1) * config.eval_every, config.steps)
                count = min(chunk, next_row - step)
                advance = program.advancer(count)
                start = time.perf_counter()
                state, metrics = advance(state)
                metrics = jax.device_get(metrics)
                record.add(metrics, time.perf_counter() - start)
                if not (finite := np.isfinite(metrics["loss"])).all():
                    raise _diverged("loss", step + int(finite.argmin()) + 1, saved_step)
                step += count
                bar.advance(step, record.seconds / step)

                stopping = bool(signals)
                overdue = time.monotonic() - saved_at >= config.loop.checkpoint_seconds
                if not (step == next_row or overdue or stopping):
                    continue
                # A copy, because the next dispatch reuses the device's buffers.
                snapshot = jax.tree.map(np.array, state)
                if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(snapshot)):
                    raise _diverged("state", step, saved_step)
                if step == next_row:
                    row = record.close_row(step, _scores(program, state, held_out))
                    log.append(row)
                    bar.report(row)
                checkpoints.save(snapshot, dataclasses.asdict(record))
                saved_step, saved_at = step, time.monotonic()
                if stopping:
                    break
    if signals:
        raise Interrupted(signals[0], step)
    return Outcome(state, record, first_step)


def _scores(program: Program, state: State, held_out: HeldOut) -> dict[str, float]:
    return {
        f"{name}_{score}": value
        for name, rows in held_out.items()
        for score, value in program.evaluate(state, *rows).items()
    }


def _diverged(what: str, step: int, saved_step: int) -> DivergenceError:
    kept = f"the checkpoint of step {saved_step:,} is kept" if saved_step else "nothing was saved"
    return DivergenceError(
        f"the {what} is not finite at step {step:,}; {kept}. Try a lower optimizer.learning_rate."
    )
