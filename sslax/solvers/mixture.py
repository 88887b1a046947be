"""Gaussian mixtures, fitted by expectation-maximisation with no, some or all labels."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

import chex
import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float, Int, Scalar, ScalarLike

from sslax.solvers.features import column_means, row_weights
from sslax.solvers.solution import Solution

Covariance = Literal["full", "tied", "diagonal"]

# A tile's (components, rows, features) intermediates should stay in a CPU's cache.
_TILE_ENTRIES = 2**18
_MIN_TILE_ROWS = 256


class Mixture(NamedTuple):
    """A mixture of Gaussians.

    Attributes:
        weights: Each component's share.
        means: Each component's mean.
        covariances: Shaped (components, features, features) if full, (1, features, features) if
            tied, and (components, features) if diagonal.
        log_likelihood: The weighted mean over the fitted rows, before the last update.
    """

    weights: Float[Array, " components"]
    means: Float[Array, "components features"]
    covariances: Float[Array, "..."]
    log_likelihood: Float[Array, ""]


def gaussian_mixture(
    x: Float[Array, "rows features"],
    means: Float[Array, "components features"],
    labels: Int[Array, " rows"] | None = None,
    *,
    component_classes: Int[Array, " components"] | None = None,
    covariance: Covariance = "full",
    floor: ScalarLike = 1e-6,
    unlabeled_weight: ScalarLike = 1.0,
    mask: Bool[Array, " rows"] | None = None,
    tolerance: float = 1e-3,
    max_iterations: int = 200,
) -> Solution[Mixture]:
    """Fits a Gaussian mixture in which a labeled row belongs to its own class's components.

    Args:
        x: The rows.
        means: Where the components start. The first step gives each row to the nearest allowed.
        labels: Class indices, with -1 for an unlabeled row. By default no row is labeled.
        component_classes: Each component's class. By default, component k is class k.
        covariance: "full", "tied" (one for all components) or "diagonal".
        floor: Added to every variance, so that no component collapses onto a point.
        unlabeled_weight: What an unlabeled row counts for, beside 1 for a labeled row.
        mask: False for rows that are only padding.
        tolerance: The change in mean log-likelihood, the residual, at which to stop.
        max_iterations: When to give up.

    Example:
        >>> x = jnp.array([[0.0], [1.0], [2.0], [10.0], [11.0], [12.0]])
        >>> labels = jnp.array([0, -1, -1, -1, -1, 1])
        >>> gaussian_mixture(x, x[labels >= 0], labels).value.means.round(2).tolist()
        [[1.0], [11.0]]
    """
    if covariance not in get_args(Covariance):
        raise ValueError(f"covariance is {covariance!r}; use one of {get_args(Covariance)}.")
    chex.assert_rank([x, means], 2)
    components, features = means.shape
    labels = jnp.full(len(x), -1) if labels is None else labels
    classes = jnp.arange(components) if component_classes is None else component_classes
    weights = row_weights(x, mask) * jnp.where(labels < 0, unlabeled_weight, 1)
    weights = weights / weights.sum()
    tiles = _tiles((x, labels, weights), _TILE_ENTRIES // (components * features))
    identity = jnp.ones(features, x.dtype) if covariance == "diagonal" else jnp.eye(features)
    shape = (1 if covariance == "tied" else components, *identity.shape)
    identity = jnp.broadcast_to(identity.astype(x.dtype), shape)

    def unfinished(state: Solution[Mixture]) -> Array:
        return (state.residual > tolerance) & (state.iterations < max_iterations)

    def iterate(state: Solution[Mixture]) -> Solution[Mixture]:
        mixture = state.value
        whitening = _whitening(mixture.covariances)

        def moments_of(tile: tuple[Array, ...]) -> _Moments:
            rows, row_labels, weights = tile
            allowed = (row_labels[None] < 0) | (row_labels[None] == classes[:, None])
            log_joint = jnp.where(allowed, _log_joint(mixture, whitening, rows), -jnp.inf)
            return _moments(mixture, rows, log_joint, weights)

        updated = _maximize(mixture, _sum_over(moments_of, tiles))
        updated = updated._replace(covariances=updated.covariances + floor * identity)
        change = jnp.abs(updated.log_likelihood - mixture.log_likelihood)
        return Solution(updated, change <= tolerance, state.iterations + 1, change)

    # Components this narrow take their nearest rows outright.
    variance = column_means((x - column_means(x, weights)[None]) ** 2, weights).mean()
    narrow = (1e-4 * variance + floor) * identity
    infinity = jnp.array(jnp.inf, x.dtype)
    start = Mixture(jnp.full(components, 1 / components, x.dtype), means, narrow, -infinity)
    with jax.default_matmul_precision("highest"):
        state = Solution(start, jnp.array(False), jnp.array(0), infinity)
        return jax.lax.while_loop(unfinished, iterate, state)


def mixture_log_joint(
    mixture: Mixture, x: Float[Array, "rows features"]
) -> Float[Array, "rows components"]:
    """Returns log p(row, component). Its softmax is the responsibilities."""
    whitening = _whitening(mixture.covariances)
    (tiles,) = _tiles((x,), _TILE_ENTRIES // mixture.means.size)
    with jax.default_matmul_precision("highest"):
        log_joint = jax.lax.map(lambda rows: _log_joint(mixture, whitening, rows).T, tiles)
    return log_joint.reshape(-1, len(mixture.means))[: len(x)]


class _Moments(NamedTuple):
    """Sums about the current means: sums about zero would cancel in float32."""

    mass: Float[Array, " components"]
    first: Float[Array, "components features"]
    second: Float[Array, "..."]
    log_likelihood: Scalar


def _tiles(arrays: tuple[Array, ...], size: int) -> tuple[Array, ...]:
    """Splits the first axis into equal tiles of about `size` rows, padding with zeros."""
    rows = len(arrays[0])
    count = math.ceil(rows / max(size, _MIN_TILE_ROWS))
    return tuple(
        jnp.pad(a, [(0, -rows % count)] + [(0, 0)] * (a.ndim - 1)).reshape(count, -1, *a.shape[1:])
        for a in arrays
    )


def _sum_over(
    function: Callable[[tuple[Array, ...]], _Moments], tiles: tuple[Array, ...]
) -> _Moments:
    def add(total: _Moments, tile: tuple[Array, ...]) -> tuple[_Moments, None]:
        return jax.tree.map(jnp.add, total, function(tile)), None

    shapes = jax.eval_shape(function, tuple(array[0] for array in tiles))
    return jax.lax.scan(add, jax.tree.map(jnp.zeros_like, shapes), tiles)[0]


def _whitening(covariances: Array) -> Array:
    """Returns the factors W, shaped like the covariances, for which `x @ W` has unit covariance."""
    if covariances.ndim == 2:
        return jax.lax.rsqrt(covariances)
    identity = jnp.eye(covariances.shape[-1], dtype=covariances.dtype)
    cholesky = jnp.linalg.cholesky(covariances)
    return jax.vmap(lambda lower: solve_triangular(lower, identity, lower=True).T)(cholesky)


def _log_joint(mixture: Mixture, whitening: Array, x: Array) -> Float[Array, "components rows"]:
    means = mixture.means[:, None]
    if whitening.ndim == 2:
        white, scales = (x[None] - means) * whitening[:, None], whitening
    else:
        scales = jnp.diagonal(whitening, axis1=1, axis2=2)
        if len(whitening) == 1:
            white = (x @ whitening[0])[None] - means @ whitening[0]
        else:
            white = (x[None] - means) @ whitening
    log_scale = jnp.log(scales / math.sqrt(2 * math.pi)).sum(axis=1)
    return (jnp.log(mixture.weights) + log_scale)[:, None] - 0.5 * jnp.sum(white**2, axis=-1)


def _moments(mixture: Mixture, x: Array, log_joint: Array, weights: Array) -> _Moments:
    posterior = jax.nn.softmax(log_joint, axis=0)
    # Rows of no weight include padding, whose label may match no component.
    posterior = jnp.where(weights[None] > 0, posterior, 0)
    log_likelihood = jnp.sum(weights * jax.nn.logsumexp(log_joint, axis=0), where=weights > 0)
    shares = posterior * weights[None]
    mass = shares.sum(axis=1)
    offsets = x[None] - mixture.means[:, None]
    if mixture.covariances.ndim == 2:
        second = jnp.einsum("kr,krd->kd", shares, offsets**2)
    elif len(mixture.covariances) == 1:
        # The pooled scatter is that about each row's expected mean plus that between the means
        # a row is shared by: one product with the rows, not one per component.
        residuals = x - posterior.T @ mixture.means
        gaps = mixture.means[:, None] - mixture.means[None]
        between = jnp.einsum("kj,kjd,kje->de", shares @ posterior.T, gaps, gaps) / 2
        second = ((weights[:, None] * residuals).T @ residuals + between)[None]
    else:
        second = jnp.einsum("krd,kre->kde", shares[..., None] * offsets, offsets)
    return _Moments(mass, shares @ x - mass[:, None] * mixture.means, second, log_likelihood)


def _maximize(mixture: Mixture, moments: _Moments) -> Mixture:
    # A component that has lost all its rows stays where it is, with next to no weight.
    mass = moments.mass + jnp.finfo(moments.mass.dtype).eps ** 2
    shifts = moments.first / mass[:, None]
    if moments.second.ndim == 2:
        covariances = jax.nn.relu(moments.second / mass[:, None] - shifts**2)
    elif len(moments.second) == 1:
        covariances = moments.second - (moments.first.T @ shifts)[None]
    else:
        covariances = moments.second / mass[:, None, None] - shifts[..., None] * shifts[:, None]
    return Mixture(mass / mass.sum(), mixture.means + shifts, covariances, moments.log_likelihood)
