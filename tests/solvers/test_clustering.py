from functools import partial
from operator import attrgetter

import jax
import numpy as np
import pytest
from jax.experimental.sparse import BCOO
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from sslax.solvers.kmeans import kmeans
from sslax.solvers.pca import pca
from sslax.solvers.restarts import best_restart


@pytest.fixture(params=[np.asarray, BCOO.fromdense], ids=["dense", "sparse"])
def data(request, rng):
    """Rows, and the same rows followed by masked padding."""
    x = (rng.normal(size=(50, 30)) * 0.9 ** np.arange(30) + 1).astype(np.float32)
    return x, request.param(np.r_[x, 50 * x[:5]]), np.arange(55) < 50


def test_kmeans_matches_scikit_learn(data):
    x, padded, mask = data
    expected = KMeans(3, init=x[:3], tol=0).fit(x)
    solution = jax.jit(kmeans)(padded, x[:3], mask=mask)
    assert solution.converged
    np.testing.assert_array_equal(solution.value.assignments[:50], expected.labels_)
    np.testing.assert_allclose(solution.value.centers, expected.cluster_centers_, atol=1e-5)
    np.testing.assert_allclose(solution.value.inertia, expected.inertia_, rtol=1e-4)


def test_pca_matches_scikit_learn(data):
    x, padded, mask = data
    expected = PCA(3).fit(x.astype(float))
    solution = jax.device_get(jax.jit(pca, static_argnums=1)(padded, 3, mask=mask, tolerance=1e-5))
    assert solution.converged
    np.testing.assert_allclose(solution.value.variances, expected.explained_variance_, rtol=1e-4)
    np.testing.assert_allclose(abs(solution.value(x)), abs(expected.transform(x)), atol=1e-3)


def test_pca_refuses_more_components_than_features():
    with pytest.raises(ValueError, match="use 1 to 2"):
        pca(np.ones((5, 2), np.float32), 3)


def test_restarts_keep_the_best_solution():
    x = np.array([[0, 0], [0, 1], [10, 0], [10, 1]], np.float32)
    stuck, good = x[[0, 1]], x[[0, 2]]
    starts = np.stack([stuck, np.nan * good, good, stuck])
    best = jax.jit(lambda starts: best_restart(partial(kmeans, x), starts, attrgetter("inertia")))(
        starts
    )
    np.testing.assert_allclose(best.value.centers, [[0, 0.5], [10, 0.5]])
