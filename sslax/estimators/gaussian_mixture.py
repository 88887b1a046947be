"""A Gaussian mixture per class, fitted to labeled and unlabeled rows together."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self, get_args

import jax
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import check_random_state

from sslax.estimators.inputs import Features, Scaling, SemiSupervisedClassifier
from sslax.estimators.parameters import check_choice, check_count, check_positive
from sslax.estimators.solving import accept, padded, to_device
from sslax.solvers.mixture import Covariance, Mixture, gaussian_mixture, mixture_log_joint
from sslax.solvers.restarts import best_restart
from sslax.solvers.solution import Solution

_MAX_COVARIANCE_FEATURES = 4096
_MAX_DENSIFIED_ENTRIES = 2**28
_SEEDING_ROWS = 2048

_log_joint = jax.jit(mixture_log_joint)


@dataclass(repr=False, eq=False)
class GaussianMixtureClassifier(SemiSupervisedClassifier):
    """Models each class as Gaussians, and lets unlabeled rows refine them by EM.

    Unlabeled rows help if the classes are about Gaussian, and can hurt badly if they are not.
    Sparse features are made dense.

    Args:
        components_per_class: How many Gaussians make up a class.
        covariance: "full", "tied" (one for all components) or "diagonal".
        floor: Added to every variance, as a share of that feature's overall variance.
        unlabeled_weight: What an unlabeled row counts for, beside 1 for a labeled row. 0 gives
            the labels-only classifier.
        restarts: How many starts to run at once. The most likely result is kept.
        tol: The change in mean log-likelihood at which to stop.
        max_iter: When to give up.
        random_state: Seeds the starts.

    Attributes:
        mixture_: The fitted `Mixture`, of standardised features, with its components in the order
            of `classes_`.

    Example:
        >>> x = [[0], [1], [2], [10], [11], [12]]
        >>> GaussianMixtureClassifier().fit(x, [0, -1, -1, -1, -1, 1]).transduction_.tolist()
        [0, 0, 0, 1, 1, 1]
    """

    components_per_class: int = 1
    _: KW_ONLY
    covariance: Covariance = "full"
    floor: float = 1e-3
    unlabeled_weight: float = 1.0
    restarts: int = 1
    tol: float = 1e-3
    max_iter: int = 200
    random_state: int | None = 0

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fits to labeled and unlabeled rows; -1 in `y` marks an unlabeled one."""
        check_count(components_per_class=self.components_per_class)
        check_count(restarts=self.restarts, max_iter=self.max_iter)
        check_positive(floor=self.floor, tol=self.tol)
        check_positive(unlabeled_weight=self.unlabeled_weight, or_zero=True)
        check_choice("covariance", self.covariance, get_args(Covariance))
        x, labels = self._read_training_set(X, y)
        if self.covariance != "diagonal" and x.shape[1] > _MAX_COVARIANCE_FEATURES:
            raise ValueError(
                f"X has {x.shape[1]} features, and a {self.covariance} covariance takes at most "
                f"{_MAX_COVARIANCE_FEATURES}. Reduce them by PCA, or use covariance='diagonal'."
            )
        x = _dense(x)
        self.scaling_ = Scaling.fit(x)
        x = self.scaling_(x)
        deviations = x.std(axis=0, dtype=np.float64).astype(np.float32)
        self.deviations_ = np.where(deviations > 0, deviations, 1)
        x = self._standardize(x)
        padded_labels, mask = padded(labels)
        solution = _most_likely(
            to_device(x),
            self._starts(x, labels),
            self.covariance,
            labels=padded_labels,
            component_classes=np.arange(len(self.classes_)).repeat(self.components_per_class),
            floor=float(self.floor),
            unlabeled_weight=float(self.unlabeled_weight),
            mask=mask,
            tolerance=self.tol,
            max_iterations=self.max_iter,
        )
        logits = self._logits(solution.value, x)
        if np.isnan(logits).any():
            raise ValueError(
                f"A covariance became singular in float32 with floor={self.floor}. Raise floor."
            )
        self.mixture_ = accept(self, solution)
        self._set_transduction(logits, labels)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns each class's posterior probability."""
        x = _dense(self._read_queries(X))
        return softmax(self._logits(self.mixture_, self._standardize(self.scaling_(x))), axis=1)

    def _standardize(self, scaled: np.ndarray) -> np.ndarray:
        # The limit keeps a distant query's squared distances finite.
        limit = 1e9 * self.deviations_
        return np.clip(scaled, -limit, limit) / self.deviations_

    def _logits(self, mixture: Mixture, x: np.ndarray) -> np.ndarray:
        log_joint = np.asarray(_log_joint(mixture, to_device(x)), np.float64)[: len(x)]
        by_class = log_joint.reshape(len(x), len(self.classes_), -1)
        return by_class[..., 0] if by_class.shape[-1] == 1 else logsumexp(by_class, axis=-1)

    def _starts(self, x: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Spreads each class's means over its labeled rows and the rows nearest to those."""
        random = check_random_state(self.random_state)
        count, classes = self.components_per_class, range(len(self.classes_))
        labeled = [x[labels == label] for label in classes]
        starts = [[rows.mean(axis=0, keepdims=True) for rows in labeled]] if count == 1 else []
        if len(starts) < self.restarts:
            sample = x[random.permutation(np.flatnonzero(labels < 0))[:_SEEDING_ROWS]]
            if len(sample) and self.unlabeled_weight:
                guesses = labels[labels >= 0][pairwise_distances_argmin(sample, x[labels >= 0])]
                labeled = [np.vstack([labeled[k], sample[guesses == k]]) for k in classes]
            # A class with fewer rows than components repeats them.
            seeds = [np.resize(rows, (max(len(rows), count), x.shape[1])) for rows in labeled]
            for _ in range(self.restarts - len(starts)):
                starts.append([kmeans_plusplus(s, count, random_state=random)[0] for s in seeds])
        return np.reshape(starts, (self.restarts, -1, x.shape[1]))


def _dense(x: Features) -> np.ndarray:
    if isinstance(x, np.ndarray):
        return x
    if x.shape[0] * x.shape[1] > _MAX_DENSIFIED_ENTRIES:
        raise ValueError(
            f"A Gaussian mixture needs dense features, and a sparse X of shape {x.shape} has more "
            f"than {_MAX_DENSIFIED_ENTRIES:,} entries. Reduce it first, for example with "
            "sklearn.decomposition.TruncatedSVD."
        )
    return x.toarray()


@partial(jax.jit, static_argnames="covariance")
def _most_likely(
    x: Array, starts: Array, covariance: Covariance, **options: Any
) -> Solution[Mixture]:
    solve = partial(gaussian_mixture, x, covariance=covariance, **options)
    return best_restart(solve, starts, lambda mixture: -mixture.log_likelihood)
