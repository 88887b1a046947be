"""Gaussian mixtures and cluster-then-label."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

from sslax.estimators import ClusterThenLabelClassifier, GaussianMixtureClassifier


def test_labels_alone_give_gaussian_naive_bayes_at_any_column_scale(rng):
    truth = (np.arange(90) % 3 == 0).astype(int)
    x = (rng.normal(size=(90, 2)) + truth[:, None]) * [1e-4, 1e4]
    model = GaussianMixtureClassifier(covariance="diagonal", floor=1e-6, unlabeled_weight=0)
    model.fit(x, np.r_[truth[:30], [-1] * 60])
    expected = GaussianNB(var_smoothing=0).fit(x[:30], truth[:30]).predict_proba(x)
    np.testing.assert_allclose(model.predict_proba(x), expected, atol=1e-4)


def test_unlabeled_rows_reveal_the_classes_shapes(rng):
    truth = np.arange(200) % 2
    x = np.c_[2 * truth + rng.normal(size=200) / 5, rng.normal(size=200)]
    x[:2, 1] = -0.7, 0.7
    y = np.r_[0, 1, [-1] * 198]
    assert GaussianMixtureClassifier(unlabeled_weight=0).fit(x, y).score(x, truth) < 0.95
    assert GaussianMixtureClassifier().fit(x, y).score(x, truth) == 1


def test_two_components_a_class_solve_xor(rng):
    corners = np.arange(200) % 4
    x = np.array([[0, 0], [0, 1], [1, 1], [1, 0]])[corners] + rng.normal(size=(200, 2)) / 10
    y = np.where(np.arange(200) < 4, corners % 2, -1)
    model = GaussianMixtureClassifier(2, covariance="diagonal", restarts=3)
    assert model.fit(x, y).score(x, corners % 2) == 1


@pytest.mark.parametrize(
    ("covariance", "columns", "message"),
    [("full", 5000, "at most 4096"), ("diagonal", 10**6, "TruncatedSVD")],
)
def test_refuses_features_too_wide_to_model(covariance, columns, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixtureClassifier(covariance=covariance).fit(
            sparse.eye_array(1000, columns), np.arange(1000) % 2
        )


def test_clusters_take_their_majority_or_else_the_nearest_label():
    x = np.array([0, 0.1, 0.2, 0.1, 10, 10.1, 14, 14.1, 30, 30.1, 30.3, 30.2])[:, None]
    y = np.array([0, 1, 0, -1, 2, -1, -1, -1, 0, -1, 1, 1])
    model = ClusterThenLabelClassifier(4).fit(x, y)
    assert model.transduction_.tolist() == [0, 1, 0, 0, 2, 2, 2, 2, 0, 1, 1, 1]
    assert model.predict([[0.1], [15], [40]]).tolist() == [0, 2, 1]
