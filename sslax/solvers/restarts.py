"""Restarts for solvers that find local optima."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Scalar

from sslax.solvers.solution import Solution, Value


def best_restart(
    solve: Callable[[Array], Solution[Value]], starts: Array, loss_fn: Callable[[Value], Scalar]
) -> Solution[Value]:
    """Solves from every start at once, by `vmap`, and keeps the solution of least loss.

    Args:
        solve: Maps one start to a solution.
        starts: The starts, along the first axis.
        loss_fn: Scores a solution's value. NaN loses to any number.
    """
    solutions = jax.vmap(solve)(starts)
    losses = jax.vmap(loss_fn)(solutions.value)
    best = jnp.argmin(jnp.where(jnp.isnan(losses), jnp.inf, losses))
    return jax.tree.map(lambda leaf: leaf[best], solutions)
