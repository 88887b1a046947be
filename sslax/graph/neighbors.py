"""Finds each row's nearest rows."""

from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import sparse

from sslax.graph.cells import search_cells
from sslax.graph.devices import for_search
from sslax.graph.features import Features, Scaling, as_features
from sslax.graph.graph import namespace
from sslax.graph.scan import (
    TILE,
    Neighbors,
    scan_all,
    search_dense,
    search_sparse,
    shortlist_size,
    to_devices,
)

Metric = Literal["euclidean", "cosine"]

# Below this many pairs, comparing them all is quicker than building an index.
_EXACT_PAIRS = 2e8


class Space(NamedTuple):
    """Maps features to float32 points whose Euclidean distances rank as the metric's do."""

    metric: Metric
    scaling: Scaling

    @classmethod
    def fit(cls, x: Features, metric: Metric) -> tuple["Space", Features]:
        """Returns the space and the points of `x` in it."""
        _check_metric(metric)
        x = _unit_rows(x) if metric == "cosine" else x
        # Medians, unlike means, ignore outliers, keep integers exact and keep zeros sparse.
        sample = x[:: -(-x.shape[0] // 255)]
        filled = np.flatnonzero(2 * (sample != 0).sum(0) >= sample.shape[0])
        offset = np.zeros(x.shape[1])
        offset[filled] = np.sort(_dense(sample[:, filled]), 0)[sample.shape[0] // 2]
        extent = (_dense(x.max(0)).astype(np.float64) - _dense(x.min(0))).max()
        # A power of two times the smallest step keeps counts exact in float32, in any unit, so
        # that equal distances tie exactly and every search breaks the ties alike.
        busiest = np.argsort(-(sample != 0).sum(0), kind="stable")[:1024]
        steps = np.diff(np.sort(_dense(sample[:, busiest]).astype(np.float64), 0), axis=0)
        step = steps[steps > 1e-6 * extent].min(initial=extent or 1.0)
        scaling = Scaling(offset, float(step * 2 ** np.ceil(np.log2((extent or 1.0) / step))))
        return cls(metric, scaling), scaling(x)

    def __call__(self, x: Features) -> Features:
        return self.scaling(_unit_rows(x) if self.metric == "cosine" else x)

    def search(
        self,
        points: Features,
        k: int,
        queries: Features | None = None,
        *,
        exact: bool = False,
    ) -> Neighbors:
        """Finds up to k neighbours of the queries, or else of the points, among the other points.

        Distances come back in the features' own units.
        """
        count, among_themselves = points.shape[0], queries is None
        queries = points if queries is None else queries
        k = min(_checked_k(k), count - among_themselves)
        exclude = np.arange(count) if among_themselves else np.full(queries.shape[0], -1)
        if k == 0:
            return Neighbors(np.zeros((1, 0), np.int32), np.zeros((1, 0)))
        few = len(exclude) * count < _EXACT_PAIRS or min(len(exclude) / 4, count / k) < 1024
        devices = for_search(len(exclude), count)
        with jax.core.eval_context():  # Constant features are searched at once, even under jit.
            if sparse.issparse(points) or sparse.issparse(queries):
                found = search_sparse(queries, points, k, exclude)
            elif exact or few:
                found = search_dense(queries, to_devices(points, devices), count, k, exclude)
            else:
                found = search_cells(queries, points, k, exclude, devices)
        return Neighbors(found.indices, found.distances.astype(np.float64) * self.scaling.scale)


def nearest_neighbors(
    x: Any, k: int, *, metric: Metric = "euclidean", exact: bool = False
) -> Neighbors:
    """Finds the k other rows nearest to each row, or all of them if there are fewer.

    A large search of dense features is shared among this host's devices.

    Args:
        x: Dense or sparse (rows, features). Under `jit` the search is exact, and its distances
            are differentiable.
        metric: Under "cosine", a distance is that between unit vectors: √(2 - 2 cos θ).
        exact: Compare all pairs. Otherwise large dense inputs use an index with recall ≥ 0.99.

    Example:
        >>> nearest_neighbors(jnp.array([[0.0], [1.0], [4.0]]), 1).indices.ravel().tolist()
        [1, 0, 1]
    """
    if namespace(x) is jnp:
        return _traced_neighbors(jnp.asarray(x), _checked_k(k), metric)
    space, points = Space.fit(as_features(x), metric)
    return space.search(points, k, exact=exact)


def _traced_neighbors(x: Float[Array, "rows features"], k: int, metric: Metric) -> Any:
    _check_metric(metric)
    if x.ndim != 2:
        raise ValueError(f"Features must have shape (rows, features); got {x.shape}.")
    x, count, k = x.astype(jnp.promote_types(x.dtype, jnp.float32)), len(x), min(k, len(x) - 1)
    if metric == "cosine":
        x = x / jnp.sqrt(jnp.maximum(jnp.square(x).sum(1, keepdims=True), 1e-36))
    x = x - jax.lax.stop_gradient(jnp.median(x[:: -(-count // 255)], 0, keepdims=True))
    scale = jax.lax.stop_gradient(jnp.maximum(jnp.abs(x).max(), 1e-36))
    x, tile = x / scale, min(TILE, count)
    tiles = jnp.pad(x, ((0, -count % tile), (0, 0))).reshape(-1, tile, x.shape[1])
    found = jax.lax.map(lambda queries: scan_all(queries, x, count, size=shortlist_size(k)), tiles)
    ids, squares = (part.reshape(-1, part.shape[-1])[:count] for part in found)
    nearness, at = jax.lax.top_k(
        jnp.where(ids == jnp.arange(count)[:, None], -jnp.inf, -squares), k
    )
    # The square root has no derivative at 0, where duplicate rows would put it.
    distances = jnp.where(nearness == 0, 0, jnp.sqrt(jnp.where(nearness == 0, 1, -nearness)))
    return Neighbors(jnp.take_along_axis(ids, at, 1), distances * scale)  # type: ignore[arg-type]


def _dense(x: Any) -> np.ndarray:
    return x.toarray() if sparse.issparse(x) else x


def _unit_rows(x: Features) -> Features:
    x = x.astype(np.float64)
    # First by the largest entry, so that the squares neither overflow nor vanish.
    for size in (lambda x: _dense(abs(x).max(1)), lambda x: np.sqrt((x * x).sum(1))):
        sizes = size(x)
        x = sparse.diags_array(1 / np.where(sizes > 0, sizes, 1)) @ x
    return x


def _check_metric(metric: str) -> None:
    if metric not in get_args(Metric):
        raise ValueError(f"metric must be one of {get_args(Metric)}; got {metric!r}.")


def _checked_k(k: int) -> int:
    if not isinstance(k, int | np.integer) or k < 1:
        raise ValueError(
            f"The number of neighbours must be a positive integer, static under jit; got {k!r}."
        )
    return int(k)
