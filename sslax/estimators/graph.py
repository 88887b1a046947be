"""Classifiers that carry labels across a graph. `GraphClassifier` lists the shared options."""

import dataclasses

import numpy as np

from sslax.estimators.graph_base import GraphClassifier, IterativeGraphClassifier
from sslax.graph.cuts import multiway_cut
from sslax.graph.harmonic import class_mass_normalization, harmonic, soft_cut
from sslax.graph.poisson import poisson
from sslax.graph.spectral import spectral_regression
from sslax.graph.spreading import label_spreading


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class HarmonicClassifier(IterativeGraphClassifier):
    """Makes each unlabeled row the average of its neighbours. Try this one first.

    Args:
        class_mass: Rescale the classes toward their shares of the labels.
        mu: If given, clamp the labels softly, with this weight, as `soft_cut` does. A wrong
            label then misleads its neighbours less, though its own row keeps it.

    Example:
        >>> model = HarmonicClassifier(n_neighbors=1)
        >>> model.fit([[0], [1], [8], [9]], ["a", None, None, "b"]).transduction_.tolist()
        ['a', 'a', 'b', 'b']
    """

    class_mass: bool = True
    mu: float | None = None

    def _propagate(self, labels: np.ndarray, reached: np.ndarray) -> np.ndarray:
        if self.mu is None:
            probs = self._solve(harmonic, labels)
        else:
            probs = self._solve(soft_cut, labels, float(self.mu))
        if self.class_mass:
            probs = class_mass_normalization(probs, labels, where=reached)
        return probs


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class PoissonClassifier(IterativeGraphClassifier):
    """Treats labels as sources and sinks. Suited to a label or two per class."""

    def _propagate(self, labels: np.ndarray, reached: np.ndarray) -> np.ndarray:
        return self._solve(poisson, labels)


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class LabelSpreadingClassifier(IterativeGraphClassifier):
    """Spreads labels with a strength that fades along the way.

    Args:
        alpha: Between 0 and 1: how much a row listens to its neighbours, not its own label.
    """

    alpha: float = 0.9

    def _propagate(self, labels: np.ndarray, reached: np.ndarray) -> np.ndarray:
        return self._solve(label_spreading, labels, float(self.alpha))


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class MinCutClassifier(IterativeGraphClassifier):
    """Separates the classes by a minimum cut, or a multiway cut if there are more than two.

    Args:
        anchor_fraction: With few labels the lightest cut just fences them in, and one class
            takes all other rows. So this share of each class, the rows that the harmonic
            function is surest of, is tied to the labels first. 0 gives the plain cut.
    """

    anchor_fraction: float = 0.5

    def _propagate(self, labels: np.ndarray, reached: np.ndarray) -> np.ndarray:
        if not 0 <= self.anchor_fraction < 1:
            raise ValueError(
                f"anchor_fraction must be at least 0 and below 1; got {self.anchor_fraction}."
            )
        anchors, num_classes = labels.copy(), len(self.classes_)
        self.converged_, self.residual_, self.n_iter_ = True, 0.0, 1
        if self.anchor_fraction > 0:
            probs = class_mass_normalization(self._solve(harmonic, labels), labels, where=reached)
            guesses = np.where(reached & (labels < 0), probs.argmax(1), -1)
            for label in range(num_classes):
                nodes = np.flatnonzero(guesses == label)
                surest = nodes[np.argsort(-probs[nodes, label], kind="stable")]
                anchors[surest[: int(self.anchor_fraction * len(nodes))]] = label
        return np.eye(num_classes)[multiway_cut(self.graph_, anchors, num_classes)]


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class SpectralClassifier(GraphClassifier):
    """Fits the labels with the graph's smoothest eigenvectors.

    Args:
        n_components: Eigenvectors to use. By default three per class, and at least 32.
        smoothness: The penalty on the roughest of them, as in `spectral_regression`.
    """

    n_components: int | None = None
    smoothness: float = 0.25

    def _propagate(self, labels: np.ndarray, reached: np.ndarray) -> np.ndarray:
        num_classes = len(self.classes_)
        dimensions = max(32, 3 * num_classes) if self.n_components is None else self.n_components
        return spectral_regression(self.graph_, labels, num_classes, dimensions, self.smoothness)
