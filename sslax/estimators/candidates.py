"""The methods that `sslax label` chooses among. What needs no labels is computed once."""

import functools
import warnings
from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler, normalize

from sslax import estimators
from sslax.estimators.graph_base import majority_labels
from sslax.estimators.inputs import Features, Scaling

Labels = Int[np.ndarray, " rows"]
Logits = Float[np.ndarray, "rows classes"]

# With neighbours among them, a graph cannot earn credit merely for its curved boundary.
LABELS_ONLY = ("logistic", "forest", "neighbours")
# Labels only, the graph and self-training have a third of the vote each.
BLENDED = {"logistic": 1, "forest": 1, "harmonic": 2, "self-training": 2}

_WIDEST_GAP = 0.7  # A change of category, in two one-hot columns, then moves a row by about 1.


def standardize(x: Features) -> Features:
    """Scales a table by column, images as a whole, and sparse rows to one length, in float32."""
    if sparse.issparse(x):
        # The length of a standardised row of 100 columns, so that one penalty suits both.
        return sparse.csr_array(10 * normalize(x)).astype(np.float32)
    if x.ndim > 2:
        pixels = x.reshape(len(x), -1)
        return Scaling.fit(pixels)(pixels)
    # Clipped, or one wild cell would decide every distance from its row.
    x = StandardScaler().fit_transform(x).clip(-5, 5).astype(np.float32)
    # The gaps between a column's few values would split the rows into clusters that need not
    # be classes, and the graph and self-training would follow those. So narrow the gaps.
    gaps = (np.diff(np.sort(x[:: 1 + len(x) // 2000], axis=0), axis=0) > 0).sum(0)
    width = np.ptp(x, axis=0) / np.maximum(gaps, 1)
    x *= np.where(gaps < 10, _WIDEST_GAP / np.maximum(width, _WIDEST_GAP), 1)
    return x


class Candidates:
    """Fits methods to any part of the labels of one set of rows.

    Args:
        x: Features on a common scale.
        labels: Class indices or -1. Every class has a label, in each part too.
    """

    def __init__(self, x: Features, labels: Labels, seed: int = 0) -> None:
        self.x, self.labels, self.seed = x, labels, seed

    def fit(
        self, labels: Labels, starting: Callable[[str], object] = id
    ) -> Callable[[str], Logits]:
        """Returns a function from a method's name to its logits for every row.

        Args:
            starting: Told each method's name when its work begins.
        """

        @functools.cache
        def logits(method: str) -> Logits:
            if method == "blend":
                return blend([logits(member) for member in BLENDED], list(BLENDED.values()))
            if method == "self-training":
                guesses = logits("logistic").argmax(1)
                starting(method)
                return self_train(self._components, labels, guesses)
            starting(method)
            # A vote of zero is no proof, and it should not outweigh the other methods.
            floor = 1e-2 if method in ("forest", "neighbours") else 1e-12
            return np.log(self._probabilities(method, labels) + floor)

        return logits

    def _probabilities(self, method: str, labels: Labels) -> np.ndarray:
        known = labels >= 0
        if method in LABELS_ONLY:
            # A tree stores a value for every class at every node, so bound rows × classes.
            rows = int(min(known.sum(), 10_000, 500_000 // (labels.max() + 1)))
            forest = RandomForestClassifier(max_samples=rows, random_state=self.seed)
            k = min(int(np.sqrt(np.median(np.bincount(labels[known])))), 10)
            model = {
                "logistic": LogisticRegression(max_iter=1000),
                "forest": forest,
                "neighbours": KNeighborsClassifier(k, weights="distance"),
            }[method]
            with warnings.catch_warnings():
                # scikit-learn takes few labels a class for a sign of regression.
                warnings.filterwarnings("ignore", "The number of unique classes")
                return model.fit(self.x[known], labels[known]).predict_proba(self.x)
        if method == "s3vm":
            return estimators.S3VMClassifier().fit(self.x, labels).predict_proba(self.x)
        model = estimators.PoissonClassifier if method == "poisson" else type(self._harmonic)
        if labels is self.labels:
            fitted = model().fit(self.x, labels) if method == "poisson" else self._harmonic
            return fitted.label_distributions_
        # The graph and its nodes come from the features alone, so no held-out label leaks.
        graph, nodes = self._harmonic.graph_, self._harmonic.nodes_
        node_labels = majority_labels(nodes, labels)
        if len(np.unique(node_labels[node_labels >= 0])) <= labels.max():
            # All of some class's rows have copies in other classes, so copies cannot share nodes.
            return model().fit(self.x, labels).label_distributions_
        return model().fit(None, node_labels, graph).label_distributions_[nodes]

    @functools.cached_property
    def _harmonic(self) -> "estimators.HarmonicClassifier":
        return estimators.HarmonicClassifier().fit(self.x, self.labels)

    @functools.cached_property
    def _components(self) -> np.ndarray:
        if self.x.shape[1] <= 50:
            return (self.x.toarray() if sparse.issparse(self.x) else self.x).astype(np.float64)  # type: ignore[union-attr]
        return TruncatedSVD(50, random_state=self.seed).fit_transform(self.x).astype(np.float64)


def self_train(x: np.ndarray, labels: Labels, guesses: Labels, rounds: int = 3) -> Logits:
    """Refits linear discriminant analysis to the labels and its own guesses for all other rows.

    Class means and one covariance hardly move for a few wrong guesses, so unlike a
    discriminative model it can correct the boundary that it was given.
    """
    counts = np.bincount(labels[labels >= 0])
    for _ in range(rounds):
        targets = np.where(labels >= 0, labels, guesses)
        members = sparse.csr_array((np.ones(len(x)), (targets, np.arange(len(x)))))
        means = members @ x / members.sum(1)[:, None]
        residuals = x - means[targets]
        covariance = residuals.T @ residuals / len(x)
        ridge = 0.1 * np.diag(covariance).mean() + 1e-6
        weights = np.linalg.solve(0.9 * covariance + ridge * np.eye(x.shape[1]), means.T)
        logits = x @ weights - (means * weights.T).sum(1) / 2 + np.log(counts)
        guesses = logits.argmax(1)
    return log_softmax(logits, axis=1)


def margins(logits: Logits) -> Float[np.ndarray, " rows"]:
    """How far each row's first class is ahead of its second."""
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T
    return first - second


def blend(members: list[Logits], weights: list[int] | None = None) -> Logits:
    """Averages probabilities, after tempering each member to the same median margin.

    A harmonic function is nearly flat and a self-trained model nearly certain, whichever is right.
    """
    scaled = (2 * logits / max(np.median(margins(logits)), 1e-6) for logits in members)
    return np.log(np.average([softmax(logits, axis=1) for logits in scaled], 0, weights) + 1e-12)
