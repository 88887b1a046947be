"""What every estimator that fits a model, rather than a graph, must do."""

import jax
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sslax.estimators import (
    ClusterThenLabelClassifier,
    CoRegularizedClassifier,
    CoTrainingClassifier,
    GaussianMixtureClassifier,
    LogisticClassifier,
    NaiveBayesClassifier,
    S3VMClassifier,
    SelfTrainingClassifier,
)

DEFAULTS = [
    ClusterThenLabelClassifier(),
    CoRegularizedClassifier(),
    CoTrainingClassifier(),
    GaussianMixtureClassifier(),
    LogisticClassifier(),
    S3VMClassifier(),
    SelfTrainingClassifier(),
]
VARIANTS = [
    ClusterThenLabelClassifier(n_components=2),
    GaussianMixtureClassifier(2, covariance="tied", restarts=2),
    S3VMClassifier(kernel="rbf", rank=10, solver="annealing"),
]
TRUTH = np.arange(60) % 3
X = np.random.default_rng(0).normal(size=(60, 4)) / 3 + 2 * np.eye(3)[TRUTH][:, [0, 1, 1, 2]]
Y = np.where(np.arange(60) < 6, TRUTH, -1)

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=DEFAULTS + VARIANTS, ids=repr)
def model(request):
    return clone(request.param)


@pytest.mark.parametrize("estimator", [*DEFAULTS, NaiveBayesClassifier()], ids=repr)
def test_passes_scikit_learns_checks(estimator):
    expected = {"check_classifiers_classes": "-1 marks an unlabeled row"}
    check_estimator(estimator, expected_failed_checks=expected, on_skip=None)


def test_labels_clusters_by_name_in_a_pipeline(model):
    names = np.array(["ant", "bee", "cat", None])
    pipeline = make_pipeline(StandardScaler(), model).fit(X, names[Y])
    np.testing.assert_array_equal(pipeline.predict(X), names[TRUTH])
    np.testing.assert_array_equal(model.transduction_, names[TRUTH])


def test_ignores_scale_offset_and_storage(model):
    x = np.where(X > 0, X, 0)
    expected = model.fit(x, Y).predict_proba(x)
    for same in (x * 1e-30, x * 1e20 + 1e25, sparse.csr_matrix(x)):
        np.testing.assert_allclose(model.fit(same, Y).predict_proba(same), expected, atol=0.02)


@pytest.mark.parametrize("x", [np.ones((60, 4)), np.c_[X[:, :3].round(), np.ones(60)]])
def test_survives_duplicates_constant_columns_and_far_queries(model, x):
    y = np.r_[Y[:-1], 0]
    probs = model.fit(x, y).predict_proba(np.r_[x, np.full((1, 4), 1e30), [[0, -1e300, 0, 0]]])
    assert np.all((probs >= 0) & (probs <= 1))
    np.testing.assert_allclose(probs.sum(axis=1), 1)
    np.testing.assert_array_equal(model.transduction_[y >= 0], y[y >= 0])


def test_a_new_row_count_compiles_nothing(model, caplog):
    model.fit(X, Y)
    with jax.log_compiles():
        model.fit(X[:45], Y[:45])
    assert "Compiling" not in caplog.text


def test_explains_labels_of_plus_and_minus_one(model):
    with pytest.raises(ValueError, match="recode them"):
        model.fit(X, np.where(TRUTH == 0, 1, -1))


@pytest.mark.parametrize("estimator", [e for e in DEFAULTS if hasattr(e, "max_iter")], ids=repr)
def test_warns_when_out_of_iterations(estimator):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        clone(estimator).set_params(max_iter=1).fit(X, Y)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (S3VMClassifier(C=np.nan), "C is nan"),
        (S3VMClassifier(unlabeled_weight=-1), "at least 0"),
        (S3VMClassifier(kernel="poly"), "one of 'linear', 'rbf'"),
        (S3VMClassifier(class_prior=(0.5, 0.5)), "give 3 positive shares"),
        (CoTrainingClassifier("svm"), "one of 'logistic', 'naive_bayes'"),
        (CoTrainingClassifier("naive_bayes"), "Negative values"),
        (CoTrainingClassifier(per_class=(1, 1)), "one count for each"),
        (CoTrainingClassifier(views=(1, 2)), "sums to 3, but X has 4"),
        (CoRegularizedClassifier(views=(4,)), "two or more"),
        (CoRegularizedClassifier(views=(4, 0)), r"views\[1\] is 0"),
        (SelfTrainingClassifier(StandardScaler()), "how confident"),
        (SelfTrainingClassifier(threshold=90), "threshold is 90"),
        (GaussianMixtureClassifier(restarts=1.5), "whole number"),
        (ClusterThenLabelClassifier(61), "X has 60 rows"),
    ],
)
def test_names_a_bad_parameter(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, Y)
