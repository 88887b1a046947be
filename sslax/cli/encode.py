"""Turn data into the features that a trained autoencoder or VAE has learned."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from sslax.cli.runs import declare_input, declare_run, refuse_extras
from sslax.files import replacing


def declare(parser: argparse.ArgumentParser) -> None:
    declare_run(parser)
    declare_input(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", required=True, help=".npz or .csv")
    parser.epilog = (
        "A dataset, by name or as an .npz file, gives a dataset of features with the same labels, "
        "for --data.source. Other input gives the array x, or a CSV file's columns."
    )


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    refuse_extras(rest)
    import numpy as np

    from sslax.data import sources
    from sslax.data.npz import read_arrays, write_npz
    from sslax.data.predictions import check_output, write_predictions
    from sslax.data.queries import read_queries
    from sslax.data.split import DataConfig
    from sslax.training.trained import load_run

    trained, as_npz = load_run(args.run), args.out.suffix.lower() == ".npz"
    check_output(args.out, args.input if args.input.exists() else None)
    named = sources.own_path(str(args.input)) is None
    if as_npz and (
        named or (args.input.suffix.lower() == ".npz" and read_arrays(args.input, ["y_train"])[0])
    ):
        dataset = sources.load(DataConfig(str(args.input)))
        features = trained.encode(np.concatenate([dataset.x_train, dataset.x_test]))
        x_train, x_test = np.split(features, [len(dataset.x_train)])
        with replacing(args.out) as partial:
            write_npz(partial, dataset._replace(x_train=x_train, x_test=x_test))
    else:
        x, source = read_queries(args.input, trained.data)
        features = trained.encode(x)
        if as_npz:
            with replacing(args.out) as partial:
                np.savez(partial, x=features)
        else:
            write_predictions(
                args.out, source, {f"feature_{i}": column for i, column in enumerate(features.T)}
            )
    print(f"wrote {features.shape[1]} features for {len(features):,} rows to {args.out}")
