"""Clustering first, and labels only to name the clusters."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import euclidean_distances
from sklearn.utils import check_random_state

from sslax.estimators.inputs import Features, SemiSupervisedClassifier
from sslax.estimators.parameters import check_count
from sslax.estimators.solving import accept, padded, to_device, unit_scaling
from sslax.solvers.features import Matrix
from sslax.solvers.kmeans import Clusters, kmeans
from sslax.solvers.pca import pca
from sslax.solvers.restarts import best_restart
from sslax.solvers.solution import Solution

_SEEDING_ROWS_PER_CLUSTER = 256

_pca = jax.jit(pca, static_argnames="num_components")


@dataclass(repr=False, eq=False)
class ClusterThenLabelClassifier(SemiSupervisedClassifier):
    """Clusters all rows by k-means and gives each cluster the majority of its labels.

    The labeled row nearest to a cluster's center breaks a tie, and names a cluster that holds no
    label.

    Args:
        n_clusters: By default one for each labeled row, up to 10 per class.
        n_components: If given, clusters this many principal components instead of the features.
        restarts: How many starts to run at once. The tightest clustering is kept.
        max_iter: When to give up.
        random_state: Seeds the starts.

    Attributes:
        clusters_: The cluster of each row given to `fit`.
        cluster_probabilities_: Each cluster's smoothed shares of the classes.

    Example:
        >>> x = [[0], [1], [2], [10], [11], [12]]
        >>> ClusterThenLabelClassifier().fit(x, [0, -1, -1, -1, -1, 1]).transduction_.tolist()
        [0, 0, 0, 1, 1, 1]
    """

    n_clusters: int | None = None
    _: KW_ONLY
    n_components: int | None = None
    restarts: int = 4
    max_iter: int = 300
    random_state: int | None = 0

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fits to labeled and unlabeled rows; -1 in `y` marks an unlabeled one."""
        check_count(restarts=self.restarts, max_iter=self.max_iter)
        x, labels = self._read_training_set(X, y)
        known, classes = labels >= 0, len(self.classes_)
        count = self.n_clusters
        if count is None:
            count = min(int(known.sum()), 10 * classes)
        check_count(n_clusters=count)
        if count > len(labels):
            raise ValueError(f"n_clusters is {count}, but X has {len(labels)} rows. Use fewer.")
        _, mask = padded(labels)
        self.scaling_ = unit_scaling(x)
        x = self.scaling_(x)
        self.pca_ = None
        if self.n_components is not None:
            check_count(n_components=self.n_components)
            self.pca_ = accept(self, _pca(to_device(x), self.n_components, mask=mask))
            x = self.pca_(x)

        random = check_random_state(self.random_state)
        sample = x[random.permutation(len(labels))[: count * _SEEDING_ROWS_PER_CLUSTER]]
        starts = [
            kmeans_plusplus(sample, count, random_state=random)[0] for _ in range(self.restarts)
        ]
        solution = _tightest(
            to_device(x), np.stack(starts), mask=mask, max_iterations=self.max_iter
        )
        self.centers_ = accept(self, solution).centers
        self.clusters_ = self._assign(x)

        # Less than one vote of each kind, so that neither outweighs a label.
        votes = np.full((count, classes), 0.5 / classes)
        nearest = labels[known][euclidean_distances(self.centers_, x[known]).argmin(1)]
        votes[np.arange(count), nearest] += 0.5
        np.add.at(votes, (self.clusters_[known], labels[known]), 1)
        self.cluster_probabilities_ = votes / votes.sum(axis=1, keepdims=True)
        self._set_transduction(self.cluster_probabilities_[self.clusters_], labels)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns the class shares of each row's nearest cluster."""
        x = self._read_queries(X)
        x = self.scaling_(x)
        return self.cluster_probabilities_[self._assign(x if self.pca_ is None else self.pca_(x))]

    def _assign(self, x: Features) -> np.ndarray:
        return np.argmin(np.sum(self.centers_**2, axis=1) - 2 * (x @ self.centers_.T), axis=1)


@jax.jit
def _tightest(x: Matrix, starts: Array, **options: Any) -> Solution[Clusters]:
    return best_restart(partial(kmeans, x, **options), starts, lambda clusters: clusters.inertia)
