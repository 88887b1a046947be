"""Draws every estimator's boundary on small 2-D sets, beside the boundary of the labels alone.

Usage: python benchmarks/gallery.py [--out docs/images/gallery.png]
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from sklearn.datasets import make_circles, make_moons
from sklearn.neighbors import KNeighborsClassifier

from sslax import estimators

ROWS = 250
COLORS = ListedColormap(["#0072b2", "#d55e00"])


def datasets() -> dict[str, tuple[np.ndarray, np.ndarray, int]]:
    """Returns each set's rows, classes and number of labels per class."""
    rng = np.random.default_rng(0)
    classes = np.arange(ROWS) % 2
    signs, noise = 2 * classes - 1, rng.normal(size=(ROWS, 2))
    bands = np.c_[1.6 * noise[:, 0], signs + 0.22 * noise[:, 1]]
    # Each class has rows in both clusters, and the likeliest two Gaussians are the clusters.
    sides = np.where(np.arange(ROWS) % 10 < 2, -signs, signs)
    split = np.c_[2 * sides, signs] + [0.3, 0.6] * noise
    return {
        "Blobs": (1.3 * signs[:, None] + 0.7 * noise, classes, 2),
        "Bands": (bands, classes, 2),
        "Moons": (*make_moons(ROWS, noise=0.07, random_state=0), 3),
        "Rings": (*make_circles(ROWS, noise=0.05, factor=0.45, random_state=0), 3),
        "Split clusters": (split, classes, 6),
    }


def methods() -> dict[str, tuple[Any, Any]]:
    """Returns each method and its labels-only counterpart, if it has one."""
    nearest = KNeighborsClassifier(1)
    e = estimators
    return {
        "Harmonic": (e.HarmonicClassifier(), nearest),
        "Poisson": (e.PoissonClassifier(), nearest),
        "Label spreading": (e.LabelSpreadingClassifier(), nearest),
        "Minimum cut": (e.MinCutClassifier(), nearest),
        "Spectral": (e.SpectralClassifier(), nearest),
        "S3VM, linear": (e.S3VMClassifier(), e.S3VMClassifier(unlabeled_weight=0)),
        "S3VM, RBF": (
            e.S3VMClassifier(kernel="rbf", gamma=4),
            e.S3VMClassifier(kernel="rbf", gamma=4, unlabeled_weight=0),
        ),
        "Co-training": (e.CoTrainingClassifier(), e.CoTrainingClassifier(rounds=0)),
        "Co-regularised": (e.CoRegularizedClassifier(), e.CoRegularizedClassifier(agreement=0)),
        "Self-training": (e.SelfTrainingClassifier(), e.SelfTrainingClassifier(rounds=0)),
        "Gaussian mixture": (
            e.GaussianMixtureClassifier(),
            e.GaussianMixtureClassifier(unlabeled_weight=0),
        ),
        "Cluster, then label": (e.ClusterThenLabelClassifier(), nearest),
        "nnPU, 25 positives": (e.PUClassifier(0.44, hidden=(64, 64), steps=1024), nearest),
    }


def draw(
    axes: Axes, method: Any, baseline: Any, x: np.ndarray, truth: np.ndarray, y: np.ndarray
) -> None:
    known = y >= 0
    baseline.fit(*((x[known], y[known]) if isinstance(baseline, KNeighborsClassifier) else (x, y)))
    if isinstance(method, estimators.PUClassifier):
        known = (truth == 1) & (np.cumsum(truth) <= 25)
        y = known.astype(int)
    method.fit(x, y)
    margin = 0.12 * np.ptp(x, axis=0)
    grid = np.meshgrid(*np.linspace(x.min(axis=0) - margin, x.max(axis=0) + margin, 120).T)
    points = np.reshape(grid, (2, -1)).T
    ours, alone = (m.predict_proba(points)[:, 1].reshape(grid[0].shape) for m in (method, baseline))
    axes.contourf(*grid, ours, levels=[-1, 0.5, 2], cmap=COLORS, alpha=0.16)
    axes.contour(*grid, alone, levels=[0.5], colors="black", linestyles="dashed", linewidths=0.9)
    axes.scatter(*x.T, c=truth, cmap=COLORS, s=3, linewidths=0)
    axes.scatter(*x[known].T, c=y[known], cmap=COLORS, vmin=0, s=32, edgecolors="black", zorder=3)
    before = np.mean((baseline.predict(x) != truth)[~known])
    after = np.mean((method.transduction_ != truth)[~known])
    axes.set(xticks=[], yticks=[])
    axes.set_xlabel(f"{before:.0%} → {after:.0%}", labelpad=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/images/gallery.png"))
    out = parser.parse_args().out
    sets, rows = datasets(), methods()
    figure = Figure(figsize=(2.1 * len(sets), 1.55 * len(rows)), layout="constrained")
    panels = figure.subplots(len(rows), len(sets))
    for column, (title, (x, truth, per_class)) in zip(panels.T, sets.items(), strict=True):
        y = np.full(len(x), -1)
        for label in (0, 1):
            y[np.flatnonzero(truth == label)[:per_class]] = label
        column[0].set_title(title, fontsize=10)
        for axes, (method, baseline) in zip(column, rows.values(), strict=True):
            draw(axes, method, baseline, x, truth, y)
    for axes, name in zip(panels[:, 0], rows, strict=True):
        axes.set_ylabel(name)
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    main()
