"""Compares tiles of queries with many points, and keeps the closest."""

import functools
import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int
from scipy import sparse

from sslax.graph.features import Features, bucket
from sslax.graph.laplacian import take

TILE = 256


class Neighbors(NamedTuple):
    """Each query's neighbours, nearest first."""

    indices: Int[np.ndarray, "queries k"]
    distances: Float[np.ndarray, "queries k"]


def shortlist_size(k: int) -> int:
    """How many candidates are measured exactly, so that rounding or projection loses none."""
    return k + 4 + min(k, 32)


def closeness(
    queries: Float[Array, "tile d"], points: Float[Array, "points d"]
) -> Float[Array, "tile points"]:
    """Ranks points as -‖q - p‖² does, with one matrix product."""
    products = jnp.matmul(queries, points.T, precision="highest")
    return products - jnp.square(points).sum(1)[None] / 2


def measure(
    queries: Float[Array, "tile d"], points: Float[Array, "points d"], ids: Int[Array, "tile m"]
) -> Float[Array, "tile m"]:
    """Squared distances to the points `ids`, from differences; infinite where an id is -1."""

    def one(query_and_ids: tuple[Array, Array]) -> Array:
        query, ids = query_and_ids
        squares = jnp.square(take(points, jnp.maximum(ids, 0)) - query[None]).sum(1)
        return jnp.where(ids >= 0, squares, jnp.inf)

    # The gathered rows are materialised, so keep a batch of them within the cache.
    fits = 2**18 // (ids.shape[1] * points.shape[1])
    return lax.map(one, (queries, ids), batch_size=min(TILE, 1 << max(fits.bit_length() - 1, 0)))


@functools.partial(jax.jit, static_argnames=("size", "direct"))
def scan_all(
    queries: Float[Array, "tile d"],
    points: Float[Array, "points d"],
    count: Int[Array, ""] | int,
    *,
    size: int,
    direct: bool = False,
) -> tuple[Int[Array, "tile size"], Float[Array, "tile size"]]:
    """Shortlists the closest of the first `count` points; returns ids and squared distances.

    Args:
        direct: Rank by differences, which is slower than by products but free of cancellation.
    """
    width = min(len(points), 4096)
    fixed_queries, fixed_points = lax.stop_gradient((queries, points))

    def merge(chunk: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
        ids = chunk * width + jnp.arange(width, dtype=jnp.int32)
        safe = jnp.minimum(ids, count - 1)
        if direct:
            scores = -measure(fixed_queries, fixed_points, jnp.tile(safe, (len(queries), 1)))
        else:
            scores = closeness(fixed_queries, take(fixed_points, safe))
        scores = jnp.where(ids[None] < count, scores, -jnp.inf)
        top, at = lax.top_k(jnp.concatenate([best[0], scores], 1), size)
        kept = jnp.take_along_axis(best[1], at, 1, mode="clip")
        return top, jnp.where(at < size, kept, ids[0] + at - size)

    shape = len(queries), size
    start = jnp.full(shape, -jnp.inf, points.dtype), jnp.full(shape, -1, jnp.int32)
    _, ids = lax.fori_loop(0, jnp.int32(-(-count // width)), merge, start)
    return ids, measure(queries, points, ids)


def closest(ids: np.ndarray, squares: np.ndarray, k: int, exclude: np.ndarray) -> Neighbors:
    """Keeps the best k of each shortlist, leaving out one id per query."""
    squares = np.where(ids == exclude[:, None], np.float32(np.inf), squares)
    # Ties for the last place go to the lowest id, whichever way each happened to round.
    last = np.partition(squares, k - 1)[:, k - 1 : k]
    squares = np.where(
        (squares >= last * (1 - 1e-6)) & (squares <= last * (1 + 1e-6)), last, squares
    )
    return _unpack(np.sort(_pack(ids, squares))[:, :k], root=True)


def _pack(ids: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Makes integers that sort by distance, then id: non-negative floats sort as their bits do."""
    return squares.astype(np.float32).view(np.int32).astype(np.int64) << 32 | ids.astype(np.uint32)


def _unpack(keys: np.ndarray, *, root: bool) -> Neighbors:
    squares = (keys >> 32).astype(np.int32).view(np.float32)
    return Neighbors(keys.astype(np.int32), np.sqrt(squares) if root else squares)


def join(tiles: list[Neighbors]) -> Neighbors:
    """Stacks the results for successive tiles."""
    return Neighbors(*map(np.concatenate, zip(*tiles, strict=True)))


def map_tiles(search_tile: Callable[..., Neighbors], copies: list, *tiles: Iterable) -> Neighbors:
    """Searches each tile in one device's copy of the points, taking the devices in turn.

    Each has a few tiles at a time, since the host's part and a CPU's top-k use one core each.
    """
    with ThreadPoolExecutor(3 * len(copies)) as pool:
        return join(list(pool.map(search_tile, itertools.cycle(copies), *tiles)))


def to_devices(points: np.ndarray, devices: list[jax.Device | None]) -> list[Array]:
    """Uploads points. Small sets are padded to shared shapes; large ones are spared that copy."""
    if points.size <= 2**23:
        spare = bucket(len(points)) - len(points), -points.shape[1] % 16
        points = np.pad(points, [(0, width) for width in spare])
    return [jax.device_put(points, device) for device in devices]


def query_tile(queries: np.ndarray, columns: int) -> np.ndarray:
    """Pads up to a tile of queries to the shape that the compiled scans expect."""
    tile = np.zeros((TILE, columns), queries.dtype)
    tile[: len(queries), : queries.shape[1]] = queries
    return tile


def search_dense(
    queries: np.ndarray, copies: list[Array], count: int, k: int, exclude: np.ndarray
) -> Neighbors:
    """Exact neighbours among the first `count` of the points from `to_devices`."""

    def search_tile(points: Array, start: int) -> Neighbors:
        rows = slice(start, start + TILE)
        tile = query_tile(queries[rows], points.shape[1])
        for direct in (False, True):
            found = scan_all(tile, points, count, size=shortlist_size(k), direct=direct)
            ids, squares = (part[: len(queries[rows])] for part in jax.device_get(found))
            # Products resolve a squared distance to about 1e-7 of the squared norm. That is too
            # coarse for a tight cluster far from the origin.
            farthest = squares.max(1)
            if not ((farthest > 0) & (farthest < 3e-5 * np.square(queries[rows]).sum(1))).any():
                break
        return closest(ids, squares, k, exclude[rows])

    return map_tiles(search_tile, copies, range(0, len(queries), TILE))


def search_sparse(queries: Features, points: Features, k: int, exclude: np.ndarray) -> Neighbors:
    """Exact neighbours by sparse products in float64, on the host."""
    queries, points = (sparse.csr_array(x, dtype=np.float64) for x in (queries, points))
    norms, columns, count = points.power(2).sum(1), points.T.tocsr(), points.shape[0]
    size, step = min(shortlist_size(k), count), max(1, 2**20 // count)

    def search_tile(start: int) -> Neighbors:
        tile = queries[start : start + step]
        total = tile.power(2).sum(1)[:, None] + norms
        squares = total - 2 * (tile @ columns).toarray()
        squares[squares <= 1e-14 * total] = 0
        keys = np.partition(_pack(np.arange(count), squares), size - 1)[:, :size]
        return closest(*_unpack(keys, root=False), k, exclude[start : start + step])

    return join([search_tile(start) for start in range(0, queries.shape[0], step)])
