"""Times fitting a graph classifier, each contender in a fresh process, compilation included.

    python benchmarks/graph_speed.py mnist --data DATA_DIR     DATA_DIR holds mnist.npz
    python benchmarks/graph_speed.py scaling                   100,000 and 1,000,000 rows
    python benchmarks/graph_speed.py small                     1,500 rows, then other counts

Imports are timed apart from the fit. Peak memory includes the data.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Fit = Callable[[np.ndarray, np.ndarray], np.ndarray]

# These tune OpenBLAS for another processor, and a cache would hide the compilation.
UNSET = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "JAX_COMPILATION_CACHE_DIR"}


def sslax() -> Fit:
    from sslax.estimators.graph import HarmonicClassifier

    return lambda x, y: HarmonicClassifier().fit(x, y).transduction_


def sklearn() -> Fit:
    from sklearn.semi_supervised import LabelSpreading

    model = LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.99, max_iter=10_000)
    return lambda x, y: model.fit(x, y).transduction_


def graphlearning() -> Callable[..., np.ndarray]:
    import graphlearning as gl

    def fit(x: np.ndarray, y: np.ndarray, neighbors: tuple | None = None) -> np.ndarray:
        known = np.flatnonzero(y >= 0)
        weights = gl.weightmatrix.knn(x, 10, knn_data=neighbors)
        return gl.ssl.laplace(weights).fit_predict(known, y[known])

    return fit


def faiss() -> Fit:
    """faiss's HNSW index at its defaults, then GraphLearning's solve."""
    from faiss import IndexHNSWFlat

    solve = graphlearning()

    def fit(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        index = IndexHNSWFlat(x.shape[1], 32)
        index.add(x)
        squares, indices = index.search(x, 11)
        return solve(x, y, (indices, np.sqrt(squares.astype(np.float64))))

    return fit


CONTENDERS = {contender.__name__: contender for contender in (sslax, graphlearning, sklearn, faiss)}


def load(args: argparse.Namespace, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns features, classes, and labels: ten for each class, or one for each cluster."""
    rng = np.random.default_rng(args.seed)
    if args.task == "mnist":
        data = np.load(args.data / "mnist.npz")
        x = np.r_[data["x_train"], data["x_test"]][:rows].reshape(-1, 784) / np.float32(255)
        y = groups = np.r_[data["y_train"], data["y_test"]][:rows].astype(int)
    else:
        groups = rng.integers(args.clusters, size=rows)
        x = rng.standard_normal((rows, 64), np.float32)
        x += 3 * rng.standard_normal((args.clusters, 64), np.float32)[groups]
        y = groups % 10
    labels = np.full(len(y), -1)
    for group in np.unique(groups):
        chosen = rng.permutation(np.flatnonzero(groups == group))[: 10 if groups is y else 1]
        labels[chosen] = y[chosen]
    return x, y, labels


def measure(args: argparse.Namespace) -> None:
    start = time.perf_counter()
    fit = CONTENDERS[args.child]()
    import_seconds = time.perf_counter() - start
    for rows in args.rows:
        x, y, labels = load(args, rows)
        start = time.perf_counter()
        predicted = fit(x, labels)
        result = {
            "contender": args.child,
            "rows": len(y),
            "fit_seconds": round(time.perf_counter() - start, 3),
            "import_seconds": round(import_seconds, 2),
            "accuracy": round(float((predicted == y)[labels < 0].mean()), 4),
            "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
        }
        print(json.dumps(result), flush=True)


def main() -> None:
    sizes = {"mnist": [70_000], "scaling": [100_000, 1_000_000], "small": [1500, 1400, 1700, 2100]}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=sizes)
    parser.add_argument("--data", type=Path, default=Path())
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS)
    parser.add_argument("--rows", nargs="+", type=int)
    parser.add_argument("--clusters", type=int, default=100, help="in the synthetic data")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--child", choices=CONTENDERS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        return measure(args)
    rows = args.rows or sizes[args.task]
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    for contender in args.contenders or (CONTENDERS if args.task == "mnist" else ["sslax"]):
        # Small sizes share a process, to show what a new row count costs.
        for group in [rows] if args.task == "small" else [[count] for count in rows]:
            command = [sys.executable, *sys.argv, "--child", contender, "--rows", *map(str, group)]
            subprocess.run(command, env=environment, check=True)


if __name__ == "__main__":
    main()
