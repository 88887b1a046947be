"""Checks of estimators' parameters."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def check_positive(*, or_zero: bool = False, **parameters: Any) -> None:
    """Refuses any parameter that is not a finite number above zero."""
    for name, value in parameters.items():
        finite = isinstance(value, Real) and math.isfinite(value)
        if not (finite and (float(value) > 0 or (or_zero and value == 0))):
            bound = "of at least 0" if or_zero else "above 0"
            raise ValueError(f"{name} is {value!r}; use a finite number {bound}.")


def check_count(*, minimum: int = 1, **parameters: Any) -> None:
    """Refuses any parameter that is not a whole number of at least `minimum`."""
    for name, value in parameters.items():
        if not isinstance(value, Integral) or int(value) < minimum:
            raise ValueError(f"{name} is {value!r}; use a whole number of at least {minimum}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuses a parameter that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; use one of {', '.join(map(repr, choices))}.")
