import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_circles
from sklearn.svm import LinearSVC

from sslax.estimators import S3VMClassifier


@pytest.fixture
def bands(rng):
    """Two long parallel clusters, with labels that suggest a slanted boundary."""
    truth = np.arange(200) % 2
    x = np.c_[2 * truth - 1 + rng.normal(size=200) / 10, rng.uniform(-2, 2, 200)]
    x[:2, 1] = -0.7, 0.7
    return x, np.where(np.arange(200) < 2, truth, -1), truth


@pytest.mark.parametrize("solver", ["switching", "annealing"])
def test_unlabeled_rows_move_the_boundary_into_the_gap(bands, solver):
    x, y, truth = bands
    assert S3VMClassifier(solver=solver, unlabeled_weight=0).fit(x, y).score(x, truth) < 0.9
    assert S3VMClassifier(solver=solver).fit(x, y).score(x, truth) == 1


def test_without_unlabeled_weight_it_is_an_svm(bands, rng):
    x, _, truth = bands
    x = x + rng.normal(size=x.shape)
    y = np.where(np.arange(200) < 50, truth, -1)
    scaled = (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0).sum())
    svm = LinearSVC(C=20 / 50, intercept_scaling=100, tol=1e-10).fit(scaled[:50], y[:50])
    actual = S3VMClassifier(20, unlabeled_weight=0).fit(x, y).decision_function(x)
    np.testing.assert_allclose(actual, svm.decision_function(scaled), atol=5e-3)


def test_class_prior_sets_the_balance(bands):
    x, y, _ = bands
    x = x[:, [1, 1]]
    guesses = S3VMClassifier(class_prior=(0.35, 0.65)).fit(x, y).transduction_
    assert guesses.mean() == pytest.approx(0.65, abs=0.03)


def test_low_rank_rbf_separates_rings():
    x, truth = make_circles(200, noise=0.05, factor=0.4, random_state=0)
    y = np.full(200, -1)
    for label in (0, 1):
        y[np.flatnonzero(truth == label)[:4]] = label
    assert S3VMClassifier().fit(x, y).score(x, truth) < 0.75
    assert S3VMClassifier(kernel="rbf", gamma=2, rank=40).fit(x, y).score(x, truth) == 1


def test_never_densifies_sparse_rows():
    # Dense, these rows would take 80 GB.
    rows, columns = 20_000, 1_000_000
    truth = np.arange(rows) % 2
    x = sparse.csr_array((np.ones(rows), (np.arange(rows), truth * 999_999)), (rows, columns))
    model = S3VMClassifier().fit(x, np.where(np.arange(rows) < 2, truth, -1))
    np.testing.assert_array_equal(model.transduction_, truth)
