"""What the suite knows of a feature."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed.inputs import Inputs

Contender = Callable[[Inputs], Callable[[], Any]]
"""Imports what it needs, and returns the call to time. That may return a class for each row."""


class Case(NamedTuple):
    """A feature's inputs by size, its Python interfaces and peers by name, and its command.

    The command's maker writes its files into a folder, and returns the arguments before --out.
    """

    inputs: Callable[[str], Inputs]
    ours: Mapping[str, Contender]
    peers: Mapping[str, Contender] = {}
    command: Callable[[Inputs, Path], list[str]] | None = None
