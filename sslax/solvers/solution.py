"""What every iterative solver returns."""

from typing import Generic, NamedTuple, TypeVar

from jaxtyping import Array, Bool, Float, Int

Value = TypeVar("Value")


class Solution(NamedTuple, Generic[Value]):
    """A solver's result, with the evidence for it.

    Attributes:
        value: The answer.
        converged: Whether `residual` fell to the tolerance asked for.
        iterations: How many iterations ran.
        residual: The solver's measure of its remaining error.
    """

    value: Value
    converged: Bool[Array, ""]
    iterations: Int[Array, ""]
    residual: Float[Array, ""]
