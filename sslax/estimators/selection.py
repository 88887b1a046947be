"""Chooses a method by cross-validation on the labeled rows, and says how sure that choice is."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri, softmax

from sslax.estimators.calibration import calibrate
from sslax.estimators.candidates import BLENDED, LABELS_ONLY, Candidates, Labels, margins
from sslax.estimators.inputs import Features

# Cross-validation sees a sample of at most this many, so that its cost does not grow.
MAX_LABELED, MAX_UNLABELED = 2_000, 10_000

Hits = Float[np.ndarray, " labeled"]
"""For each labeled row, the share of repeats in which it was predicted right when held out."""


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


class Labeling(NamedTuple):
    """A class for every row, and the evidence for the method that gave it.

    Attributes:
        predicted: Class indices. A labeled row keeps its label, with confidence 1.
        confidence: Calibrated, unless no row could be held out.
        accuracies: Each method's cross-validated accuracy. Empty if no row could be held out.
        gain: The method's accuracy less the better labels-only one's, if it uses unlabeled rows.
        held_out: How many labeled rows the estimates rest on.
    """

    predicted: Labels
    confidence: Float[np.ndarray, " rows"]
    method: str
    accuracies: dict[str, Estimate]
    gain: Estimate | None
    held_out: int


def label_rows(
    x: Features,
    labels: Labels,
    method: str | None = None,
    *,
    seed: int = 0,
    progress: Callable[[str], object] = id,
) -> Labeling:
    """Labels every row with `method`, or with the one that `choose` picks.

    Args:
        x: Features on a common scale, as from `standardize`.
        labels: Class indices or -1, with a label for every class.
        progress: Told what is about to be done.
    """
    rng, everything = np.random.default_rng(seed), Candidates(x, labels, seed)
    rows = _sample(labels, rng)
    sample = everything if len(rows) == len(labels) else Candidates(x[rows], labels[rows], seed)
    methods = list(dict.fromkeys((*LABELS_ONLY, *([method] if method else [*BLENDED, "blend"]))))
    held_out, folds = deal_folds(sample.labels, rng)
    correct = {name: np.zeros(folds.shape, bool) for name in methods}
    leads = {name: np.zeros(folds.shape) for name in methods}
    rounds = [(repeat, fold) for repeat, dealt in enumerate(folds) for fold in np.unique(dealt)]
    for done, (repeat, fold) in enumerate(rounds):
        progress(f"cross-validating, fold {done + 1} of {len(rounds)}")
        hidden = folds[repeat] == fold
        visible = sample.labels.copy()
        visible[held_out[hidden]] = -1
        fitted = sample.fit(visible)
        for name in methods:
            logits = fitted(name)[held_out[hidden]]
            correct[name][repeat, hidden] = logits.argmax(1) == sample.labels[held_out[hidden]]
            leads[name][repeat, hidden] = margins(logits)

    hits = {name: correct[name].mean(0) for name in methods if len(held_out)}
    method = method or choose(hits)
    fitted = everything.fit(labels, lambda name: progress(f"{name} on {len(labels):,} rows"))
    logits = fitted(method)
    if hits:
        confidence = calibrate(margins(logits), leads[method], correct[method])
    else:
        confidence = softmax(logits, axis=1).max(1)
    return Labeling(
        np.where(labels >= 0, labels, logits.argmax(1)),
        np.where(labels >= 0, 1.0, confidence),
        method,
        {name: accuracy(rights) for name, rights in hits.items()},
        gain(hits, method) if hits and method not in LABELS_ONLY and (labels < 0).any() else None,
        len(held_out),
    )


def deal_folds(labels: Labels, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows that can be held out, and each one's fold in each repeat.

    Every fold leaves each class a label, so a class's only label is never held out.
    """
    rows = np.flatnonzero(labels >= 0)
    counts = np.bincount(labels[rows])
    rows = rows[counts[labels[rows]] > 1]
    # With more folds than labels a class, the held-out row's class would always be the rarest.
    num_folds = int(np.clip(np.median(counts), 2, 5))
    folds = np.empty((10 // num_folds if len(rows) < 500 else 1, len(rows)), int)
    for dealt in folds:
        dealt[np.lexsort((rng.random(len(rows)), labels[rows]))] = np.arange(len(rows)) % num_folds
    return rows, folds


def choose(hits: Mapping[str, Hits]) -> str:
    """The blend, unless another method beats it by more than a standard error.

    With few labels the top score is mostly luck, and an average is the safer bet.
    """
    bounds = {
        name: _difference(hits[name], hits["blend"], 1.0).low
        for name in hits
        if name != "neighbours"
    }
    return max(
        (name for name in bounds if bounds[name] > 0), key=bounds.__getitem__, default="blend"
    )


def accuracy(hits: Hits) -> Estimate:
    """The mean with Wilson's interval. Repeats add no rows, so they do not narrow it.

    Example:
        >>> print("{:.2f} ({:.2f} to {:.2f})".format(*accuracy(np.ones(10))))
        1.00 (0.72 to 1.00)
    """
    mean, shrink = float(hits.mean()), float(ndtri(0.975)) ** 2 / len(hits)
    center, half = mean + shrink / 2, (shrink * mean * (1 - mean) + shrink**2 / 4) ** 0.5
    return Estimate(mean, (center - half) / (1 + shrink), (center + half) / (1 + shrink))


def gain(hits: Mapping[str, Hits], method: str) -> Estimate:
    """The lead over labels only, in an interval widened for the methods that might have won."""
    baselines = hits.keys() & LABELS_ONLY
    z = float(ndtri(1 - 0.025 / (len(hits) - len(baselines))))
    leads = [_difference(hits[method], hits[name], z) for name in baselines]
    return Estimate(*map(min, zip(*leads, strict=True)))


def _difference(first: Hits, second: Hits, z: float) -> Estimate:
    """A paired interval. One imagined win and one loss keep it from vanishing with few rows."""
    differences = np.append(first - second, [1, -1])
    center, half = differences.mean(), z * differences.std() / len(differences) ** 0.5
    return Estimate(float((first - second).mean()), float(center - half), float(center + half))


def _sample(labels: Labels, rng: np.random.Generator) -> np.ndarray:
    """Random rows, in order, with every class among them."""
    order = rng.permutation(len(labels))
    labeled, unlabeled = order[labels[order] >= 0], order[labels[order] < 0]
    firsts = labeled[np.unique(labels[labeled], return_index=True)[1]]
    return np.unique(np.concatenate([firsts, labeled[:MAX_LABELED], unlabeled[:MAX_UNLABELED]]))
