"""Nonlinear conjugate gradients for ridge-penalised linear models."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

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
    gradient: Float[Array, " params"]
    direction: Float[Array, " params"]
    iterations: Int[Array, ""]


def minimize_linear(
    scores_fn: Callable[[Models], Array],
    loss_fn: Callable[[Array], Scalar],
    init: Models,
    *,
    tolerance: ScalarLike,
    max_iterations: ScalarLike,
) -> Solution[Models]:
    """Minimises ½‖w‖² + loss_fn(scores_fn(models)) by Polak-Ribière descent.

    Scores are linear in the parameters, so the line search moves the scores alone and an
    iteration reads the features twice, however many step sizes it tries.

    Args:
        scores_fn: A linear function of one model or a tuple of them.
        loss_fn: A differentiable function of the scores.
        init: Where to start.
        tolerance: The residual to reach: the gradient's norm over max(1, ‖parameters‖). For a
            convex loss it is about the largest relative error that the weights can have.
        max_iterations: When to give up.
    """
    start, unravel = ravel_pytree(init)
    penalized, _ = ravel_pytree(jax.tree.map(_weights_only, init, is_leaf=_is_model))

    def forward(params: Array) -> Array:
        return scores_fn(unravel(params))

    def gradient_at(params: Array, scores: Array) -> Array:
        (pulled_back,) = jax.linear_transpose(forward, params)(jax.grad(loss_fn)(scores))
        return penalized * params + pulled_back

    def residual(state: _State) -> Scalar:
        return jnp.linalg.norm(state.gradient) / jnp.maximum(jnp.linalg.norm(state.params), 1)

    def unfinished(state: _State) -> Array:
        return (residual(state) > tolerance) & (state.iterations < max_iterations)

    def iterate(state: _State) -> _State:
        params, scores, previous, direction, iterations = state
        moved = forward(direction)
        ridge_slope, ridge_curvature = (penalized * direction) @ params, penalized @ direction**2

        def slope(step: Scalar) -> Scalar:
            loss_slope = jnp.vdot(jax.grad(loss_fn)(scores + step * moved), moved)
            return ridge_slope + step * ridge_curvature + loss_slope

        step = _line_search(slope, previous @ direction)
        params, scores = params + step * direction, scores + step * moved
        gradient = gradient_at(params, scores)
        momentum = jax.nn.relu(gradient @ (gradient - previous) / (previous @ previous))
        direction = momentum * direction - gradient
        direction = jnp.where(direction @ gradient < 0, direction, -gradient)
        return _State(params, scores, gradient, direction, iterations + 1)

    # Accelerators round the inputs of a product by default, which would stall the descent.
    with jax.default_matmul_precision("highest"):
        scores = forward(start)
        gradient = gradient_at(start, scores)
        state = _State(start, scores, gradient, -gradient, jnp.array(0))
        state = jax.lax.while_loop(unfinished, iterate, state)
    error = residual(state)
    return Solution(unravel(state.params), error <= tolerance, state.iterations, error)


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
