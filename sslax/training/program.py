"""A method and its data, placed on the devices as compiled programs."""

import functools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr
from jax.sharding import AxisType, Mesh, NamedSharding
from jaxtyping import Array, PRNGKeyArray

from sslax.data.sampling import batch_positions
from sslax.data.scaling import Scaling
from sslax.methods.base import BATCH_AXIS, Batch, Method, Metrics, Stage, State, across_devices
from sslax.training import cost, memory

HeldOut = Mapping[str, Mapping[str, np.ndarray]]
"""Rows to evaluate on, by the name of their set."""


class Resident(NamedTuple):
    """The training set, which stays on the devices, with the pools' row numbers and the seed."""

    x: Any
    y: Any
    captions: Any
    pools: Mapping[str, Any]
    seed: Any


class Program:
    """Runs a method on resident data, with each batch sharded over the devices.

    A step's rows and randomness depend on the seed and its number alone, so results do not
    depend on how steps are grouped, on interruptions, or (beyond rounding) on the devices.
    """

    def __init__(
        self,
        method: Method,
        data: Resident,
        held_out: HeldOut,
        scaling: Scaling,
        devices: Sequence[jax.Device] | None = None,
    ) -> None:
        self.method, self.held_out, self.scaling = method, held_out, scaling
        self.devices = list(devices or jax.devices())
        self.mesh = Mesh(self.devices, (BATCH_AXIS,), axis_types=(AxisType.Auto,))
        self.replicated = NamedSharding(self.mesh, jax.P())
        self.data = self.place(data._replace(x=scaling.pack(data.x)))
        self.compile_seconds = 0.0
        self._steps = {
            stage: jax.jit(functools.partial(self.take_step, stage), inline=True)
            for stage in method.stages
        }
        self._compiled: dict[Any, jax.stages.Compiled] = {}

    def place(self, tree: Any) -> Any:
        """Copies arrays to every device. Each host must have the same ones."""
        return jax.make_array_from_process_local_data(self.replicated, jax.device_get(tree))

    # The pure functions.

    def first_state(self, data: Resident) -> State:
        return self.method.init(_keys(data.seed)[0])

    def draw(self, data: Resident, step: Array) -> tuple[Batch, Any]:
        """One step's rows, as they are stored, and the method's own randomness."""
        sizes, batch = {name: len(pool) for name, pool in data.pools.items()}, {}
        for name, place in positions(self.method.streams, sizes, data.seed, step).items():
            place = across_devices(place)
            rows = data.pools[name][place]
            stored = {"y": data.y, "captions": data.captions}
            batch[name] = {"index": place, "x": self.examples(data, name, step, rows)} | {
                key: _take(part, rows) for key, part in stored.items() if part is not None
            }
        return batch, self.method.draw(jax.random.fold_in(_keys(data.seed)[2], step))

    def examples(self, data: Resident, stream: str, step: Array, rows: Array) -> Array:
        return _take(data.x, rows)

    def take_step(self, stage: Stage, state: State, drawn: Any) -> tuple[State, Metrics]:
        stored, randomness = drawn
        batch = {
            name: rows | {"x": self.scaling.unpack(rows["x"])} for name, rows in stored.items()
        }
        return stage.step(state, batch, randomness)

    def take_steps(
        self, state: State, data: Resident, count: int, stage: Stage, unroll: int = 1
    ) -> tuple[State, Metrics]:
        """Draws for `count` steps at once, takes them, and stacks their metrics."""
        steps = state.step + jnp.arange(count, dtype=jnp.int32)
        drawn = jax.vmap(self.draw, (None, 0))(data, steps)
        return jax.lax.scan(self._steps[stage], state, drawn, unroll=True if count == 1 else unroll)

    # Their compiled forms.

    @functools.cached_property
    def blank(self) -> State:
        """The state's shapes and dtypes."""
        return self._shapes(self._first_state, self.data)

    @functools.cached_property
    def drawn(self) -> tuple[Batch, Any]:
        """The shapes and dtypes of what `draw` gives."""
        return self._shapes(self.draw, self.data, self.blank.step)

    def step_jaxpr(self, stage: Stage) -> Jaxpr:
        """One step, traced."""
        with jax.set_mesh(self.mesh):
            return self._steps[stage].trace(self.blank, self.drawn).jaxpr.jaxpr

    @functools.cached_property
    def _first_state(self) -> Callable[[Resident], State]:
        return jax.jit(self.first_state, out_shardings=self.replicated)

    def init(self) -> State:
        return self._compile("init", lambda: self._first_state, self.data)(self.data)

    def advancer(self, count: int, stage: Stage) -> Callable[[State], tuple[State, Metrics]]:
        """Compiles a function that takes `count` steps. It uses up the state that it is given."""
        compiled = self.compile_steps(count, stage, self.data)
        return lambda state: compiled(state, self.data)

    def compile_steps(self, count: int, stage: Stage, data: Resident) -> jax.stages.Compiled:
        make = functools.partial(self.jit_steps, count, stage)
        return self._compile((count, stage.name), make, self.blank, data)

    def jit_steps(
        self, count: int, stage: Stage, unroll: int = 1, **options: Any
    ) -> jax.stages.Wrapped:
        steps = functools.partial(self.take_steps, count=count, stage=stage, unroll=unroll)
        options.setdefault("donate_argnums", 0)
        return jax.jit(steps, out_shardings=self.replicated, **options)

    def rows_per_step(self, stage: Stage) -> int:
        """How many rows a stage's step reads, counting only the streams that it uses."""
        jaxpr = self.step_jaxpr(stage)
        inputs = jax.tree.structure((self.blank, self.drawn))
        _, (used, _) = jax.tree.unflatten(inputs, cost.used_inputs(jaxpr))
        return sum(size for name, size in self.method.streams.items() if used[name]["x"])

    def scores(
        self, state: State, final: bool, held_out: HeldOut | None = None
    ) -> dict[str, float]:
        """The method's scores on each held-out set, the slow ones too if this is the end."""
        measures = [self.method.score, self.method.final_score if final else None]
        return {
            f"{name}_{score}": value
            for name, rows in (held_out or self.held_out).items()
            for measure in filter(None, measures)
            for score, value in self.evaluate(measure, state, rows).items()
        }

    def evaluate(
        self, measure: Callable, state: State, rows: Mapping[str, np.ndarray]
    ) -> dict[str, float]:
        """The means of one of the method's scores over held-out rows."""

        def score(state: State, batch: dict[str, Array]) -> Metrics:
            return measure(state, batch | {"x": self.scaling.unpack(across_devices(batch["x"]))})

        make = functools.partial(jax.jit, score, out_shardings=self.replicated)
        x, parts = rows["x"], []
        size = -(-rows_at_once(x.shape[1:]) // len(self.devices)) * len(self.devices)
        for start in range(0, len(x), size):
            # The last batch wraps around, to keep one shape.
            index = np.arange(start, start + size, dtype=np.int32) % len(x)
            batch = {name: values[index] for name, values in rows.items()}
            args = state, self.place(batch | {"x": self.scaling.pack(batch["x"]), "index": index})
            compiled = self._compile((measure, x.dtype, *rows), make, *args)
            if not compiled.out_info:
                return {}
            parts.append(compiled(*args))
        return {
            name: float(np.concatenate([part[name] for part in parts])[: len(x)].mean(dtype=float))
            for name in parts[0]
        }

    def _shapes(self, function: Callable, *args: Any) -> Any:
        with jax.set_mesh(self.mesh):
            shapes = jax.eval_shape(function, *args)
        return jax.tree.map(lambda leaf: leaf.update(sharding=self.replicated), shapes)

    def _compile(self, name: Any, make: Callable, *args: Any) -> jax.stages.Compiled:
        if name not in self._compiled:
            start = time.perf_counter()
            on_cpu = self.devices[0].platform == "cpu"
            # XLA otherwise stops at 256-bit vectors, even where the processor has wider ones.
            options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512} if on_cpu else {}
            with jax.set_mesh(self.mesh):
                self._compiled[name] = make().lower(*args).compile(options)
            self.compile_seconds += time.perf_counter() - start
            memory.check_fits(self._compiled[name], jax.local_devices()[0])
        return self._compiled[name]


def rows_at_once(shape: tuple[int, ...]) -> int:
    """How many examples of this shape to evaluate together: 512, or fewer of large images."""
    return min(max(2**19 // math.prod(shape[:-1]), 1), 512)


def positions(
    streams: Mapping[str, int], pool_sizes: Mapping[str, int], seed: Array, step: Array
) -> dict[str, Array]:
    """The places in its pool that each stream reads at a step."""
    seeds = jax.random.bits(_keys(seed)[1], (len(streams),), jnp.uint32)
    return {
        name: batch_positions(own, step, size, pool_sizes[name])
        for own, (name, size) in zip(seeds, streams.items(), strict=True)
    }


def _keys(seed: Array) -> PRNGKeyArray:
    """For the first state, for sampling, and for the steps."""
    return jax.random.split(jax.random.key(seed), 3)


def _take(stored: Array, rows: Array) -> Array:
    return stored.at[rows].get(mode="promise_in_bounds")
