"""Measures the linear S3VM, at its default settings, beside a labels-only SVM.

Usage: python benchmarks/s3vm.py DATA_DIR [--sets NAME ...] [--solver annealing]

DATA_DIR holds sslbook_NAME.npz, reuters_{train,test}.svmlight.gz and mnist.npz. Errors are on the
unlabeled rows. The first fit of each set includes compilation and is timed apart.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_files

from sslax.estimators import S3VMClassifier

Split = tuple[Any, np.ndarray, np.ndarray]
SETS = ("reuters", "g241c", "digit1", "usps", "text", "mnist35")


def splits(data: Path, name: str, seeds: int) -> Iterator[Split]:
    """Yields features, true classes and the labeled rows."""
    if name == "reuters":
        files = [data / f"reuters_{part}.svmlight.gz" for part in ("train", "test")]
        x, y, x_test, y_test = load_svmlight_files(files)
        truth = np.concatenate([y[y != 0], y_test]) > 0
        yield sparse.vstack([x[y != 0], x_test]), truth, np.arange(np.sum(y != 0))
    elif name == "mnist35":
        mnist = np.load(data / "mnist.npz")
        rows = np.isin(mnist["y_train"], (3, 5))
        x, truth = mnist["x_train"][rows].reshape(-1, 784), mnist["y_train"][rows] == 5
        for seed in range(seeds):
            yield x, truth, np.random.default_rng(seed).choice(len(x), 100, replace=False)
    else:
        book = np.load(data / f"sslbook_{name}.npz")
        if name == "text":
            arrays = (book["x_data"], book["x_indices"], book["x_indptr"])
            x = sparse.csr_array(arrays, shape=tuple(book["x_shape"]))
        else:
            x = book["x"]
        for labeled in book["labeled_100"]:
            yield x, book["y"] > 0, labeled


def measure(model: S3VMClassifier, split: Split) -> tuple[float, float, int]:
    """Returns one fit's error in percent, seconds and iterations."""
    x, truth, labeled = split
    y = np.full(len(truth), -1)
    y[labeled] = truth[labeled]
    start = time.perf_counter()
    model.fit(x, y)
    seconds = time.perf_counter() - start
    return 100 * np.mean((model.transduction_ != truth)[y < 0]), seconds, model.n_iter_


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--solver", choices=("switching", "annealing"), default="switching")
    parser.add_argument("--seeds", type=int, default=10, help="label draws for mnist35")
    args = parser.parse_args()
    print("set      labels only %  S3VM % ± sd   first fit s  later fits s  iterations")
    for name in args.sets:
        problems = list(splits(args.data, name, args.seeds))
        model = S3VMClassifier(solver=args.solver)
        _, first, _ = measure(model, problems[0])
        errors, seconds, iterations = np.transpose([measure(model, split) for split in problems])
        baseline = np.mean([measure(S3VMClassifier(unlabeled_weight=0), s)[0] for s in problems])
        print(
            f"{name:8} {baseline:13.2f} {errors.mean():6.2f} ± {errors.std():4.2f} {first:13.2f} "
            f"{np.median(seconds):13.3f} {iterations.mean():11.0f}"
        )


if __name__ == "__main__":
    main()
