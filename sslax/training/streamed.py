"""A program whose examples stay on the host, or on its disk, until a step needs them."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding
from jaxtyping import Array

from sslax.data.scaling import Scaling
from sslax.methods.base import BATCH_AXIS, Method, Metrics, Stage, State
from sslax.training.program import HeldOut, Program, Resident, positions

PLANNED_STEPS = 256  # Row numbers are worked out for so many steps at a time.
READERS = 8  # A solid-state disk is fast only with several reads in flight.

Fed = dict[str, Array]
"""For each stream, the examples of one dispatch's steps: those of step t at t mod their number."""


class Streamed(Program):
    """Takes the same steps as `Program`. Each dispatch's examples are read during the one before,
    and each host reads only those of its own devices."""

    def __init__(
        self,
        method: Method,
        data: Resident,
        held_out: HeldOut,
        scaling: Scaling,
        devices: Sequence[jax.Device] | None = None,
    ) -> None:
        super().__init__(method, data._replace(x=data.x[:0]), held_out, scaling, devices)
        self._x, self._pools, self._seed = data.x, data.pools, data.seed
        self._dtype = scaling.pack(data.x[:0]).dtype
        self._sharding = NamedSharding(self.mesh, jax.P(None, BATCH_AXIS))
        self.data = self.data._replace(x=self._feed(0, 1)())
        self._prefetcher, self._ahead = ThreadPoolExecutor(1), dict[tuple[int, int], Future[Fed]]()

    def examples(self, data: Resident, stream: str, step: Array, rows: Array) -> Array:
        return data.x[stream][step % len(data.x[stream])]

    def advancer(self, count: int, stage: Stage) -> Callable[[State], tuple[State, Metrics]]:
        fed = {
            name: jax.ShapeDtypeStruct((count, *x.shape[1:]), x.dtype, sharding=self._sharding)
            for name, x in self.data.x.items()
        }
        compiled = self.compile_steps(count, stage, self.data._replace(x=fed))

        def advance(state: State) -> tuple[State, Metrics]:
            step = int(state.step)
            ready = self._ahead.get((step, count))
            x = ready.result() if ready else self._feed(step, count)()
            upcoming = self._prefetcher.submit(self._feed(step + count, count))
            self._ahead = {(step + count, count): upcoming}
            return compiled(state, self.data._replace(x=x))

        return advance

    def _feed(self, first: int, count: int) -> Callable[[], Fed]:
        """Works out which rows some steps take, and returns a function that reads them."""
        steps = sorted(range(first, first + count), key=lambda step: step % count)
        plans = [self._plan(step // PLANNED_STEPS) for step in steps]
        rows = {
            name: np.stack([p[name][t % PLANNED_STEPS] for p, t in zip(plans, steps, strict=True)])
            for name in self.method.streams
        }
        return lambda: jax.tree.map(self._read, rows)

    @functools.cached_property
    def _plan(self) -> Callable[[int], dict[str, np.ndarray]]:
        sizes = {name: len(pool) for name, pool in self._pools.items()}
        draw = functools.partial(positions, self.method.streams, sizes)
        draw_many = jax.jit(jax.vmap(draw, (None, 0)))

        @functools.lru_cache(2)
        def plan(block: int) -> dict[str, np.ndarray]:
            steps = block * PLANNED_STEPS + np.arange(PLANNED_STEPS, dtype=jnp.int32)
            places = jax.device_get(draw_many(self._seed, steps))
            return {name: self._pools[name][place] for name, place in places.items()}

        return plan

    def _read(self, rows: np.ndarray) -> Array:
        def shard(index: tuple[slice, ...] | None) -> np.ndarray:
            wanted = rows[index[:2]] if index else rows
            x = np.empty((wanted.size, *self._x.shape[1:]), self._dtype)

            def read(part: np.ndarray) -> None:
                x[part] = self.scaling.pack(self._x[wanted.flat[part]])

            parts = np.array_split(np.arange(len(x)), min(READERS, 1 + len(x) // 128))
            with ThreadPoolExecutor(len(parts)) as readers:
                list(readers.map(read, parts))
            return x.reshape(*wanted.shape, *x.shape[1:])

        return jax.make_array_from_callback(
            (*rows.shape, *self._x.shape[1:]), self._sharding, shard
        )
