"""When work on a graph is spread over this host's devices."""

import jax

# Below these sizes one device finishes before the others would have compiled and started.
SHARED_PAIRS = 2e9
SHARED_EDGES = 2**20


def for_search(queries: int, points: int) -> list[jax.Device | None]:
    """The devices that take tiles of queries in turn. None stands for the default one."""
    devices = jax.local_devices()
    return [*devices] if len(devices) > 1 and queries * points >= SHARED_PAIRS else [None]


def for_solve(edges: int) -> list[jax.Device]:
    """The devices for `Graph.sharded`, or none if one is enough."""
    devices = jax.local_devices()
    return devices if len(devices) > 1 and edges >= SHARED_EDGES else []
