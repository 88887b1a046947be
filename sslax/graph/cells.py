"""A sub-quadratic neighbour search: each tile of queries visits only the k-means cells it needs.

Nothing is tuned in advance. The exact neighbours of a random sample decide how far to project
the features and how many cells to visit, and then check the result.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from sslax.graph.features import bucket, pad_rows
from sslax.graph.laplacian import take
from sslax.graph.plan import Plan, plan_visits, project
from sslax.graph.scan import (
    TILE,
    Neighbors,
    closeness,
    closest,
    map_tiles,
    measure,
    query_tile,
    search_dense,
    shortlist_size,
    to_devices,
)

SAMPLE = 512
RECALL = 0.99
_MARGIN = 0.002  # For the sample's own error.


def search_cells(
    queries: np.ndarray,
    points: np.ndarray,
    k: int,
    exclude: np.ndarray,
    devices: list[jax.Device | None],
) -> Neighbors:
    """Neighbours whose recall on a random sample is at least `RECALL`."""
    rng, on_device = np.random.default_rng(0), to_devices(points, devices)
    sample = rng.choice(len(queries), min(SAMPLE, len(queries)), replace=False)
    depth = min(2 * shortlist_size(k), len(points) - 1)
    truth = search_dense(queries[sample], on_device, len(points), depth, exclude[sample])
    first = project(queries, points, sample, truth.indices, k, rng) or (queries, points)
    for (rough_queries, rough_points), care in ((first, 1), ((queries, points), 4)):
        plan = plan_visits(rough_queries, rough_points, sample, truth.indices[:, :k], care, rng)
        rough = on_device if rough_points is points else to_devices(rough_points, devices)
        copies = list(zip(on_device, rough, strict=True))
        # A neighbour is lost if a closer one shares its column, with chance about k / 2 width.
        width = care * bucket(200 * k, smallest=2048)
        found = _visit(plan, (queries, rough_queries), copies, k, exclude, width)
        hits = found.distances[sample] <= truth.distances[:, k - 1 : k] * (1 + 1e-5)
        if hits.mean() >= RECALL + _MARGIN and np.isfinite(found.distances).all():
            return found
    return search_dense(queries, on_device, len(points), k, exclude)


def _visit(
    plan: Plan,
    queries: tuple[np.ndarray, np.ndarray],
    copies: list[tuple[Array, Array]],
    k: int,
    exclude: np.ndarray,
    width: int,
) -> Neighbors:
    """Queries and points are pairs, full and rough. It shortlists by the rough, and measures."""
    most_chunks = bucket(max(-(-sum(map(len, cells)) // width) for cells in plan.visits), 1)

    def search_tile(copy: tuple[Array, Array], start: int, cells: list[np.ndarray]) -> Neighbors:
        rows, candidates = plan.order[start : start + TILE], np.concatenate(cells)
        shortlist = _scan_candidates(
            *[
                (query_tile(side[rows], points.shape[1]), points)
                for side, points in zip(queries, copy, strict=True)
            ],
            pad_rows(candidates, most_chunks * width, -1).reshape(-1, width),
            -(-len(candidates) // width),
            size=shortlist_size(k),
        )
        ids, squares = (part[: len(rows)] for part in jax.device_get(shortlist))
        return closest(ids, squares, k, exclude[rows])

    found = map_tiles(search_tile, copies, range(0, len(plan.order), TILE), plan.visits)
    position = np.argsort(plan.order)
    return Neighbors(found.indices[position], found.distances[position])


@functools.partial(jax.jit, static_argnames="size")
def _scan_candidates(
    full: tuple[Float[Array, "tile d"], Float[Array, "points d"]],
    rough: tuple[Float[Array, "tile r"], Float[Array, "points r"]],
    candidates: Int[Array, "chunks width"],
    num_chunks: int,
    *,
    size: int,
) -> tuple[Int[Array, "tile size"], Float[Array, "tile size"]]:
    """Keeps the best candidate of each column, so that one narrow top-k serves all chunks."""
    queries, points = rough
    origin = queries[:1]  # Near the origin, products lose least to cancellation.
    # A score's last bits hold its chunk, so a plain maximum also tells where it came from.
    chunk_bits = (1 << (len(candidates) - 1).bit_length()) - 1

    def keep_best(chunk: Array, best: Array) -> Array:
        ids = candidates[chunk]
        scores = closeness(queries - origin, take(points, jnp.maximum(ids, 0)) - origin)
        # A tagged zero would be a denormal, and be flushed.
        bits = jnp.where(ids[None] >= 0, scores + 1e-36, -1e38).view(jnp.int32)
        return jnp.maximum(best, (bits & ~chunk_bits | chunk).view(jnp.float32))

    start = jnp.full((len(queries), candidates.shape[1]), -jnp.inf, jnp.float32)
    scores, columns = lax.top_k(lax.fori_loop(0, jnp.int32(num_chunks), keep_best, start), size)
    ids = candidates[scores.view(jnp.int32) & chunk_bits, columns]
    return ids, measure(*full, ids)
