"""Two solvers for the linear semi-supervised support vector machine.

The objective is not convex. Both start from the labeled rows alone and raise the weight of the
unlabeled rows in stages, following one local minimum.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Real, Scalar, ScalarLike

from sslax.losses.s3vm import hinge_loss, smooth_hat_loss
from sslax.solvers.descent import minimize_linear
from sslax.solvers.features import Linear, Matrix, centered, column_means, row_weights, zero_model
from sslax.solvers.solution import Solution

# Every stage but the last only provides a start for the next, so it is solved roughly.
_ROUGH_TOLERANCE = 0.1


class Separator(NamedTuple):
    """A solved S3VM.

    Attributes:
        model: The decision function; its sign is the class.
        labels: ±1 for each row: the given label, or else the solver's choice.
    """

    model: Linear
    labels: Float[Array, " rows"]


def s3vm_switching(
    x: Matrix,
    y: Real[Array, " rows"],
    c: ScalarLike,
    c_u: ScalarLike,
    *,
    positive_fraction: ScalarLike | None = None,
    mask: Bool[Array, " rows"] | None = None,
    stages: int = 16,
    tolerance: float = 1e-3,
    max_iterations: int = 10_000,
) -> Solution[Separator]:
    """Solves an S3VM by label switching (Joachims 1999).

    It minimises ½‖w‖² + c Σ hinge² + c_u Σ hinge² over the weights and over the labelings of the
    unlabeled rows that have the given share of positives. After each descent step, every pair of
    labels whose swap lowers the objective is swapped at once (Sindhwani and Keerthi 2006).

    Args:
        x: Dense or sparse rows.
        y: ±1, or 0 for an unlabeled row.
        c: The weight of each labeled row.
        c_u: The weight of each unlabeled row.
        positive_fraction: The share of unlabeled rows that are positive. By default, that of the
            labeled rows.
        mask: False for rows that are only padding.
        stages: How many steps take the unlabeled weight from c_u / 10⁴ to c_u.
        tolerance: The relative gradient norm to reach.
        max_iterations: The limit on descent steps, over all stages.

    Example:
        >>> x = jnp.array([[-3.0], [-2.0], [-1.0], [1.0], [2.0], [9.0]])
        >>> y = jnp.array([-1, 0, 0, 0, 0, 1])
        >>> s3vm_switching(x, y, c=10.0, c_u=10.0).value.labels.tolist()
        [-1.0, -1.0, -1.0, 1.0, 1.0, 1.0]
    """
    y, labeled, unlabeled, fraction = _split(x, y, mask, positive_fraction)
    mean = column_means(x, labeled + unlabeled)
    positives = jnp.round(fraction * unlabeled.sum())

    def relabel(scores: Array) -> Array:
        # Labeling a row positive costs less the higher it scores, so the best balanced labeling
        # is a cut through the ranking.
        top = _top(jnp.where(unlabeled > 0, scores, -jnp.inf), positives)
        return jnp.where(unlabeled > 0, jnp.where(top, 1, -1), y)

    def loss_fn(share: Scalar, scores: Array, labels: Array) -> Scalar:
        return (c * labeled + share * c_u * unlabeled) @ hinge_loss(labels * scores, squared=True)

    descend = partial(minimize_linear, lambda model: centered(model, mean)(x), latent_fn=relabel)
    shares = jnp.concatenate([jnp.zeros(1, x.dtype), _ramp(1e-4, stages, x)])
    fit = _follow(descend, loss_fn, shares, zero_model(x), tolerance, max_iterations)
    model = centered(fit.value, mean)
    return Solution(Separator(model, relabel(model(x))), *fit[1:])


def s3vm_annealing(
    x: Matrix,
    y: Real[Array, " rows"],
    c: ScalarLike,
    c_u: ScalarLike,
    *,
    positive_fraction: ScalarLike | None = None,
    mask: Bool[Array, " rows"] | None = None,
    stages: int = 11,
    tolerance: float = 1e-3,
    max_iterations: int = 10_000,
) -> Solution[Separator]:
    """Solves an S3VM by gradient descent on a smooth objective (Chapelle and Zien 2005).

    It minimises ½‖w‖² + c Σ hinge² + c_u Σ exp(-3f²), with the mean score of the unlabeled rows
    held at 2 · `positive_fraction` - 1; labeled rows join that mean if they outnumber them. The
    unlabeled weight rises from c_u / 100. The arguments are those of `s3vm_switching`, which is
    the safer choice for sparse text.
    """
    y, labeled, unlabeled, fraction = _split(x, y, mask, positive_fraction)
    balanced = unlabeled.any()
    # A few unlabeled rows need not be balanced, so the labeled ones make up their number.
    mean = column_means(
        x, unlabeled + labeled * jnp.maximum(1 - unlabeled.sum() / labeled.sum(), 0)
    )
    mean_score = jnp.where(balanced, 2 * fraction - 1, 0)

    def scores_fn(model: Linear) -> Array:
        return centered(Linear(model.w, jnp.where(balanced, 0, model.b)), mean)(x)

    def loss_fn(share: Scalar, scores: Array, _: None) -> Scalar:
        scores = scores + mean_score
        hats = unlabeled @ smooth_hat_loss(scores)
        return c * labeled @ hinge_loss(y * scores, squared=True) + share * c_u * hats

    descend, shares = partial(minimize_linear, scores_fn), _ramp(1e-2, stages, x)
    fit = _follow(descend, loss_fn, shares, zero_model(x), tolerance, max_iterations)
    model = centered(Linear(fit.value.w, fit.value.b + mean_score), mean)
    labels = jnp.where(unlabeled > 0, jnp.where(model(x) > 0, 1, -1), y)
    return Solution(Separator(model, labels), *fit[1:])


def _split(
    x: Matrix, y: Array, mask: Array | None, fraction: ScalarLike | None
) -> tuple[Array, Array, Array, ScalarLike]:
    """Returns the labels as floats, 0/1 weights of the two kinds of row, and the balance."""
    chex.assert_shape(y, x.shape[:1])
    y, weights = y.astype(x.dtype), row_weights(x, mask)
    labeled = jnp.where(y != 0, weights, 0)
    if fraction is None:
        fraction = jnp.sum(labeled, where=y > 0) / labeled.sum()
    return y, labeled, weights - labeled, fraction


def _ramp(first: float, stages: int, x: Matrix) -> Float[Array, " stages"]:
    """Returns a geometric sequence that ends at 1 even if it has only one stage."""
    return first ** jnp.linspace(0, 1, stages, dtype=x.dtype)[::-1]


def _follow(
    descend: Callable[..., Solution[Linear]],
    loss_fn: Callable[..., Scalar],
    shares: Float[Array, " stages"],
    start: Linear,
    tolerance: float,
    max_iterations: int,
) -> Solution[Linear]:
    """Descends on `loss_fn(share, ...)` for each share in turn, from where the last one ended."""

    def advance(stage: Array, previous: Solution[Linear]) -> Solution[Linear]:
        fit = descend(
            partial(loss_fn, shares[stage]),
            previous.value,
            tolerance=jnp.where(stage == len(shares) - 1, tolerance, _ROUGH_TOLERANCE),
            max_iterations=max_iterations - previous.iterations,
        )
        return fit._replace(iterations=previous.iterations + fit.iterations)

    unsolved = Solution(start, jnp.array(False), jnp.array(0), jnp.full_like(start.b, jnp.inf))
    return jax.lax.fori_loop(0, len(shares), advance, unsolved)


def _top(scores: Float[Array, " rows"], count: Scalar) -> Bool[Array, " rows"]:
    """Marks exactly the `count` highest scores. Ties go to the earlier row."""
    threshold = jnp.sort(scores)[-jnp.maximum(count, 1).astype(int)]
    above, tied = scores > threshold, scores == threshold
    return above | (tied & (jnp.cumsum(tied) <= count - above.sum()))
