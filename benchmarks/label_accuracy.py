"""The error of `sslax label`'s default on real tables, beside each method that it chooses among.

    python -m benchmarks.label_accuracy DATA_DIR [--tables fac wine FILE.csv:LABEL ...]

DATA_DIR holds mfeat.npz and sslbook_*.npz. Errors are percentages of the unlabeled rows.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn import datasets

from sslax.data.table import table_dataset
from sslax.estimators.candidates import BLENDED, LABELS_ONLY, Candidates, standardize
from sslax.estimators.selection import label_rows

MFEAT = ("fac", "fou", "kar", "pix", "zer", "mor")
SSLBOOK = ("g241c", "digit1", "usps")
EMBEDDED = ("wine", "breast_cancer", "iris", "digits")


def load(directory: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    if name in EMBEDDED:
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    if name in MFEAT:
        with np.load(directory / "mfeat.npz") as file:
            return file[name], file["y"]
    if name in SSLBOOK:
        with np.load(directory / f"sslbook_{name}.npz") as file:
            return file["x"], (file["y"].ravel() > 0).astype(int)
    path, column = name.rsplit(":", 1)
    return table_dataset(Path(path), column)[0][:2]


def draw(y: np.ndarray, per_class: int, seed: int, *, proportional: bool = False) -> np.ndarray:
    """Hides all but `per_class` labels a class, or one a class and as many in all at random."""
    order = np.random.default_rng(seed).permutation(len(y))
    classes, labels = np.unique(y), np.full(len(y), -1)
    for label in classes:
        labels[order[y[order] == label][: 1 if proportional else per_class]] = label
    more = order[labels[order] < 0][: per_class * len(classes) - (labels >= 0).sum()]
    labels[more] = y[more]
    return labels


def measure(x: np.ndarray, y: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    hidden, result = labels < 0, label_rows(x, labels)
    right, confidence = (result.predicted == y)[hidden], result.confidence[hidden]
    logits = Candidates(x, labels).fit(labels)
    errors = {
        name: (logits(name).argmax(1) != y)[hidden].mean()
        for name in (*LABELS_ONLY, *BLENDED, "blend")
    }
    fifths = np.array_split(np.argsort(confidence), 5)
    return errors | {
        "default": 1 - right.mean(),
        "miscalibration": np.mean([abs(right[i].mean() - confidence[i].mean()) for i in fifths]),
        "claimed gain": float(result.gain is not None and result.gain.low > 0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--tables", nargs="+", default=[*MFEAT, *SSLBOOK, *EMBEDDED])
    parser.add_argument("--per-class", type=int, default=4)
    parser.add_argument("--proportional", action="store_true", help="label rows at random")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100)
    args = parser.parse_args()
    for name in args.tables:
        x, y = load(args.directory, name)
        seeds = range(args.first_seed, args.first_seed + args.draws)
        draws = (draw(y, args.per_class, seed, proportional=args.proportional) for seed in seeds)
        runs = [measure(standardize(x), y, labels) for labels in draws]
        means = {key: 100 * np.mean([run[key] for run in runs]) for key in runs[0]}
        means["behind labels only"] = means["default"] - min(map(means.get, LABELS_ONLY))
        figures = "  ".join(f"{key} {value:.1f}" for key, value in means.items())
        print(f"{Path(name).name:<14} {figures}", flush=True)


if __name__ == "__main__":
    main()
