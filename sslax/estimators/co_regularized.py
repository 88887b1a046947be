"""Co-training as one convex problem."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from sslax.estimators.inputs import Features
from sslax.estimators.parameters import check_count, check_positive
from sslax.estimators.solving import accept, padded, to_device, unit_scaling
from sslax.estimators.views import MultiViewClassifier
from sslax.solvers.logistic import co_regularize

_co_regularize = jax.jit(co_regularize, static_argnames="num_classes")


@dataclass(repr=False, eq=False)
class CoRegularizedClassifier(MultiViewClassifier):
    """A softmax regression per view, all made to agree on the unlabeled rows.

    Predictions average the views' logits.

    Args:
        C: The weight of a view's mean labeled loss against ½‖w‖², on features scaled to unit mean
            square norm.
        agreement: The weight of the mean disagreement, relative to the labeled loss. 0 fits the
            views apart.
        views: The number of columns in each view. By default, the widths of the matrices if `X`
            is a list of them, or else the two halves of `X`.
        tol: The relative gradient norm to reach.
        max_iter: When to give up.

    Attributes:
        models_: Each view's `Linear` model, of the features that its entry in `scalings_` gives.

    Example:
        >>> x = [[0, 0], [1, 2], [8, 9], [9, 9]]
        >>> CoRegularizedClassifier().fit(x, [0, -1, -1, 1]).transduction_.tolist()
        [0, 0, 1, 1]
    """

    C: float = 500.0
    _: KW_ONLY
    agreement: float = 0.1
    views: tuple[int, ...] | None = None
    tol: float = 1e-3
    max_iter: int = 2_000

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fits to labeled and unlabeled rows; -1 in `y` marks an unlabeled one."""
        check_positive(C=self.C, tol=self.tol)
        check_positive(agreement=self.agreement, or_zero=True)
        check_count(max_iter=self.max_iter)
        views, labels = self._read_training_views(X, y)
        self.scalings_ = [unit_scaling(x) for x in views]
        views = self._scale(views)
        padded_labels, mask = padded(labels)
        labeled = int(np.sum(labels >= 0))
        # A view has this many partners to disagree with.
        partners = len(views) - 1
        solution = _co_regularize(
            [to_device(x) for x in views],
            padded_labels,
            len(self.classes_),
            c=self.C / labeled,
            c_u=self.C * self.agreement / partners / max(len(labels) - labeled, 1),
            mask=mask,
            tolerance=self.tol,
            max_iterations=self.max_iter,
        )
        self.models_ = accept(self, solution)
        self._set_transduction(self._logits(views), labels)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns the softmax of the views' mean logits."""
        views = self._scale(self._read_query_views(X))
        return softmax(self._logits([x.astype(np.float64) for x in views]), axis=1)

    def _scale(self, views: list[Features]) -> list[Features]:
        return [scaling(x) for scaling, x in zip(self.scalings_, views, strict=True)]

    def _logits(self, scaled: list[Features]) -> np.ndarray:
        logits = [model(x) for model, x in zip(self.models_, scaled, strict=True)]
        return np.sum(logits, axis=0) / len(logits)
