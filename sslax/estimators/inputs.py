"""How every estimator reads features and labels."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Int
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from sslax.graph.features import Features, Scaling, as_features, bucket, pad_rows

__all__ = [
    "Features",
    "Scaling",
    "SemiSupervisedClassifier",
    "bucket",
    "encode_labels",
    "pad_rows",
    "read_labels",
]


def read_labels(y: ArrayLike) -> tuple[np.ndarray, Bool[np.ndarray, " rows"]]:
    """Returns the labels that are given, and which rows have one.

    -1, NaN, None and "" each mark an unlabeled row. So do "-1", "-1.0" and "nan", which are
    what NumPy makes of those numbers in an array of names.
    """
    labels = column_or_1d(y, warn=True)
    if labels.dtype.kind in "biuf":
        known = (labels != -1) & ~np.isnan(labels)
        return labels[known], known
    marks = ["-1", "-1.0", "nan", "", "<NA>"]
    known = ~np.isin(labels.astype(str), marks) & [label is not None for label in labels]
    given = labels[known]
    if given.dtype == object and not all(isinstance(label, str) for label in given):
        given = np.array(given.tolist())
    return given, known


def encode_labels(y: ArrayLike) -> tuple[np.ndarray, Int[np.ndarray, " rows"]]:
    """Returns the sorted classes, and each row's index among them or -1.

    Example:
        >>> classes, labels = encode_labels(["dog", None, "cat", ""])
        >>> classes.tolist(), labels.tolist()
        (['cat', 'dog'], [1, -1, 0, -1])
    """
    given, known = read_labels(y)
    if not known.any():
        raise ValueError(
            f"None of the {len(known)} rows has a label. Label at least one row of each class."
        )
    if given.dtype.kind == "f" and np.isinf(given).any():
        raise ValueError("y holds an infinite label. Mark unlabeled rows with -1.")
    classes, indices = np.unique(given, return_inverse=True)
    # Repeated, or scikit-learn takes one label per class for a sign of regression.
    check_classification_targets(np.repeat(classes, 3))
    if len(classes) == 1:
        raise ValueError(
            f"The labeled rows hold only one class, {classes.tolist()[0]!r}; at least two are "
            "needed. -1 marks an unlabeled row, so if your classes are -1 and +1, recode them "
            "as 0 and 1."
        )
    labels = np.full(len(known), -1, np.int32)
    labels[known] = indices
    return classes, labels


class SemiSupervisedClassifier(ClassifierMixin, BaseEstimator):
    """The part that all estimators share. A subclass writes `fit` and `predict_proba`.

    Attributes:
        classes_: The sorted classes.
        transduction_: A class for every row given to `fit`. Given labels are kept.
    """

    def _read_training_set(self, X: Any, y: ArrayLike) -> tuple[Features, Int[np.ndarray, " rows"]]:
        """Sets `classes_`; returns checked features, still in their own dtype, and labels.

        Pass the features through a `Scaling` to get float32.
        """
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Give one label per row, with -1 for an unlabeled row."
            )
        x = self._check_features(X, reset=True)
        classes, labels = encode_labels(y)
        if len(labels) != x.shape[0]:
            raise ValueError(
                f"X has {x.shape[0]} rows but y has {len(labels)} labels. Give one label per "
                "row, with -1 for an unlabeled row."
            )
        self.classes_ = classes
        return x, labels

    def _read_queries(self, X: Any) -> Features:
        """Returns checked features with the columns seen in `fit`."""
        check_is_fitted(self, "transduction_")
        return self._check_features(X, reset=False)

    def _check_features(self, X: Any, *, reset: bool) -> Features:
        accept_sparse = self.__sklearn_tags__().input_tags.sparse and "csr"
        return as_features(
            validate_data(
                self, X, reset=reset, accept_sparse=accept_sparse, ensure_all_finite=False
            )
        )

    def _set_transduction(self, scores: ArrayLike, labels: Int[np.ndarray, " rows"]) -> None:
        """Gives each unlabeled row the class with the highest of its (rows, classes) scores."""
        guesses = np.asarray(scores).argmax(1)
        self.transduction_ = self.classes_[np.where(labels >= 0, labels, guesses)]

    def predict(self, X: Any) -> np.ndarray:
        """Returns each row's most probable class."""
        guesses = self.predict_proba(X).argmax(1)
        return self.classes_[guesses]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Returns the accuracy on the rows that have a label."""
        given, known = read_labels(y)
        if not known.any():
            raise ValueError("No row has a label to score against. Pass some labeled rows.")
        predicted = self.predict(X)
        if len(predicted) != len(known):
            raise ValueError(f"X has {len(predicted)} rows but y has {len(known)} labels.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(accuracy_score(given, predicted[known], sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
