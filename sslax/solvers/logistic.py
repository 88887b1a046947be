"""Softmax regression, on one view or on several that are made to agree."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
from jax.experimental.sparse import BCOO
from jaxtyping import Array, Bool, Int, ScalarLike

from sslax.losses.agreement import co_regularized_loss
from sslax.solvers.descent import minimize_linear
from sslax.solvers.features import Linear, Matrix, centered, column_means, row_weights, zero_model
from sslax.solvers.solution import Solution

_CURVATURE = 0.02  # Of a labeled row's cross-entropy, typically, near the solution.
_MOST_FEATURES, _LEAST_ROWS = 512, 4096


def co_regularize(
    views: Sequence[Matrix],
    labels: Int[Array, " rows"],
    num_classes: int,
    c: ScalarLike,
    c_u: ScalarLike,
    *,
    mask: Bool[Array, " rows"] | None = None,
    init: tuple[Linear, ...] | None = None,
    tolerance: float = 1e-3,
    max_iterations: int = 2_000,
) -> Solution[tuple[Linear, ...]]:
    """Fits a linear model to each view, minimising ½ Σ ‖w‖² + `co_regularized_loss`.

    Args:
        views: Dense or sparse matrices that describe the same rows.
        labels: Class indices, with -1 for an unlabeled row.
        num_classes: How many classes there are.
        c: The weight of each labeled row's cross-entropy.
        c_u: The weight of each unlabeled row's disagreement.
        mask: False for rows that are only padding.
        init: Models to start from, such as those of a similar problem. By default, zeros.
        tolerance: The relative gradient norm to reach.
        max_iterations: When to give up.

    Example:
        The second view is blank where the labels are, and learns from the first.

        >>> first = jnp.array([[-1.0], [1.0], [-1.0], [1.0]])
        >>> second = jnp.array([[0.0], [0.0], [1.0], [-1.0]])
        >>> models = co_regularize([first, second], jnp.array([0, 1, -1, -1]), 2, 1.0, 1.0).value
        >>> models[1](second[2:]).argmax(axis=1).tolist()
        [0, 1]
    """
    weights = row_weights(views[0], mask)
    # Centring decouples the bias from the weights, which shortens the descent.
    means = [column_means(x, weights) for x in views]

    def uncentered(models: tuple[Linear, ...]) -> tuple[Linear, ...]:
        return tuple(map(centered, models, means))

    def logits_fn(models: tuple[Linear, ...]) -> Array:
        return jnp.stack([model(x) for model, x in zip(uncentered(models), views, strict=True)])

    curvatures = weights * jnp.where(labels >= 0, _CURVATURE * c, c_u)
    inverses = [_inverse_hessian(x, mean, curvatures) for x, mean in zip(views, means, strict=True)]
    init = init or tuple(zero_model(x, num_classes) for x in views)
    fit = minimize_linear(
        logits_fn,
        lambda logits, _: co_regularized_loss(logits, labels, c * weights, c_u * weights),
        tuple(centered(model, -mean) for model, mean in zip(init, means, strict=True)),
        precondition=lambda models: tuple(f(m) for f, m in zip(inverses, models, strict=True)),
        tolerance=tolerance,
        max_iterations=max_iterations,
    )
    return fit._replace(value=uncentered(fit.value))


def _inverse_hessian(x: Matrix, mean: Array, curvatures: Array) -> Callable[[Linear], Linear]:
    """For rows whose losses had these fixed curvatures. It pays for many rows of few features."""
    rows, features = x.shape
    if isinstance(x, BCOO) or features > _MOST_FEATURES or rows < _LEAST_ROWS:
        return lambda gradient: gradient
    x = (x - mean[None]) * jnp.sqrt(curvatures)[:, None]
    gram = jnp.matmul(x.T, x, precision="highest")
    # The floor keeps the matrix positive definite in float32, however large the features.
    ridge = 1 + 1e-4 * jnp.trace(gram)
    inverse = jnp.linalg.inv(gram + ridge * jnp.eye(features, dtype=x.dtype))
    return lambda gradient: Linear(inverse @ gradient.w, gradient.b / (1 + curvatures.sum()))


def logistic_regression(
    x: Matrix,
    labels: Int[Array, " rows"],
    num_classes: int,
    c: ScalarLike,
    *,
    init: Linear | None = None,
    tolerance: float = 1e-3,
    max_iterations: int = 2_000,
) -> Solution[Linear]:
    """Minimises ½‖w‖² + c Σ cross-entropy over the rows whose label is not -1.

    A labeled set can therefore grow without changing any shape.
    """
    fit = co_regularize(
        [x],
        labels,
        num_classes,
        c,
        c_u=0.0,
        mask=labels >= 0,
        init=None if init is None else (init,),
        tolerance=tolerance,
        max_iterations=max_iterations,
    )
    return Solution(fit.value[0], fit.converged, fit.iterations, fit.residual)
