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
from scipy import sparse
from scipy.cluster import hierarchy

from sslax.graph.features import bucket, pad_rows
from sslax.graph.laplacian import take
from sslax.graph.scan import (
    TILE,
    Neighbors,
    closeness,
    closest,
    join,
    measure,
    query_tile,
    search_dense,
    shortlist_size,
    to_device,
)

SAMPLE = 512
RECALL = 0.99
# The share of true neighbours that the projection and the choice of cells may each lose.
_LOSS = 0.002


def search_cells(queries: np.ndarray, points: np.ndarray, k: int, exclude: np.ndarray) -> Neighbors:
    """Neighbours whose recall on a random sample is at least `RECALL`."""
    rng, on_device = np.random.default_rng(0), to_device(points)
    sample = rng.choice(len(queries), min(SAMPLE, len(queries)), replace=False)
    depth = min(2 * shortlist_size(k), len(points) - 1)
    truth = search_dense(queries[sample], on_device, len(points), depth, exclude[sample])
    spaces = [(queries, points)]
    if projected := _project(queries, points, sample, truth.indices, k, rng):
        spaces.insert(0, projected)
    for rough_queries, rough_points in spaces:
        order, visits = _plan(rough_queries, rough_points, sample, truth.indices[:, :k], rng)
        rough = on_device if rough_points is points else jax.device_put(rough_points)
        # Two neighbours meet in one of this many slots, losing one, with chance k / width.
        width = bucket(200 * k, smallest=2048)
        longest = width * bucket(max(-(-sum(map(len, cells)) // width) for cells in visits), 1)
        tiles = []
        for start, cells in zip(range(0, len(order), TILE), visits, strict=True):
            rows, candidates = order[start : start + TILE], np.concatenate(cells)
            found = _scan_candidates(
                query_tile(queries[rows], on_device.shape[1]),
                on_device,
                query_tile(rough_queries[rows], rough.shape[1]),
                rough,
                pad_rows(candidates, longest, -1).reshape(-1, width),
                -(-len(candidates) // width),
                size=shortlist_size(k),
            )
            tiles.append((rows, found))
        # Only now wait for the device, so that the host prepares tiles while it works.
        result = join(
            [
                closest(*(part[: len(rows)] for part in jax.device_get(found)), k, exclude[rows])
                for rows, found in tiles
            ]
        )
        position = np.argsort(order)
        result = Neighbors(result.indices[position], result.distances[position])
        hits = result.distances[sample] <= truth.distances[:, k - 1 : k] * (1 + 1e-5)
        if hits.mean() >= RECALL + _LOSS and np.isfinite(result.distances).all():
            return result
    return search_dense(queries, on_device, len(points), k, exclude)


@functools.partial(jax.jit, static_argnames="size")
def _scan_candidates(
    queries: Float[Array, "tile d"],
    points: Float[Array, "points d"],
    rough_queries: Float[Array, "tile r"],
    rough_points: Float[Array, "points r"],
    candidates: Int[Array, "chunks width"],
    num_chunks: int,
    *,
    size: int,
) -> tuple[Int[Array, "tile size"], Float[Array, "tile size"]]:
    """Keeps the best candidate of each column, so that one narrow top-k serves all chunks."""
    origin = rough_queries[:1]  # Near the origin, products lose least to cancellation.

    def keep_best(chunk: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
        ids = candidates[chunk]
        scores = closeness(rough_queries - origin, take(rough_points, jnp.maximum(ids, 0)) - origin)
        better = (scores > best[0]) & (ids >= 0)[None]
        return jnp.where(better, scores, best[0]), jnp.where(better, ids[None], best[1])

    shape = len(queries), candidates.shape[1]
    start = jnp.full(shape, -jnp.inf, points.dtype), jnp.full(shape, -1, jnp.int32)
    scores, ids = lax.fori_loop(0, num_chunks, keep_best, start)
    ids = jnp.take_along_axis(ids, lax.top_k(scores, size)[1], 1, mode="promise_in_bounds")
    return ids, measure(queries, points, ids)


def _project(
    queries: np.ndarray,
    points: np.ndarray,
    sample: np.ndarray,
    truth: np.ndarray,
    k: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Projects on the fewest principal components that keep the neighbours on the shortlist."""
    most = min(points.shape[1] // 4, 512) // 16 * 16
    if most < 32:
        return None
    rows = points[rng.choice(len(points), min(4096, len(points)), replace=False)]
    rows -= rows.mean(0)
    basis = rows[:most].T
    for _ in range(2):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    spread = rows @ basis
    basis = basis @ np.linalg.eigh(spread.T @ spread)[1][:, ::-1]
    rough = points @ basis
    gaps = rough[truth] - (queries[sample] @ basis)[:, None]
    squares = np.zeros(truth.shape, np.float32)
    for width in range(16, basis.shape[1] + 1, 16):
        squares += np.square(gaps[..., width - 16 : width]).sum(2)
        # One place on the shortlist goes to the query itself.
        lost = squares[:, :k] > np.sort(squares)[:, shortlist_size(k) - 2, None]
        if lost.mean() <= _LOSS / 2:  # Points beyond `truth` crowd the shortlist too.
            rough = np.ascontiguousarray(rough[:, :width])
            return rough if queries is points else queries @ basis[:, :width], rough
    return None


def _plan(
    queries: np.ndarray,
    points: np.ndarray,
    sample: np.ndarray,
    truth: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[list[np.ndarray]]]:
    """Orders the queries into tiles, and lists each tile's cells, most promising first."""
    centers = _k_means(points, int(2 * np.sqrt(len(points))), rng)
    cell = _assign(points, centers)
    order = np.argsort(cell if queries is points else _assign(queries, centers), kind="stable")
    sizes = np.bincount(cell, minlength=len(centers))
    members = np.split(np.argsort(cell, kind="stable").astype(np.int32), np.cumsum(sizes)[:-1])
    votes = np.stack(
        [
            _vote(queries[order[start : start + TILE]], centers)
            for start in range(0, len(order), TILE)
        ]
    )
    needed = votes[np.argsort(order)[sample, None] // TILE, cell[truth]]
    # The cap serves a few queries that share a tile with many from elsewhere.
    threshold = min(np.quantile(needed, _LOSS, method="lower"), 0.1)
    visits = []
    for vote in votes:
        ranked = np.argsort(-vote)
        enough = np.searchsorted(np.cumsum(sizes[ranked]), 100 * truth.shape[1]) + 1
        visits.append([members[c] for c in ranked[: max((vote >= threshold).sum(), enough)]])
    return order, visits


def _vote(queries: np.ndarray, centers: np.ndarray) -> Float[np.ndarray, " cells"]:
    """Each query splits one vote among the cells, in proportion to distance⁻¹⁶."""
    queries, centers = queries - queries[0], centers - queries[0]
    norms = np.square(queries).sum(1, keepdims=True)
    squares = np.abs(queries @ (-2 * centers.T) + np.square(centers).sum(1) + norms)
    nearest = squares.min(1, keepdims=True)
    # A query that sits on a centre would otherwise vote for nothing else.
    blur = np.median(nearest) / 4 + np.float32(1e-30)
    shares = np.maximum((nearest + blur) / (squares + blur), 1e-4)  # Denormals are slow.
    for _ in range(3):
        shares *= shares
    return (1 / shares.sum(1)) @ shares


def _assign(points: np.ndarray, centers: np.ndarray) -> Int[np.ndarray, " points"]:
    halves = np.square(centers).sum(1) / 2
    blocks = np.array_split(points, -(-len(points) // 512))
    return np.concatenate([(block @ centers.T - halves).argmax(1) for block in blocks])


def _k_means(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns centres from a few Lloyd steps on a sample, with nearby centres side by side."""
    rows = points[rng.choice(len(points), min(24 * count, len(points)), replace=False)]
    centers = rows[:count].copy()
    for _ in range(5):
        cell = _assign(rows, centers)
        entries = np.ones(len(rows), np.float32), (cell, np.arange(len(rows)))
        membership = sparse.csr_array(entries, (count, len(rows)))
        sizes = membership.sum(1)[:, None]
        np.divide(membership @ rows, sizes, out=centers, where=sizes > 0)
    return centers[hierarchy.leaves_list(hierarchy.linkage(centers, "ward"))]
