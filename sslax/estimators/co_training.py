"""Co-training around any classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state

from sslax.estimators.inputs import Features
from sslax.estimators.learners import inherit_tags, log_probabilities, new_learner, refitter, surest
from sslax.estimators.parameters import check_count
from sslax.estimators.views import MultiViewClassifier


@dataclass(repr=False, eq=False)
class CoTrainingClassifier(MultiViewClassifier):
    """One classifier per view, each labeling rows for the others (Blum and Mitchell 1998).

    Each round, every view labels the rows of each class that it is surest of, from a small pool
    that is then refilled. Predictions multiply the views' probabilities.

    Args:
        estimator: "logistic", "naive_bayes", or any scikit-learn classifier.
        views: The number of columns in each view. By default, the widths of the matrices if `X`
            is a list of them, or else the two halves of `X`.
        per_class: How many rows of each class a view labels per round, in the order of
            `classes_`. By default in proportion to the labeled rows, with 1 for the rarest.
        consensus: Whether a view's label must also be the combined prediction, which keeps a weak
            view from misleading a strong one. Without it, as in the paper, a label is dropped only
            if another view gives the row a different one in the same round.
        pool_size: How many unlabeled rows the views choose from. By default 75, or five times
            what they label per round if that is more.
        rounds: The most rounds to run. 0 gives the labels-only classifier.
        random_state: Seeds the order in which rows enter the pool.

    Attributes:
        estimators_: Each view's classifier, which predicts indices into `classes_`.
        labeled_round_: The round in which each row was labeled: 0 if given, -1 if never.

    Example:
        Only the first view can place the third row, and only the third row explains the last.

        >>> first = [[1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]]
        >>> second = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1]]
        >>> model = CoTrainingClassifier("naive_bayes").fit([first, second], [0, 1, -1, -1])
        >>> model.transduction_.tolist()
        [0, 1, 1, 1]
    """

    estimator: str | BaseEstimator = "logistic"
    _: KW_ONLY
    views: tuple[int, ...] | None = None
    per_class: tuple[int, ...] | None = None
    consensus: bool = True
    pool_size: int | None = None
    rounds: int = 30
    random_state: int | None = 0

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fits to labeled and unlabeled rows; -1 in `y` marks an unlabeled one."""
        check_count(rounds=self.rounds, minimum=0)
        views, given = self._read_training_views(X, y)
        quotas = self._quotas(given)
        per_round = len(views) * int(quotas.sum())
        pool_size = max(75, 5 * per_round) if self.pool_size is None else self.pool_size
        check_count(pool_size=pool_size)

        # Only the head of the queue can ever reach the pool, so the learners see no other rows.
        queue = check_random_state(self.random_state).permutation(np.flatnonzero(given < 0))
        queue = queue[: pool_size + self.rounds * per_round]
        rows = np.concatenate([np.flatnonzero(given >= 0), queue])
        labels = given[rows]
        self.estimators_ = [new_learner(self.estimator) for _ in views]
        refits = [
            refitter(e, x[rows], labels) for e, x in zip(self.estimators_, views, strict=True)
        ]
        self.labeled_round_ = np.where(given >= 0, 0, -1)
        for round_ in range(1, self.rounds + 2):
            pool = np.flatnonzero(labels < 0)[:pool_size]
            logs = [refit(labels, pool) for refit in refits]
            guesses = np.argmax(logs, axis=2)
            if self.consensus:
                guesses[guesses != np.sum(logs, axis=0).argmax(axis=1)] = -1
            votes = np.stack([surest(*view, quotas) for view in zip(logs, guesses, strict=True)])
            choices = votes.max(axis=0)
            agreed = (choices >= 0) & np.all((votes == choices) | (votes < 0), axis=0)
            if round_ > self.rounds or not agreed.any():
                break
            labels[pool[agreed]] = choices[agreed]
            self.labeled_round_[rows[pool[agreed]]] = round_
        self._set_transduction(self._logits(views), given)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns the normalised product of the views' probabilities."""
        return softmax(self._logits(self._read_query_views(X)), axis=1)

    def _logits(self, views: list[Features]) -> np.ndarray:
        return np.sum(list(map(log_probabilities, self.estimators_, views)), axis=0)

    def _quotas(self, labels: np.ndarray) -> np.ndarray:
        counts = np.bincount(labels[labels >= 0])
        if self.per_class is None:
            return np.rint(counts / counts.min()).astype(int)
        if np.shape(self.per_class) != counts.shape:
            raise ValueError(
                f"per_class is {self.per_class!r}; give one count for each of the classes "
                f"{self.classes_.tolist()}."
            )
        check_count(**{f"per_class[{index}]": count for index, count in enumerate(self.per_class)})
        return np.array(self.per_class)

    def __sklearn_tags__(self) -> Tags:
        return inherit_tags(super().__sklearn_tags__(), self.estimator)
