import jax
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sslax.estimators.graph import (
    HarmonicClassifier,
    LabelSpreadingClassifier,
    MinCutClassifier,
    PoissonClassifier,
    SpectralClassifier,
)
from sslax.graph.graph import Graph

X, Y = make_moons(200, noise=0.07, random_state=0)
LABELS = np.where(np.arange(200) < 12, Y, -1)


@pytest.fixture(
    params=[
        HarmonicClassifier,
        PoissonClassifier,
        LabelSpreadingClassifier,
        MinCutClassifier,
        SpectralClassifier,
    ]
)
def model(request):
    return request.param()


def fit(model, x, labels, **kwargs):
    """Fits, checks what must always hold, and returns the probabilities."""
    probs = model.fit(x, labels, **kwargs).label_distributions_
    assert probs.min() >= 0
    np.testing.assert_allclose(probs.sum(1), 1)
    assert (model.transduction_ == labels)[labels >= 0].all()
    assert getattr(model, "converged_", True)
    return probs


def test_scikit_learn_checks(model):
    expected = {"check_classifiers_classes": "-1 marks an unlabeled row"}
    check_estimator(model, expected_failed_checks=expected, on_skip=None)


def test_learns_digits_from_few_labels(model):
    x, y = load_digits(return_X_y=True)
    labels = np.where(np.arange(1500) % 29 == 0, y[:1500], -1)
    fit(model, x[:1500], labels)
    assert (model.transduction_ == y[:1500]).mean() > 0.88
    assert model.score(x[1500:], y[1500:]) > 0.8


def test_works_in_a_pipeline_and_repeats_its_transduction(model):
    pipeline = make_pipeline(StandardScaler(), model).fit(X, LABELS)
    np.testing.assert_array_equal(pipeline.predict(X), model.transduction_)
    assert pipeline.score(*make_moons(100, noise=0.07, random_state=1)) > 0.95


def test_scale_offset_storage_and_names_are_immaterial(model):
    expected, at_queries = fit(model, X, LABELS), model.predict_proba(X + 0.05)
    for change in (
        lambda x: x * 1e-100,
        lambda x: x * 1e100,
        lambda x: x + 1e9,
        lambda x: np.c_[x, np.full(200, 1e30)],
        sparse.csr_matrix,
    ):
        np.testing.assert_allclose(fit(model, change(X), LABELS), expected, atol=1e-3)
        np.testing.assert_allclose(model.predict_proba(change(X + 0.05)), at_queries, atol=1e-3)
    model.fit(X, np.array(["a", "b", None])[LABELS])
    np.testing.assert_array_equal(model.label_distributions_, expected)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_copies_of_rows_change_nothing(model, storage):
    expected = fit(model, storage(X), LABELS)
    probs = fit(model, storage(np.tile(X, (15, 1))), np.r_[np.full(2800, -1), LABELS])
    np.testing.assert_allclose(probs, np.tile(expected, (15, 1)), atol=1e-3)


def test_tiny_and_contradictory_inputs(model):
    assert fit(model, [[0], [1], [9], [10]], np.array([0, -1, -1, 1]))[1:3].argmax(1).tolist() == [
        0,
        1,
    ]
    assert fit(model, np.ones((5, 2)), np.array([0, 1, 1, -1, -1]))[4].argmax() == 1


def test_unreachable_rows_are_flagged_and_follow_the_features(model, rng):
    x = rng.normal(size=(120, 2)) + np.repeat([[0, 0], [100, 0], [150, 0]], 40, 0)
    labels = np.full(120, -1)
    labels[[0, 1, 40]] = [0, 0, 1]
    assert fit(model, x, labels).argmax(1).tolist() == [0] * 40 + [1] * 80
    assert model.unreachable_.tolist() == [False] * 80 + [True] * 40
    assert model.predict([[-1e5, 0], [1e5, 0]]).tolist() == [0, 1]
    np.testing.assert_allclose(model.predict_proba([[1e300, -1e300]]).sum(), 1)


def test_a_given_graph_in_any_form_without_features(model):
    edges, labels = [[0, 1], [2, 3], [4, 5]], np.array([0, -1, -1, 1, -1, -1, 1])
    graph = Graph.from_edges(edges, 7)
    for given in (edges, graph, graph.to_scipy()):
        probs = fit(model, None, labels, graph=given)
        np.testing.assert_allclose(probs[:, 1], [0, 0, 1, 1, 2 / 3, 2 / 3, 1], atol=1e-5)
    with pytest.raises(ValueError, match="without features"):
        model.predict([[0.0]])


def test_an_edge_too_light_to_solve_across_reaches_nothing():
    graph = Graph.from_edges([[0, 1], [1, 2], [2, 3], [1, 4]], 5, [1, 1e-10, 1, 1e-10])
    model = HarmonicClassifier().fit(None, [0, 1, -1, -1, -1], graph)
    assert model.unreachable_.tolist() == [False, False, True, True, False]
    assert model.transduction_[4] == 1


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "binary"},
        {"weights": "gaussian"},
        {"weights": "entropy"},
        {"radius": 0.25},
        {"mu": 1.0},
    ],
    ids=str,
)
def test_options(options):
    probs = fit(HarmonicClassifier(**options), X, LABELS)
    assert (probs.argmax(1) == Y).mean() > 0.97


def test_a_failure_to_converge_is_reported():
    with pytest.warns(ConvergenceWarning, match="after 2 iterations.*Raise max_iter"):
        assert not HarmonicClassifier(max_iter=2).fit(X, LABELS).converged_


def test_a_new_row_count_compiles_nothing(caplog):
    HarmonicClassifier().fit(X, LABELS).predict(X)
    with jax.log_compiles():
        HarmonicClassifier().fit(X[:150], LABELS[:150]).predict(X[:7])
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x)(0)
        assert "Compiling" in caplog.text
