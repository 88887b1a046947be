"""Self-training around any classifier."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from sslax.estimators.inputs import SemiSupervisedClassifier
from sslax.estimators.learners import inherit_tags, log_probabilities, new_learner, refitter, surest
from sslax.estimators.parameters import check_count


@dataclass(repr=False, eq=False)
class SelfTrainingClassifier(SemiSupervisedClassifier):
    """Refits a classifier on its own confident predictions (Yarowsky 1995).

    Args:
        estimator: "logistic", "naive_bayes", or any scikit-learn classifier.
        threshold: The probability above which a prediction becomes a label, for good.
        balanced: Whether to add labels only in the proportions of the given ones, surest first.
            Otherwise the class that gains labels first can go on to take every row.
        rounds: The most times to add labels. 0 gives the labels-only classifier.

    Attributes:
        estimator_: The final classifier, which predicts indices into `classes_`.
        labeled_round_: The round in which each row was labeled: 0 if given, -1 if never.

    Example:
        >>> model = SelfTrainingClassifier().fit([[0], [1], [5], [9], [10]], [0, -1, -1, -1, 1])
        >>> model.labeled_round_.tolist()
        [0, 1, -1, 1, 0]
    """

    estimator: str | BaseEstimator = "logistic"
    _: KW_ONLY
    threshold: float = 0.75
    balanced: bool = True
    rounds: int = 10

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fits to labeled and unlabeled rows; -1 in `y` marks an unlabeled one."""
        check_count(rounds=self.rounds, minimum=0)
        if not (isinstance(self.threshold, Real) and 0 <= self.threshold < 1):
            raise ValueError(f"threshold is {self.threshold!r}; use a probability in [0, 1).")
        x, given = self._read_training_set(X, y)
        self.estimator_: Any = new_learner(self.estimator)
        refit = refitter(self.estimator_, x, given)
        labels, sizes = given.copy(), np.bincount(given[given >= 0])
        self.labeled_round_ = np.where(given >= 0, 0, -1)
        for round_ in range(1, self.rounds + 2):
            waiting = np.flatnonzero(labels < 0)
            logs = refit(labels, waiting)
            guesses = np.where(np.exp(logs.max(axis=1)) > self.threshold, logs.argmax(axis=1), -1)
            if self.balanced:
                supply = np.bincount(guesses[guesses >= 0], minlength=len(sizes))
                guesses = surest(logs, guesses, np.rint(np.min(supply / sizes) * sizes).astype(int))
            if round_ > self.rounds or np.all(guesses < 0):
                break
            labels[waiting] = guesses
            self.labeled_round_[waiting[guesses >= 0]] = round_
        self._set_transduction(log_probabilities(self.estimator_, x), given)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns the final classifier's probabilities."""
        x = self._read_queries(X)
        return softmax(log_probabilities(self.estimator_, x), axis=1)

    def __sklearn_tags__(self) -> Tags:
        return inherit_tags(super().__sklearn_tags__(), self.estimator)
