"""Write a run's weights as safetensors, with programs that run without sslax."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from sslax.cli.runs import declare_run, refuse_extras


def declare(parser: argparse.ArgumentParser) -> None:
    declare_run(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="a new folder (default: RUN/export)"
    )


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    refuse_extras(rest)
    from sslax.training.trained import load_run

    folder = args.out or args.run / "export"
    load_run(args.run).export(folder)
    print(f"wrote {', '.join(sorted(path.name for path in folder.iterdir()))} to {folder}")
