"""Fill in a table's blank labels, and say whether the unlabeled rows helped."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sslax.cli.runs import refuse_extras
from sslax.errors import InputError

if TYPE_CHECKING:
    from sslax.estimators.selection import Labeling

METHODS = {
    "logistic": "labels only",
    "forest": "labels only",
    "neighbours": "labels only",
    "harmonic": "neighbour graph",
    "self-training": "discriminant analysis on its own guesses",
    "blend": "average of logistic, forest, harmonic and self-training",
    "poisson": "neighbour graph",
    "s3vm": "boundary through sparse regions",
}
MAX_CLASSES = 1_000


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, help="a CSV, TSV, Parquet, .npz or SVMlight file")
    add("--label-column", metavar="NAME", help="the column of class names, blank where unknown")
    add("--out", type=Path, required=True, metavar="FILE", help="a .csv, .tsv or .parquet to write")
    add("--method", choices=["auto", *METHODS], default="auto", help="default: auto")
    add("--ignore", action="append", default=[], metavar="NAME", help="a column not to learn from")
    add("--unlabeled", metavar="TEXT", help="a label that means unlabeled, as a blank does")
    add("--seed", type=int, default=0, help="for the folds and the forest (default: 0)")


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    refuse_extras(rest)
    if not 0 <= args.seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}; got {args.seed}")
    import numpy as np

    from sslax.data.limits import check_size
    from sslax.data.predictions import write_predictions

    source, x, labels, classes = _read(args)
    present, counts = np.unique(labels[labels >= 0], return_counts=True)
    if not 2 <= len(present) <= MAX_CLASSES:
        raise InputError(
            f"{args.table} has labels of {len(present):,} classes; it needs 2 to {MAX_CLASSES:,}"
            " (in an SVMlight file 0 marks an unlabeled row, and in an .npz file -1 does)"
        )
    check_size("the class scores", 64 * len(labels) * len(present), "use fewer rows or classes")
    names = np.array(classes, object)[present]
    print(f"{len(labels):,} rows, {counts.sum():,} labeled, in {len(names):,} classes: ", end="")
    print(_listing([f"{name!r} ({count:,})" for name, count in zip(names, counts, strict=True)]))
    if len({name.casefold() for name in names}) < len(names):
        print("Some names differ only in letter case. They count as different classes.")

    from sslax.estimators.candidates import standardize
    from sslax.estimators.selection import label_rows

    labels = np.where(labels >= 0, np.searchsorted(present, labels), -1)
    method = None if args.method == "auto" else args.method
    result = label_rows(standardize(x), labels, method, seed=args.seed, progress=_progress)
    _progress(f"writing {args.out}")
    columns = {"predicted": names[result.predicted], "confidence": result.confidence}
    write_predictions(args.out, source, columns)
    print(describe(result), f"Wrote {args.out}", sep="\n")


def _read(args: argparse.Namespace) -> tuple[Any, Any, Any, Sequence[str]]:
    """Returns what the predictions go beside, the features, the labels and the class names."""
    from sslax.data.npz import read_npz
    from sslax.data.predictions import check_output
    from sslax.data.svmlight import SVMLIGHT_SUFFIXES, read_svmlight
    from sslax.data.table import read_table, table_dataset

    path = args.table
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    check_output(args.out, path)
    _progress(f"reading {path}")
    suffix = Path(path.name.lower().removesuffix(".gz").removesuffix(".bz2")).suffix
    if suffix in (".npz", *SVMLIGHT_SUFFIXES):
        if args.ignore or args.unlabeled is not None:
            raise InputError(f"--ignore and --unlabeled apply to tables, not to {suffix} files")
        if suffix != ".npz":
            return path, *read_svmlight(path)
        dataset = read_npz(path)
        return path, dataset.x_train, dataset.y_train, dataset.classes
    if args.label_column is None:
        raise InputError(
            f"say which column of {path} holds the labels, with --label-column NAME "
            "(an SVMlight file needs none, if its name ends in .svmlight)"
        )
    table = read_table(path, args.label_column)
    check_output(args.out, table, ("predicted", "confidence"))
    dataset, encoding = table_dataset(
        table, args.label_column, ignore=args.ignore, unlabeled=args.unlabeled
    )
    categorical = [repr(column["name"]) for column in encoding["columns"] if "categories" in column]
    print(f"Columns: {len(encoding['columns']) - len(categorical):,} numeric", end="")
    print(f"; categorical: {_listing(categorical)}" if categorical else "")
    if left_out := [f"{name!r} ({reason})" for name, reason in encoding["left_out"].items()]:
        print(f"Left out: {', '.join(left_out)}")
    return table, dataset.x_train, dataset.y_train, dataset.classes


def describe(result: "Labeling") -> str:
    """Each method's estimate, and a verdict that claims no more than the interval allows."""
    if not result.accuracies:
        return (
            f"Used {result.method}. With one label a class none can be held out, so accuracy is "
            "unknown, as is whether the unlabeled rows helped, and confidences are not calibrated."
        )
    lines = [f"\nAccuracy on {result.held_out:,} labeled rows, held out in turn (95% interval):"]
    for name, (value, low, high) in result.accuracies.items():
        mark, interval = "*" if name == result.method else " ", f"({low:.0%} to {high:.0%})"
        lines.append(f"{mark} {name:<14}{value:6.1%}  {interval:<15}{METHODS[name]}")
    lines.append(f"\nUsed {result.method}.")
    if result.gain is None:
        return "\n".join(lines) + " It learns from the labeled rows alone."
    value, low, high = (100 * part for part in result.gain)
    verdict = "That is within the noise: these labels cannot tell if the unlabeled rows help."
    if low > 0 or high < 0:
        verdict = f"The unlabeled rows {'helped' if low > 0 else 'hurt'}."
    lead = f" Against the best labels-only model: {value:+.1f} points ({low:+.1f} to {high:+.1f})."
    return "\n".join(lines) + f"{lead}\n{verdict}"


def _listing(items: Sequence[str]) -> str:
    return ", ".join(items[:20]) + (f" and {len(items) - 20:,} more" if len(items) > 20 else "")


def _progress(step: str) -> None:
    print(f"{step}...", file=sys.stderr, flush=True)
