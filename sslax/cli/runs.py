"""The arguments that the commands which use a trained run share."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from sslax.errors import InputError


def declare_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run folder")


def declare_input(parser: argparse.ArgumentParser) -> None:
    kinds = "an image, a folder of images, a table, or an .npz or .npy file"
    parser.add_argument("input", type=Path, metavar="INPUT", help=kinds)


def refuse_extras(rest: Sequence[str]) -> None:
    if rest:
        raise InputError(f"unexpected argument {rest[0]!r}; see --help")
