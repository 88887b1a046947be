"""Supervised linear classifiers: baselines, and the learners inside co- and self-training."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.utils import Tags

from sslax.estimators.inputs import Features, SemiSupervisedClassifier
from sslax.estimators.parameters import check_count, check_positive
from sslax.estimators.solving import accept, padded, to_device, unit_scaling
from sslax.solvers.features import Linear, Matrix
from sslax.solvers.logistic import logistic_regression
from sslax.solvers.naive_bayes import naive_bayes

Refit = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Fits to new labels for the same rows, then returns log-probabilities for the rows asked for."""

# Sums of counts up to this stay finite in float32.
_LARGEST_COUNT = 1e20

_logistic_regression = jax.jit(logistic_regression, static_argnames="num_classes")
_naive_bayes = jax.jit(naive_bayes, static_argnames=("num_classes", "balanced"))


class LinearClassifier(SemiSupervisedClassifier, ABC):
    """A classifier with linear logits that learns from the labeled rows alone."""

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fits to the labeled rows; -1 in `y` marks a row to leave out."""
        x, labels = self._read_training_set(X, y)
        self._begin(x)
        x, known = self._prepare(x), labels >= 0
        self.model_ = self._solve(to_device(x[known]), padded(labels[known])[0])
        self._set_transduction(self.model_(x), labels)
        return self

    def refitter(self, X: Any, y: ArrayLike) -> Refit:
        """Returns a function that fits this classifier to `X` with any labeling of its rows.

        The features reach the device once and the solver compiles once, however the labeled set
        grows. `y` fixes the classes; the function takes their indices, or -1.
        """
        x, _ = self._read_training_set(X, y)
        self._begin(x)
        x = self._prepare(x)
        on_device = to_device(x)

        def refit(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
            self.model_ = self._solve(on_device, padded(labels)[0])
            logits = self.model_(x)
            self._set_transduction(logits, labels)
            return _normalize(logits[rows])

        return refit

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Returns each class's log-probability."""
        x = self._read_queries(X)
        return _normalize(self.model_(self._prepare(x).astype(np.float64)))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns each class's probability."""
        return np.exp(self.predict_log_proba(X))

    @abstractmethod
    def _begin(self, x: Features) -> None:
        """Checks the parameters and learns whatever `_prepare` needs."""

    @abstractmethod
    def _prepare(self, x: Features) -> Features:
        """Returns the float32 features that the model takes."""

    @abstractmethod
    def _solve(self, x: Matrix, labels: np.ndarray) -> Linear:
        """Returns the fitted model, on the host."""


def _normalize(logits: ArrayLike) -> np.ndarray:
    return log_softmax(np.asarray(logits, np.float64), axis=1)


@dataclass(repr=False, eq=False)
class LogisticClassifier(LinearClassifier):
    """Softmax regression on the labeled rows.

    Args:
        C: The weight of each row's loss against ½‖w‖², on features scaled to unit mean square
            norm.
        tol: The relative gradient norm to reach. Past 1,000 labeled rows it grows in proportion,
            because more rows give more gradient for the same error in the weights.
        max_iter: When to give up.

    Example:
        >>> LogisticClassifier().fit([[0], [1], [4]], ["low", None, "high"]).transduction_.tolist()
        ['low', 'low', 'high']
    """

    C: float = 10.0
    _: KW_ONLY
    tol: float = 1e-3
    max_iter: int = 2_000

    def _begin(self, x: Features) -> None:
        check_positive(C=self.C, tol=self.tol)
        check_count(max_iter=self.max_iter)
        self.scaling_ = unit_scaling(x)
        weights: Any = np.zeros((x.shape[1], len(self.classes_)), np.float32)
        self.model_ = Linear(weights, weights[0])

    def _prepare(self, x: Features) -> Features:
        return self.scaling_(x)

    def _solve(self, x: Matrix, labels: np.ndarray) -> Linear:
        solution = _logistic_regression(
            x,
            labels,
            len(self.classes_),
            float(self.C),
            init=self.model_,
            tolerance=self.tol * max(1.0, int(np.sum(labels >= 0)) / 1000),
            max_iterations=self.max_iter,
        )
        return accept(self, solution)


@dataclass(repr=False, eq=False)
class NaiveBayesClassifier(LinearClassifier):
    """Multinomial naive Bayes on the labeled rows, for counts such as those of words.

    Args:
        alpha: The count added to every feature in every class.
        binary: Whether to count a feature at most once per row. Repeats of a word are far from
            independent, and counting them all makes the model confidently wrong.
        balanced: Whether to smooth small and large classes equally; see `naive_bayes`. Without
            it, co- and self-training tend to starve the smaller class.

    Example:
        >>> NaiveBayesClassifier().fit([[3, 0], [0, 1]], [0, 1]).predict([[0, 2]]).tolist()
        [1]
    """

    alpha: float = 1.0
    _: KW_ONLY
    binary: bool = True
    balanced: bool = True

    def _begin(self, x: Features) -> None:
        check_positive(alpha=self.alpha)

    def _prepare(self, x: Features) -> Features:
        if x.min() < 0:
            raise ValueError(
                "Negative values in data passed to NaiveBayesClassifier, which models counts. "
                "Use logistic regression for other features."
            )
        if not self.binary and x.max() > _LARGEST_COUNT:
            raise ValueError(
                f"A count is {x.max():.3g}, above the limit of {_LARGEST_COUNT:.0g}. Scale the "
                "features down, or set binary=True."
            )
        return (x > 0 if self.binary else x).astype(np.float32)

    def _solve(self, x: Matrix, labels: np.ndarray) -> Linear:
        classes, alpha = len(self.classes_), float(self.alpha)
        return jax.device_get(_naive_bayes(x, labels, classes, alpha, balanced=self.balanced))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True
        return tags
