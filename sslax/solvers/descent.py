"""Nonlinear conjugate gradients for ridge-penalised linear models."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int, Scalar, ScalarLike

from sslax.solvers.features import Linear
from sslax.solvers.solution import Solution

Models = TypeVar("Models", Linear, tuple[Linear, ...])

_LINE_SEARCH_STEPS = 20
_LINE_SEARCH_TOLERANCE = 0.01


class _State(NamedTuple):
    params: Float[Array, " params"]
    scores: Array
    latent: Any
    gradient: Float[Array, " params"]
    steepest: Float[Array, " params"]
    direction: Float[Array, " params"]
    iterations: Int[Array, ""]
    residual: Scalar


def minimize_linear(
    scores_fn: Callable[[Models], Array],
    loss_fn: Callable[[Array, Any], Scalar],
    init: Models,
    *,
    latent_fn: Callable[[Array], Any] = lambda scores: None,
    precondition: Callable[[Models], Models] = lambda gradient: gradient,
    tolerance: ScalarLike,
    max_iterations: ScalarLike,
) -> Solution[Models]:
    """Minimises ½‖w‖² + loss_fn(scores_fn(models), latent) by Polak-Ribière descent.

    Scores are linear in the parameters, so the line search moves the scores alone and an
    iteration reads the features twice, however many step sizes it tries.

    Args:
        scores_fn: A linear function of one model or a tuple of them.
        loss_fn: A differentiable function of the scores, given the latent variables.
        init: Where to start.
        latent_fn: Returns the latent variables, such as guessed labels, that minimise the loss at
            the given scores. It is called after every step, so they are optimised too.
        precondition: A symmetric positive definite map that is roughly the inverse Hessian.
        tolerance: The residual to reach: the gradient's norm over max(1, ‖parameters‖). For a
            convex loss it is about the largest relative error that the weights can have.
        max_iterations: When to give up.
    """
    start, unravel = ravel_pytree(init)
    penalized, _ = ravel_pytree(jax.tree.map(_weights_only, init, is_leaf=_is_model))

    def forward(params: Array) -> Array:
        return scores_fn(unravel(params))

    def state_at(params: Array, scores: Array, iterations: Array) -> _State:
        latent = latent_fn(scores)
        pull = jax.grad(loss_fn)(scores, latent)
        gradient = penalized * params + jax.linear_transpose(forward, params)(pull)[0]
        # The gradient is a sum over rows, and no descent takes it below that sum's rounding error.
        excess = jnp.linalg.norm(gradient) - jnp.finfo(pull.dtype).eps * jnp.abs(pull).sum()
        residual = jnp.maximum(excess, 0) / jnp.maximum(jnp.linalg.norm(params), 1)
        steepest = -ravel_pytree(precondition(unravel(gradient)))[0]
        return _State(params, scores, latent, gradient, steepest, steepest, iterations, residual)

    def unfinished(state: _State) -> Array:
        return (state.residual > tolerance) & (state.iterations < max_iterations)

    def iterate(state: _State) -> _State:
        params, scores, latent, previous, previous_steepest, direction, iterations, _ = state
        moved = forward(direction)
        ridge_slope, ridge_curvature = (penalized * direction) @ params, penalized @ direction**2

        def slope(step: Scalar) -> Scalar:
            loss_slope = jnp.vdot(jax.grad(loss_fn)(scores + step * moved, latent), moved)
            return ridge_slope + step * ridge_curvature + loss_slope

        step = _line_search(slope, previous @ direction)
        state = state_at(params + step * direction, scores + step * moved, iterations + 1)
        gradient, steepest = state.gradient, state.steepest
        momentum = jax.nn.relu(steepest @ (gradient - previous) / (previous_steepest @ previous))
        direction = momentum * direction + steepest
        return state._replace(direction=jnp.where(direction @ gradient < 0, direction, steepest))

    # Accelerators round the inputs of a product by default, which would stall the descent.
    with jax.default_matmul_precision("highest"):
        end = jax.lax.while_loop(unfinished, iterate, state_at(start, forward(start), jnp.array(0)))
    return Solution(unravel(end.params), end.residual <= tolerance, end.iterations, end.residual)


def _is_model(node: object) -> bool:
    return isinstance(node, Linear)


def _weights_only(model: Linear) -> Linear:
    return Linear(jnp.ones_like(model.w), jnp.zeros_like(model.b))


def _line_search(slope: Callable[[Scalar], Scalar], initial_slope: Scalar) -> Scalar:
    """Finds where `slope` rises through zero, by Newton's method inside a shrinking bracket.

    It never compares values of the objective, whose differences float32 loses near a minimum.
    """

    def unfinished(state: tuple[Scalar, ...]) -> Array:
        *_, last_slope, count = state
        steep = jnp.abs(last_slope) > -_LINE_SEARCH_TOLERANCE * initial_slope
        return steep & (count < _LINE_SEARCH_STEPS)

    def refine(state: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        step, low, high, _, count = state
        value, curvature = jax.jvp(slope, (step,), (jnp.ones_like(step),))
        low, high = jnp.where(value < 0, step, low), jnp.where(value < 0, high, step)
        newton = step - value / jnp.abs(curvature)
        fallback = jnp.where(jnp.isinf(high), 2 * low + 1, (low + high) / 2)
        inside = (low <= newton) & (newton <= high) & jnp.isfinite(newton)
        return jnp.where(inside, newton, fallback), low, high, value, count + 1

    zero = jnp.zeros_like(initial_slope)
    bracket: tuple[Scalar, ...] = (zero, zero, zero + jnp.inf, initial_slope, zero)
    return jax.lax.while_loop(unfinished, refine, bracket)[0]
