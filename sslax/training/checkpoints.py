"""Checkpoints, through Orbax. They hold host arrays, so any number of devices restores them."""

import contextlib
import errno
import os
import re
import uuid
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import orbax.checkpoint as ocp

from sslax.errors import InputError
from sslax.methods.base import State
from sslax.training.folder import saved_steps

# On several hosts only the first keeps checkpoints, so Orbax must not wait for the others.
_ALONE = ocp.options.MultiprocessingOptions(active_processes={0})


class Checkpoints:
    """The newest two states of a run, each with a JSON record of the run's progress."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._manager = _open(folder, max_to_keep=2, cleanup_tmp_directories=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._writing():
            self._manager.close()

    def save(self, state: State, record: dict[str, Any]) -> None:
        """Starts to write, in the background, a state that is already on the host."""
        items = {"state": ocp.args.StandardSave(state), "record": ocp.args.JsonSave(record)}
        with self._writing():
            self._manager.save(int(state.step), args=ocp.args.Composite(**items), force=True)

    def restore(self, blank: State) -> tuple[State, dict[str, Any]] | None:
        """The newest whole state, shaped like `blank`, and its record. Newer ones are set aside."""
        if not saved_steps(self._folder):
            return None
        target = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), blank)
        state, record = _newest_whole(self._manager, ocp.args.StandardRestore(target))
        if damaged := [step for step in saved_steps(self._folder) if step > state.step]:
            aside = self._folder.parent / "damaged"
            aside.mkdir(exist_ok=True)
            for step in damaged:
                (self._folder / str(step)).rename(aside / f"{step}-{uuid.uuid4().hex[:8]}")
            self._manager.reload()
        return state, record

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # TensorStore's errors are all ValueError.
            steps = saved_steps(self._folder)
            kept = f"that of step {steps[0]:,} is kept" if steps else "none was saved before it"
            raise OSError(
                f"could not save a checkpoint in {self._folder} ({_cause(error)}); {kept}. "
                "Once it can be written, the same command resumes"
            ) from error


def read_weights(folder: Path) -> State:
    """The newest whole state of a run, without its optimisers. The run may still be training."""
    if not saved_steps(folder):
        raise InputError(f"{folder.parent} has no checkpoint")
    with _open(folder) as manager:  # With these options it deletes nothing.
        state, _ = _newest_whole(manager, ocp.args.PyTreeRestore())
    return State(**state | {"optimizers": ()})


def _open(folder: Path, **options: Any) -> ocp.CheckpointManager:
    settings = ocp.CheckpointManagerOptions(create=False, multiprocessing_options=_ALONE, **options)
    return ocp.CheckpointManager(folder.resolve(), options=settings)


def _newest_whole(manager: ocp.CheckpointManager, state: Any) -> tuple[Any, dict[str, Any]]:
    folder, faults = Path(manager.directory), []
    for step in saved_steps(folder):
        try:
            items = ocp.args.Composite(state=state, record=ocp.args.JsonRestore())
            restored = manager.restore(step, args=items)
        except MemoryError:
            raise
        except Exception as error:  # Orbax raises many kinds, the bare one among them.
            if _errno(error) not in (None, errno.ENOENT):  # The fault is not in the files.
                raise OSError(f"could not read {folder / str(step)} ({_cause(error)})") from error
            faults.append(f"{folder / str(step)} is damaged ({_cause(error)})")
            continue
        if faults:
            warnings.warn(f"{faults[0]}; going back to step {step:,}", stacklevel=2)
        return restored["state"], restored["record"]
    raise InputError(f"{faults[0]}, and no older one is whole; train again with another --out")


def _errno(error: BaseException) -> int | None:
    """The system's own error, out of the pages of context that Orbax and TensorStore add."""
    if code := re.search(r"os_error_code='(\d+)'", str(error)):
        return int(code[1])
    return getattr(error, "errno", None) or (_errno(error.__cause__) if error.__cause__ else None)


def _cause(error: BaseException) -> str:
    return os.strerror(code) if (code := _errno(error)) else " ".join(str(error).split())[:120]
