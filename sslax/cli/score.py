"""Score rows as anomalies, by a trained autoencoder's error or a VAE's negative bound."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from sslax.cli.runs import declare_input, declare_run, refuse_extras


def declare(parser: argparse.ArgumentParser) -> None:
    declare_run(parser)
    declare_input(parser)
    parser.add_argument("--out", type=Path, metavar="FILE.csv", required=True)


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    refuse_extras(rest)
    from sslax.data.predictions import write_predictions
    from sslax.data.queries import read_queries
    from sslax.training.trained import load_run

    trained = load_run(args.run)
    x, source = read_queries(args.input, trained.data)
    write_predictions(args.out, source, {"anomaly_score": trained.anomaly_score(x)})
    print(f"wrote {len(x):,} scores to {args.out}")
