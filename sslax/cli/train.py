"""Train a config. Run again, the same command resumes, or recalls the result."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sslax.cli.overrides import declare_config, parse_overrides


def declare(parser: argparse.ArgumentParser) -> None:
    declare_config(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the run folder (default: one under runs/)"
    )
    parser.add_argument(
        "--baseline", action="store_true", help="also train on the labels alone, and compare"
    )
    parser.add_argument("--show", action="store_true", help="print the resolved config and stop")


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    import msgspec

    from sslax.data.dataset import UNLABELED
    from sslax.data.sources import load
    from sslax.training.config import load_config
    from sslax.training.folder import default_folder

    overrides = parse_overrides(rest)
    config = load_config(args.config, overrides)
    if args.show:
        print(msgspec.toml.encode(config).decode(), end="")
        return

    dataset = load(config.data.source)
    # A config's label budget suits its own dataset. Data that comes with its own unlabeled
    # rows in that one's place keeps every label that it has.
    swapped = "data.source" in overrides and "data.labels" not in overrides
    if swapped and Path(config.data.source).expanduser().exists() and UNLABELED in dataset.y_train:
        config = load_config(args.config, overrides | {"data.labels": "all"})
    folder = args.out or default_folder(args.config, config)

    from sslax.training import experiment

    _report(experiment.run(config, dataset, folder, args.baseline), folder)


def _report(summary: dict[str, Any], folder: Path) -> None:
    from sslax.training.progress import format_score

    rows = f"{summary['labeled']:,} labeled and {summary['unlabeled']:,} unlabeled rows"
    print(f"{summary['method']} on {rows}")
    scores = [name for name in summary if name.startswith(("validation_", "test_", "median_"))]
    for name in scores:
        line = f"{name.replace('_', ' ')}: {format_score(name, summary[name])}"
        if (alone := summary.get(f"baseline_{name}")) is not None:
            line += f" (labels only: {format_score(name, alone)})"
        print(line)
    if not scores:
        print("no held-out error: the data has no test rows, and data.validation is 0")
    print(f"run folder: {folder}")
