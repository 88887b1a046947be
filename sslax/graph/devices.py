"""When work on a graph is spread over this host's devices."""

import jax

# Below these sizes one device finishes before the others would have compiled and started.
SHARED_PAIRS = 2e9
SHARED_EDGES = 2**20


def for_search(queries: int, points: int) -> list[jax.Device | None]:
    """The devices that take tiles of queries in turn. None stands for the usual one."""
    return [*_shared(queries * points >= SHARED_PAIRS)] or [_chosen()]


def for_solve(edges: int) -> list[jax.Device]:
    """The devices for `Graph.sharded`, or none if one is enough."""
    return _shared(edges >= SHARED_EDGES)


def _shared(large: bool) -> list[jax.Device]:
    devices = jax.local_devices()
    return devices if large and len(devices) > 1 and _chosen() is None else []


def _chosen() -> jax.Device | None:
    """The device of a surrounding `jax.default_device`, which other threads do not inherit."""
    chosen = jax.default_device.value
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str) else chosen
