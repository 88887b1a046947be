"""The semi-supervised support vector machine as a scikit-learn classifier."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Literal, Self

import jax
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.kernel_approximation import Nystroem
from sklearn.utils import gen_batches

from sslax.estimators.inputs import Features, SemiSupervisedClassifier
from sslax.estimators.parameters import check_choice, check_count, check_positive
from sslax.estimators.solving import accept, padded, to_device, unit_scaling
from sslax.solvers.features import Matrix
from sslax.solvers.s3vm import Separator, s3vm_annealing, s3vm_switching
from sslax.solvers.solution import Solution

_SOLVERS = {"switching": s3vm_switching, "annealing": s3vm_annealing}


@dataclass(repr=False, eq=False)
class S3VMClassifier(SemiSupervisedClassifier):
    """A support vector machine whose boundary also keeps clear of the unlabeled rows.

    Several classes are each separated from the rest. Sparse features stay sparse.

    Args:
        C: The weight of the mean labeled loss against ½‖w‖², on features scaled to unit mean
            square norm. It is 1 / 2λ in the notation of Sindhwani and Keerthi (2006).
        unlabeled_weight: The weight of the mean unlabeled loss, relative to the labeled one.
            0 gives an ordinary SVM. Unlabeled rows that are fewer than the labels weigh less.
        solver: "switching" for `s3vm_switching`, "annealing" for `s3vm_annealing`.
        class_prior: The classes' shares of the unlabeled rows, in the order of `classes_`. By
            default, their shares of the labeled rows.
        kernel: "linear", or "rbf" for exp(-gamma · distance²) in a Nyström approximation.
        gamma: The RBF kernel's inverse width, with distance² measured in units of the rows' mean
            square distance from their mean. 1 is scikit-learn's "scale".
        rank: The rank of the RBF approximation, which is exact up to this many rows.
        tol: The relative gradient norm to reach.
        max_iter: When to give up.
        random_state: Seeds the choice of rows that span the RBF approximation.

    Example:
        >>> x = [[-3], [-2], [-1], [1], [2], [9]]
        >>> S3VMClassifier().fit(x, [0, -1, -1, -1, -1, 1]).transduction_.tolist()
        [0, 0, 0, 1, 1, 1]
    """

    C: float = 500.0
    _: KW_ONLY
    unlabeled_weight: float = 1.0
    solver: Literal["switching", "annealing"] = "switching"
    class_prior: tuple[float, ...] | None = None
    kernel: Literal["linear", "rbf"] = "linear"
    gamma: float = 1.0
    rank: int = 512
    tol: float = 1e-3
    max_iter: int = 10_000
    random_state: int | None = 0

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fits to labeled and unlabeled rows; -1 in `y` marks an unlabeled one."""
        check_positive(C=self.C, gamma=self.gamma, tol=self.tol)
        check_positive(unlabeled_weight=self.unlabeled_weight, or_zero=True)
        check_count(rank=self.rank, max_iter=self.max_iter)
        check_choice("solver", self.solver, _SOLVERS)
        check_choice("kernel", self.kernel, ("linear", "rbf"))
        x, labels = self._read_training_set(X, y)
        prior = self._prior(labels)
        self.scaling_ = unit_scaling(x)
        x = self.scaling_(x)
        self.kernel_map_ = None
        if self.kernel == "rbf":
            rank = min(self.rank, len(labels))
            kernel_map = Nystroem(
                gamma=self.gamma, n_components=rank, random_state=self.random_state
            )
            self.kernel_map_ = kernel_map.fit(x.astype(np.float64))
        x = self._lift(x)

        positives = np.arange(len(prior)) if len(prior) > 2 else np.array([1])
        padded_labels, mask = padded(labels)
        signs = np.where(padded_labels == positives[:, None], 1, -1) * (padded_labels >= 0)
        labeled = int(np.sum(labels >= 0))
        solution = _one_against_rest(
            to_device(x),
            signs,
            prior[positives],
            self.solver,
            c=self.C / labeled,
            # Never more than a labeled row: a few rows need not follow the classes' shares.
            c_u=self.C * self.unlabeled_weight / max(len(labels) - labeled, labeled),
            mask=mask if self.unlabeled_weight else padded_labels >= 0,
            tolerance=self.tol,
            max_iterations=self.max_iter,
        )
        self.model_ = accept(self, solution).model
        self._set_transduction(self._scores(x), labels)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Returns each class's score, or the second class's alone if there are two."""
        scores = self._query_scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns the softmax of the scores, which ranks rows but is not calibrated."""
        return softmax(self._query_scores(X), axis=1)

    def _prior(self, labels: np.ndarray) -> np.ndarray:
        counts = np.bincount(labels[labels >= 0])
        if self.class_prior is None:
            return counts / counts.sum()
        prior = np.asarray(self.class_prior, float)
        if prior.shape != counts.shape or not (prior.min() > 0 and abs(prior.sum() - 1) < 0.01):
            raise ValueError(
                f"class_prior is {self.class_prior!r}; give {len(counts)} positive shares that sum "
                f"to 1, one for each of the classes {self.classes_.tolist()}."
            )
        return prior / prior.sum()

    def _lift(self, x: Features) -> Features:
        if self.kernel_map_ is None:
            return x
        # The map inverts a nearly singular kernel matrix, which float32 cannot do.
        tiles = (x[rows].astype(np.float64) for rows in gen_batches(x.shape[0], 4096))
        return np.concatenate([self.kernel_map_.transform(t).astype(np.float32) for t in tiles])

    def _scores(self, lifted: Features) -> np.ndarray:
        scores = (lifted @ self.model_.w.T + self.model_.b).astype(np.float64)
        return scores if scores.shape[1] > 1 else np.hstack([-scores, scores])

    def _query_scores(self, X: Any) -> np.ndarray:
        x = self._read_queries(X)
        return self._scores(self._lift(self.scaling_(x)).astype(np.float64))


@partial(jax.jit, static_argnames="solver")
def _one_against_rest(
    x: Matrix, signs: Array, fractions: Array, solver: str, **options: Any
) -> Solution[Separator]:
    def solve(y: Array, fraction: Array) -> Solution[Separator]:
        return _SOLVERS[solver](x, y, positive_fraction=fraction, **options)

    return jax.vmap(solve)(signs, fractions)
