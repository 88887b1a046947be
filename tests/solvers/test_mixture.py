import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from sslax.solvers import mixture
from sslax.solvers.mixture import gaussian_mixture, mixture_log_joint

fit = jax.jit(gaussian_mixture, static_argnames="covariance")
CLASSES = np.array([0, 0, 1])


def sample(seed, rows=60):
    rng = np.random.default_rng(seed)
    centers = np.array([[0, 0], [3, 0], [0, 3]])
    x = rng.normal(size=(rows, 2)) @ [[1, 0.5], [0, 1]] + centers[np.arange(rows) % 3]
    return x.astype(np.float32), centers.astype(np.float32)


@pytest.mark.parametrize("covariance", ["full", "tied", "diagonal"])
def test_unlabeled_fit_over_several_tiles_matches_scikit_learn(covariance, monkeypatch):
    monkeypatch.setattr(mixture, "_TILE_ENTRIES", 1)
    x, means = sample(0, rows=601)
    narrow = {"full": np.tile(np.eye(2), (3, 1, 1)), "tied": np.eye(2), "diagonal": np.ones((3, 2))}
    expected = GaussianMixture(
        3,
        covariance_type=covariance[:4],
        reg_covar=1e-3,
        init_params="random_from_data",
        weights_init=np.full(3, 1 / 3),
        means_init=means,
        precisions_init=narrow[covariance] / (1e-4 * x.var(axis=0).mean() + 1e-3),
    ).fit(x.astype(float))
    solution = fit(x, means, covariance=covariance, floor=1e-3)
    actual = solution.value
    assert solution.converged
    assert solution.iterations == expected.n_iter_
    np.testing.assert_allclose(actual.log_likelihood, expected.lower_bound_, atol=1e-4)
    np.testing.assert_allclose(actual.means, expected.means_, atol=1e-3)
    np.testing.assert_allclose(np.squeeze(actual.covariances), expected.covariances_, atol=1e-3)
    log_joint = jax.jit(mixture_log_joint)(actual, x)
    np.testing.assert_allclose(softmax(log_joint, axis=1), expected.predict_proba(x), atol=1e-3)


def labeled_fit(x, means, labels, weight, iterations):
    options = {"unlabeled_weight": weight, "tolerance": -1.0, "max_iterations": iterations}
    solution = fit(x, means, labels, component_classes=CLASSES, floor=1e-3, **options)
    return jax.device_get(solution.value)


@given(seed=st.integers(0, 1000), given=st.integers(12, 60), weight=st.floats(0, 2))
def test_a_step_with_labels_matches_the_formulas(seed, given, weight):
    x, means = sample(seed)
    labels = np.where(np.arange(60) < given, np.tile(CLASSES, 20), -1)
    before, after = (labeled_fit(x, means, labels, weight, steps) for steps in (2, 3))
    joint = [w * multivariate_normal.pdf(x, m, c) for w, m, c in zip(*before[:3], strict=True)]
    joint = joint * ((labels == CLASSES[:, None]) | (labels < 0))
    weights = np.where(labels < 0, weight, 1)
    shares = weights * joint / np.maximum(joint.sum(axis=0), 1e-300)
    np.testing.assert_allclose(after.weights, shares.sum(axis=1) / shares.sum(), atol=1e-4)
    for share, mean, covariance in zip(shares, after.means, after.covariances, strict=True):
        np.testing.assert_allclose(mean, np.average(x, axis=0, weights=share), atol=1e-3)
        expected = np.cov(x.T, aweights=share, bias=True) + 1e-3 * np.eye(2)
        np.testing.assert_allclose(covariance, expected, atol=1e-3)


def test_tight_clusters_far_apart_keep_their_variances(rng):
    labels = np.tile([0, 1, 2], 20)
    x = (0.01 * rng.normal(size=(60, 2)) + 100 * labels[:, None]).astype(np.float32)
    actual = fit(x, x[:3], labels, floor=0.0).value.covariances
    expected = [np.cov(x[labels == k].T, bias=True) for k in range(3)]
    np.testing.assert_allclose(actual, expected, atol=1e-7)


def test_identical_rows_and_an_empty_component_stay_finite():
    x, means = np.ones((60, 2), np.float32), sample(0)[1]
    solution = fit(x, means, covariance="full", floor=1e-3)
    assert solution.converged
    assert all(np.isfinite(leaf).all() for leaf in solution.value)
    np.testing.assert_allclose(solution.value.covariances[0], 1e-3 * np.eye(2), atol=1e-6)


def test_refuses_an_unknown_covariance():
    with pytest.raises(ValueError, match="covariance is 'diag'"):
        gaussian_mixture(*sample(0), covariance="diag")
