"""Checkpoints, through Orbax. They hold host arrays, so any number of devices restores them."""

from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import orbax.checkpoint as ocp

from sslax.errors import InputError
from sslax.methods.base import State


class Checkpoints:
    """The newest two states of a run, each with a JSON record of the run's progress."""

    def __init__(self, folder: Path) -> None:
        options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._manager.close()

    def save(self, state: State, record: dict[str, Any]) -> None:
        """Starts to write, in the background, a state that is already on the host."""
        items = {"state": ocp.args.StandardSave(state), "record": ocp.args.JsonSave(record)}
        self._manager.save(int(state.step), args=ocp.args.Composite(**items))

    def restore(self, blank: State) -> tuple[State, dict[str, Any]] | None:
        """The newest state, shaped like `blank`, and its record."""
        if (step := self._manager.latest_step()) is None:
            return None
        target = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), blank)
        items = {"state": ocp.args.StandardRestore(target), "record": ocp.args.JsonRestore()}
        restored = self._manager.restore(step, args=ocp.args.Composite(**items))
        return restored["state"], restored["record"]


def read_weights(folder: Path) -> State:
    """The newest state of a run, without its optimisers. The run may still be training."""
    if folder.is_dir():
        options = ocp.CheckpointManagerOptions(create=False)  # It also deletes nothing.
        with ocp.CheckpointManager(folder.resolve(), options=options) as manager:
            if (step := manager.latest_step()) is not None:
                restored = manager.restore(
                    step, args=ocp.args.Composite(state=ocp.args.PyTreeRestore())
                )
                return State(**restored["state"] | {"optimizers": ()})
    raise InputError(f"{folder.parent} has no checkpoint yet")
