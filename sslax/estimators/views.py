"""How multi-view estimators read their views."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sslax.estimators.inputs import Features, SemiSupervisedClassifier
from sslax.estimators.parameters import check_count


class MultiViewClassifier(SemiSupervisedClassifier):
    """Takes `X` as a list of matrices, or as one whose adjacent blocks of columns are the views.

    Attributes:
        views_: The number of columns in each view.
    """

    views: tuple[int, ...] | None

    def _read_training_views(self, X: Any, y: ArrayLike) -> tuple[list[Features], np.ndarray]:
        joined, listed = _join(X)
        x, labels = self._read_training_set(joined, y)
        columns = x.shape[1]
        if self.views is None and listed is None and columns < 2:
            raise ValueError("X has 1 feature(s), too few for two views. Use self-training.")
        halves = (columns // 2, columns - columns // 2)
        widths = (listed or halves) if self.views is None else self.views
        if np.ndim(widths) != 1 or len(widths) < 2:
            raise ValueError(
                f"The views' widths are {widths!r}; give two or more, each a number of columns."
            )
        check_count(**{f"views[{index}]": width for index, width in enumerate(widths)})
        if sum(widths) != columns:
            raise ValueError(
                f"views is {widths!r}, which sums to {sum(widths)}, but X has {columns} columns. "
                "Give the number of columns in each view."
            )
        self.views_ = tuple(map(int, widths))
        return self._split(x, listed), labels

    def _read_query_views(self, X: Any) -> list[Features]:
        joined, listed = _join(X)
        return self._split(self._read_queries(joined), listed)

    def _split(self, x: Features, listed: tuple[int, ...] | None) -> list[Features]:
        if listed not in (None, self.views_):
            raise ValueError(
                f"The views in X have {listed} columns, but {self.views_} are expected. Pass "
                "the same views in the same order."
            )
        return [x[:, start:stop] for start, stop in pairwise(np.cumsum([0, *self.views_]))]


def _join(X: Any) -> tuple[Any, tuple[int, ...] | None]:
    """Puts a list of views side by side and returns their widths too. Leaves a matrix as it is."""
    if not (isinstance(X, list | tuple) and X and all(np.ndim(view) == 2 for view in X)):
        return X, None
    heights, widths = zip(*map(np.shape, X), strict=True)
    if len(set(heights)) > 1:
        raise ValueError(f"The views have {heights} rows. Every view must describe the same rows.")
    if any(map(sparse.issparse, X)):
        return sparse.hstack([sparse.csr_array(view) for view in X], format="csr"), widths
    return np.hstack(X), widths
