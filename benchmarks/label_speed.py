"""Time, memory and error of `sslax label`, each run in a fresh process with an empty cache.

    python -m benchmarks.label_speed DATA_DIR [--draws 5] [--rows 200000]

DATA_DIR holds mfeat.npz. The large table is synthetic: 10 overlapping classes in 50 columns.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.label_accuracy import draw, load


def measure(title: str, x: np.ndarray, y: np.ndarray, labels: np.ndarray, *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "table.csv"), Path(folder, "out.csv")
        with table.open("w") as file:
            print(*(f"x{i}" for i in range(x.shape[1])), "label", sep=",", file=file)
            numbers = "%.6g," * x.shape[1]
            for row, label in zip(x, labels, strict=True):
                print(numbers % tuple(row.tolist()), label if label >= 0 else "", sep="", file=file)
        command = ["sslax", "label", table, "--label-column", "label", "--out", out]
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", *command, *options],
            env={**os.environ, "SSLAX_CACHE": folder},
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"sslax label failed on {title}")
        with out.open() as file:
            predicted = np.array([int(row["predicted"]) for row in csv.DictReader(file)])
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    error = (predicted != y)[labels < 0].mean()
    print(f"{title}: {seconds:.1f} s, {peak / 1e9:.2f} GB, {error:.1%} error", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--rows", type=int, default=200_000)
    args = parser.parse_args()
    x, y = load(args.directory, "fac")
    for seed in range(100, 100 + args.draws):
        measure(f"mfeat fac, draw {seed}", x, y, draw(y, 4, seed))
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=args.rows)
    x = 0.5 * rng.normal(size=(10, 50))[y] + rng.normal(size=(args.rows, 50))
    measure(f"{args.rows:,} × 50", x, y, draw(y, 10, 0))
    # The default may choose a method that builds no graph, so time the dearest choice too.
    measure(f"{args.rows:,} × 50, blend", x, y, draw(y, 10, 0), "--method", "blend")


if __name__ == "__main__":
    main()
