import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sslax.graph.build import knn_graph, radius_graph
from sslax.graph.harmonic import harmonic

X = np.random.default_rng(0).normal(size=(120, 3))
DISTANCES = cdist(X, X) + np.diag([np.inf] * 120)
REACH = np.sort(DISTANCES)[:, 9:10]
NEAR = DISTANCES <= REACH


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("weights", ["self_tuned", "gaussian", "binary"])
def test_weights_follow_their_formulas(weights, traced):
    tuned = NEAR * np.exp(-4 * (DISTANCES / REACH) ** 2)
    expected = {
        "self_tuned": (tuned + tuned.T) / 2,
        "gaussian": (NEAR | NEAR.T) * np.exp(-(DISTANCES**2) / (2 * 0.7**2)),
        "binary": NEAR | NEAR.T,
    }[weights]

    def build(x):
        return knn_graph(x, 10, weights=weights, sigma=0.7 if weights == "gaussian" else None)

    graph = jax.jit(build)(X) if traced else build(X)
    np.testing.assert_allclose(graph.to_scipy().toarray(), expected, atol=1e-5)


def test_radius_graph():
    graph = radius_graph(X, 1.0, weights="binary")
    np.testing.assert_array_equal(graph.to_scipy().toarray(), DISTANCES <= 1)


def test_gradients_reach_the_features_even_with_duplicates():
    x, labels = np.r_[X[:20], X[:1]].astype("f4"), np.r_[0, 1, [-1] * 19]

    @jax.jit
    @jax.value_and_grad
    def loss(x):
        return jnp.square(harmonic(knn_graph(x, 20), labels, 2).value).sum()

    step = 1e-2 * np.eye(21, 3, -3, dtype="f4")
    gradient = loss(x)[1]
    assert np.isfinite(gradient).all()
    difference = (loss(x + step)[0] - loss(x - step)[0]) / 2
    assert np.vdot(gradient, step) == pytest.approx(float(difference), rel=0.02)


@pytest.mark.parametrize("x", [np.zeros((30, 2)), np.ones((1, 2))], ids=["copies", "one row"])
@pytest.mark.parametrize("weights", ["self_tuned", "gaussian"])
def test_degenerate_features_give_finite_weights_and_no_loops(x, weights):
    matrix = knn_graph(x, weights=weights).to_scipy()
    assert np.isfinite(matrix.data).all()
    assert not matrix.diagonal().any()
    assert (matrix.sum(1) > 0).all() == (len(x) > 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: knn_graph(X, 0), "positive integer"),
        (lambda: knn_graph(X * np.nan), "NaN"),
        (lambda: knn_graph(X[:, 0]), r"shape \(rows, features\)"),
        (lambda: knn_graph(X, metric="l1"), "metric must be"),
        (lambda: knn_graph(X, weights="rbf"), "weights must be"),
        (lambda: knn_graph(X, sigma=1.0), "only to weights='gaussian'"),
        (lambda: radius_graph(np.tile(X, (5, 1)), 100.0), "smaller radius"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_constant_features_inside_jit():
    weights = jax.jit(lambda: knn_graph(X).weights)()
    np.testing.assert_array_equal(weights, knn_graph(X).weights)
