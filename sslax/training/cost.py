"""The arithmetic in a traced function, counted the same way for every backend."""

import math
from collections.abc import Iterator

from jax.extend import core
from jax.interpreters import partial_eval


def equations(jaxpr: core.Jaxpr) -> Iterator[core.JaxprEqn]:
    """Every equation, nested ones included."""
    yield from jaxpr.eqns
    for inner in core.subjaxprs(jaxpr):
        yield from equations(inner)


def has_convolution(jaxpr: core.Jaxpr) -> bool:
    return any(eqn.primitive.name == "conv_general_dilated" for eqn in equations(jaxpr))


def used_inputs(jaxpr: core.Jaxpr) -> list[bool]:
    """Which inputs the outputs depend on."""
    return partial_eval.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))[1]


def flops(jaxpr: core.Jaxpr) -> float:
    """Twice the multiply-adds in matrix products and convolutions, with each scan in full."""
    return sum(
        2 * _multiply_adds(eqn)
        + eqn.params.get("length", 1) * sum(map(flops, core.jaxprs_in_params(eqn.params)))
        for eqn in jaxpr.eqns
    )


def _multiply_adds(eqn: core.JaxprEqn) -> float:
    if eqn.primitive.name not in ("dot_general", "conv_general_dilated"):
        return 0
    left, right, result = (getattr(var.aval, "shape", ()) for var in (*eqn.invars, *eqn.outvars))
    numbers = eqn.params["dimension_numbers"]
    if eqn.primitive.name == "dot_general":
        return math.prod(result) * math.prod(left[axis] for axis in numbers[0][0])
    # The zeros that dilation inserts, in the gradient of a strided convolution, are not work.
    window = math.prod(right) / right[numbers.rhs_spec[0]] / math.prod(eqn.params["lhs_dilation"])
    return math.prod(result) * window
