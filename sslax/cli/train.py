"""Train a config. Run again, the same command resumes, or recalls the result."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sslax.cli.allocator import keep_freed_memory
from sslax.cli.cluster import declare_cluster, join_cluster
from sslax.cli.configs import load_data, resolve
from sslax.cli.overrides import declare_config, parse_overrides
from sslax.errors import InputError


def declare(parser: argparse.ArgumentParser) -> None:
    declare_config(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the run folder (default: one under runs/)"
    )
    parser.add_argument(
        "--baseline", action="store_true", help="also train on the labels alone, and compare"
    )
    parser.add_argument("--show", action="store_true", help="print the resolved config and stop")
    declare_cluster(parser)


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    import msgspec

    from sslax.training import hosts
    from sslax.training.folder import default_folder

    overrides = parse_overrides(rest)
    if args.show:
        print(msgspec.toml.encode(resolve(args.config, overrides)).decode(), end="")
        return
    keep_freed_memory()
    join_cluster(args)
    config, dataset = load_data(args.config, overrides)
    folder = args.out or default_folder(args.config, config)

    if hasattr(config, "estimator"):
        if hosts.several():
            raise InputError("an estimator is fitted on one host; start a single process")

        from sslax.estimators import experiment as estimator_experiment

        _report(estimator_experiment.run(config, dataset, folder, args.baseline), folder, True)
    else:
        from sslax.training import experiment

        trained = experiment.run(config, dataset, folder, args.baseline)
        if hosts.leading():
            _report(trained.summary, folder, "predict" in trained.outputs)


def _report(summary: dict[str, Any], folder: Path, classifies: bool) -> None:
    from sslax.training.progress import format_score, is_score

    rows = f"{summary['labeled']:,} labeled and {summary['unlabeled']:,} unlabeled rows"
    print(f"{summary['method']} on {rows}" if classifies else summary["method"])
    if "prior" in summary:
        print(f"class prior: {summary['prior']:.3f}")
        if summary["prior"] < 0.01:
            print("the unlabeled rows seem to hold no positives, so there is little to find")
    scores = list(filter(is_score, summary))
    for name in scores:
        line = f"{name.replace('_', ' ')}: {format_score(name, summary[name])}"
        if (alone := summary.get(f"baseline_{name}")) is not None:
            line += f" (labels only: {format_score(name, alone)})"
        print(line)
    if "warning" in summary:
        print(f"warning: {summary['warning']}")
    if classifies and not scores:
        print("no held-out error: the data has no test rows, and data.validation is 0")
    print(f"report: {folder / 'report.html'}")
