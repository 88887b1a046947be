"""Builds similarity graphs from features."""

from typing import Any, Literal, get_args

import numpy as np
from scipy import sparse

from sslax.graph.features import Features, as_features
from sslax.graph.graph import Graph, namespace
from sslax.graph.neighbors import Metric, Space, nearest_neighbors
from sslax.graph.scan import TILE, Neighbors

Weights = Literal["self_tuned", "gaussian", "binary"]

MAX_NEIGHBORS = 512


def knn_graph(
    x: Any,
    k: int = 10,
    *,
    metric: Metric = "euclidean",
    weights: Weights = "self_tuned",
    sigma: float | None = None,
    exact: bool = False,
) -> Graph:
    """Joins each row to its k nearest. See `nearest_neighbors` and `neighbor_graph`.

    Example:
        >>> graph = knn_graph(jnp.array([[0.0], [1.0], [4.0]]), 1, weights="binary")
        >>> graph.edges.tolist(), graph.weights.tolist()
        ([[0, 1], [1, 2]], [1.0, 1.0])
    """
    check_weights(weights, sigma)
    return neighbor_graph(nearest_neighbors(x, k, metric=metric, exact=exact), weights, sigma)


def radius_graph(
    x: Any,
    radius: float,
    *,
    metric: Metric = "euclidean",
    weights: Weights = "self_tuned",
    sigma: float | None = None,
    exact: bool = False,
) -> Graph:
    """Joins the rows that are at most `radius` apart: the ε-neighbourhood graph.

    Its size depends on the data, so it cannot be traced. A radius that gives a row more than
    512 neighbours is refused.

    Example:
        >>> radius_graph(jnp.array([[0.0], [1.0], [4.0]]), 2.0).edges.tolist()
        [[0, 1]]
    """
    check_weights(weights, sigma)
    space, points = Space.fit(as_features(x), metric)
    return neighbor_graph(within_radius(space, points, radius, exact=exact), weights, sigma)


def within_radius(space: Space, points: Features, radius: float, *, exact: bool) -> Neighbors:
    """Finds the neighbours within a radius. Spare places have an infinite distance."""
    if not radius > 0:
        raise ValueError(f"radius must be positive; got {radius}.")
    limit = radius * (1 + 1e-6)
    # A sample shows how wide to search, and refuses a radius far too large at once.
    sample = points[:: -(-points.shape[0] // TILE)]
    found = space.search(points, MAX_NEIGHBORS + 2, sample, exact=True)
    most = int((found.distances <= limit).sum(1).max()) - 1
    while most <= MAX_NEIGHBORS:
        k = min(max(16, 2 << most.bit_length()), MAX_NEIGHBORS + 1)
        indices, distances = space.search(points, k, exact=exact)
        most = int((distances <= limit).sum(1).max())
        if most < k:
            return Neighbors(indices, np.where(distances <= limit, distances, np.inf))
    raise ValueError(
        f"A radius of {radius:g} gives some rows more than {MAX_NEIGHBORS} neighbours. Use a "
        "smaller radius, or the k nearest neighbours."
    )


def neighbor_graph(
    neighbors: Neighbors, weights: Weights = "self_tuned", sigma: float | None = None
) -> Graph:
    """Joins each row to its neighbours.

    Args:
        weights: "self_tuned" is exp(-4 d² / r²), where r is the distance to the row's farthest
            neighbour, averaged over both directions. "gaussian" is exp(-d² / 2σ²), but at least
            1e-12, so that no outlier is cut off. "binary" is 1.
        sigma: For Gaussian weights, in the features' units. By default, half the median r.
    """
    check_weights(weights, sigma)
    indices, distances = neighbors
    xp, (count, k) = namespace(neighbors, sigma), indices.shape
    if weights == "self_tuned":
        values = self_tuned(distances)
    elif weights == "gaussian":
        ratios = distances / (default_sigma(distances) if sigma is None else sigma)
        values = xp.maximum(xp.exp(-xp.square(xp.minimum(ratios, 10)) / 2), 1e-12)
    else:
        values = xp.ones_like(distances)
    values = xp.where(distances == np.inf, 0, values).ravel()
    rows = xp.repeat(xp.arange(count, dtype=np.int32), k)
    if xp is np:
        matrix = sparse.csr_array((values, (rows, indices.ravel())), (count, count))
        return Graph.from_scipy(matrix if weights == "self_tuned" else matrix.maximum(matrix.T))
    edges = xp.stack([rows, indices.ravel()], 1)
    if weights == "self_tuned":
        return Graph.pack(edges, values / 2, count)
    return Graph.from_edges(edges, count, values)


def self_tuned(distances: Any) -> Any:
    """Returns exp(-4 d² / r²), where r is each row's largest distance."""
    xp, reach = namespace(distances), _reach(distances)[:, None]
    return xp.exp(-4 * xp.square(distances / xp.where(reach > 0, reach, 1)))


def default_sigma(distances: Any) -> Any:
    """Returns half the median distance to a row's farthest neighbour, duplicates aside."""
    xp, reach = namespace(distances), _reach(distances)
    median = xp.sort(reach)[len(reach) - 1 - (reach > 0).sum() // 2]
    return xp.where(median > 0, median / 2, 1)


def _reach(distances: Any) -> Any:
    return namespace(distances).where(distances == np.inf, 0, distances).max(1, initial=0)


def check_weights(weights: str, sigma: float | None) -> None:
    """Refuses a bad choice of weights before any search is spent on it."""
    if weights not in get_args(Weights):
        raise ValueError(f"weights must be one of {get_args(Weights)}; got {weights!r}.")
    if sigma is not None and weights != "gaussian":
        raise ValueError(f"sigma applies only to weights='gaussian'; got weights={weights!r}.")
    if sigma is not None and namespace(sigma) is np and not sigma > 0:
        raise ValueError(f"sigma must be positive; got {sigma}.")
