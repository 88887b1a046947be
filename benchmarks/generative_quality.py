"""Measures what a run's own summary cannot, on an .npz file of labeled images.

features RUN DATA    Poisson learning on the run's codes, with 1 and 5 labels a class
samples RUN DATA     the run's samples, as a separately trained classifier sees them
"""

import argparse
from pathlib import Path

import numpy as np
import scipy.linalg

import sslax
from sslax.data.dataset import Dataset
from sslax.data.npz import read_npz
from sslax.estimators import PoissonClassifier

DRAWS, SAMPLES = 20, 10_000


def features(run: sslax.Trained, data: Dataset) -> None:
    codes = run.encode(np.concatenate([data.x_train, data.x_test]))
    truth, rng = np.concatenate([data.y_train, data.y_test]), np.random.default_rng(0)
    graph = sslax.knn_graph(codes, 10)
    for per_class in (1, 5):
        accuracies = []
        for _ in range(DRAWS):
            y = np.full(len(truth), -1)
            for label in np.unique(truth):
                y[rng.choice(np.flatnonzero(truth == label), per_class, replace=False)] = label
            found = PoissonClassifier().fit(codes, y, graph=graph).transduction_
            accuracies.append(100 * np.mean((found == truth)[y < 0]))
        print(
            f"{per_class} a class: {np.mean(accuracies):.1f} ± {np.std(accuracies):.1f}%",
            flush=True,
        )


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The squared 2-Wasserstein distance between Gaussians fitted to two sets of rows."""
    a, b = np.cov(first.T), np.cov(second.T)
    cross = np.sqrt(np.abs(scipy.linalg.eigvals(a @ b))).sum()
    return float(np.square(first.mean(0) - second.mean(0)).sum() + np.trace(a + b) - 2 * cross)


def samples(run: sslax.Trained, data: Dataset) -> None:
    settings = {"eval_every": 8000, "loop.progress": False}
    judge = sslax.fit(
        *data[:2],
        "mixmatch_mnist",
        method="supervised",
        steps=8000,
        settings=settings,
        test=data[2:4],
    )

    def hidden(x: np.ndarray) -> np.ndarray:
        x = judge.data.scaling.pack(x.astype(float)).reshape(len(x), -1)
        for layer in list(judge.state.average["model"].values())[:-1]:
            x = np.maximum(x @ layer["kernel"] + layer["bias"], 0)
        return x

    made = run.sample(SAMPLES)
    shares = np.bincount(judge.predict_proba(made).argmax(1), minlength=len(data.classes)) / SAMPLES
    print(f"the classifier's test error: {judge.summary['test_error']:.2%}")
    print("each class's share of the samples:", *(f"{share:.1%}" for share in shares))
    for name, x in [("samples", made), ("training images", data.x_train[:SAMPLES])]:
        distance = frechet_distance(hidden(x), hidden(data.x_test))
        print(f"Fréchet distance, {name} to test images: {distance:.2f}")


def main() -> None:
    tasks = {"features": features, "samples": samples}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=tasks)
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    tasks[args.task](sslax.load_run(args.run), read_npz(args.data))


if __name__ == "__main__":
    main()
