"""Classify an image, a folder of images, a table or an array with a trained run."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from sslax.cli.runs import declare_input, declare_run, refuse_extras


def declare(parser: argparse.ArgumentParser) -> None:
    declare_run(parser)
    declare_input(parser)
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="default: print the classes")


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    refuse_extras(rest)
    import numpy as np

    from sslax.data.predictions import check_output, write_predictions
    from sslax.data.queries import read_queries
    from sslax.training.folder import read_description, read_settings

    data = read_description(args.run)
    x, source = read_queries(args.input, data)
    if args.out:
        check_output(args.out, source, ("predicted", "confidence"))
    if "estimator" in read_settings(args.run):
        from sslax.estimators.experiment import refit

        probs = refit(args.run)(x)
    else:
        from sslax.training.trained import load_run

        probs = load_run(args.run).predict_proba(x)
    predicted, confidence = np.array(data.classes)[probs.argmax(1)], probs.max(1)
    if args.out:
        write_predictions(args.out, source, {"predicted": predicted, "confidence": confidence})
        print(f"wrote {len(x):,} predictions to {args.out}")
        return
    names = source if isinstance(source, list) else range(len(x))
    for name, label, probability in zip(names, predicted, confidence, strict=True):
        print(f"{name}\t{label}\t{probability:.3f}")
