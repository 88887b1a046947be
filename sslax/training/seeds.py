"""Several seeds of one config as a single program, by `vmap`."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from sslax.data.scaling import Scaling
from sslax.methods.base import Batch, Method, Metrics, Stage, State
from sslax.training.program import HeldOut, Program, Resident

# The seeds share the examples and the step's number, and nothing else.
_DATA_AXES: Any = Resident(x=None, y=0, captions=None, pools=0, seed=0)  # type: ignore[arg-type]
_STATE_AXES: Any = State(step=None, params=0, average=0, optimizers=0, buffers=0)  # type: ignore[arg-type]


class Seeds(Program):
    """Trains each seed as it would train alone. Its metric NAME is reported as "NAME/SEED"."""

    def __init__(
        self,
        method: Method,
        residents: Sequence[Resident],
        held_outs: Sequence[HeldOut],
        scaling: Scaling,
    ) -> None:
        first, rest = residents[0], (each._replace(x=None, captions=None) for each in residents)
        own = jax.tree.map(lambda *each: np.stack(each), *rest)
        super().__init__(method, own._replace(x=first.x, captions=first.captions), {}, scaling)
        self._held_outs = dict(zip(own.seed.tolist(), held_outs, strict=True))

    def first_state(self, data: Resident) -> State:
        return jax.vmap(super().first_state, (_DATA_AXES,), _STATE_AXES)(data)

    def draw(self, data: Resident, step: Array) -> tuple[Batch, Any]:
        return jax.vmap(super().draw, (_DATA_AXES, None))(data, step)

    def take_step(self, stage: Stage, state: State, drawn: Any) -> tuple[State, Metrics]:
        one: Callable = lambda *args: Program.take_step(self, stage, *args)  # noqa: E731
        state, metrics = jax.vmap(one, (_STATE_AXES, 0), (_STATE_AXES, 0))(state, drawn)
        losses = {f"loss/{seed}": metrics["loss"][i] for i, seed in enumerate(self._held_outs)}
        return state, losses | {"loss": metrics["loss"].mean()}

    def scores(
        self, state: State, final: bool, held_out: HeldOut | None = None
    ) -> dict[str, float]:
        stacked = jax.device_get((state.params, state.average, (), state.buffers))
        scores: dict[str, float] = {}
        for i, (seed, rows) in enumerate(self._held_outs.items()):
            one = State(state.step, *jax.tree.map(operator.itemgetter(i), stacked))
            found = super().scores(self.place(one), final, rows)
            scores |= {f"{name}/{seed}": value for name, value in found.items()}
        return scores


def of_seed(row: Mapping[str, float], seed: int) -> dict[str, float]:
    """One seed's part of a row of metrics."""
    own = {
        name.removesuffix(f"/{seed}"): value
        for name, value in row.items()
        if name.endswith(f"/{seed}")
    }
    return {"step": row["step"], **own}
