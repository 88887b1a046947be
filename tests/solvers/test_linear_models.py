import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.experimental.sparse import BCOO
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

from sslax.solvers.logistic import co_regularize, logistic_regression
from sslax.solvers.naive_bayes import naive_bayes

LABELS = np.array([0, 1, 2, 0, 0, 1] * 2 + [-1] * 8)
logistic = jax.jit(logistic_regression, static_argnames="num_classes")


@given(seed=st.integers(0, 1000), c=st.floats(0.01, 30))
def test_logistic_regression_matches_scikit_learn(seed, c):
    x = np.random.default_rng(seed).normal(1, size=(20, 4)).astype(np.float32)
    expected = LogisticRegression(tol=1e-10, max_iter=1000)
    expected.fit(x[:12].astype(float), LABELS[:12], sample_weight=np.full(12, c))
    solution = jax.device_get(logistic(x, LABELS, 3, c, tolerance=1e-4))
    assert solution.converged
    actual = softmax(solution.value(x), axis=1)
    np.testing.assert_allclose(actual, expected.predict_proba(x), atol=3e-3)


def test_a_heavy_loss_converges_despite_rounding(rng):
    x = rng.normal(size=(20, 4)).astype(np.float32) / 10
    labels = np.arange(20) % 3
    assert logistic(x, labels, 3, 1e7, tolerance=1e-4).converged


def test_logistic_regression_resumes_from_a_solution(rng):
    x = rng.normal(1, size=(20, 4)).astype(np.float32)
    first = logistic(x, LABELS, 3, 1.0, tolerance=1e-4)
    assert first.iterations > 0
    assert logistic(x, LABELS, 3, 1.0, init=first.value).iterations == 0


def test_co_regularization_matches_a_general_optimiser(rng):
    a, b = rng.normal(1, size=(2, 20, 2)).astype(np.float32)

    def logits(params):
        return [x @ p[:2] + p[2] for x, p in zip((a, b), params.reshape(2, 3, 3), strict=True)]

    def objective(params):
        first, second = logits(params)
        fit = sum(
            log_softmax(view, axis=1)[range(12), LABELS[:12]].sum() for view in logits(params)
        )
        ridge = np.sum(params.reshape(2, 3, 3)[:, :2] ** 2) / 2
        return ridge - 2 * fit + 0.5 * np.sum((first - second)[12:] ** 2)

    expected = logits(minimize(objective, np.zeros(18)).x)
    solve = jax.jit(co_regularize, static_argnames="num_classes")
    models = jax.device_get(solve([a, BCOO.fromdense(b)], LABELS, 3, 2.0, 0.5).value)
    np.testing.assert_allclose([models[0](a), models[1](b)], expected, atol=5e-3)


@pytest.mark.parametrize("balanced", [False, True])
def test_naive_bayes_matches_scikit_learn(rng, balanced):
    x = rng.poisson(1, size=(20, 4)).astype(np.float32)
    totals = np.bincount(LABELS[:12], x[:12].sum(axis=1))
    scales = totals.mean() / totals if balanced else np.ones(3)
    expected = MultinomialNB(alpha=0.5).fit(x[:12] * scales[LABELS[:12], None], LABELS[:12])
    fit = jax.jit(lambda x: naive_bayes(x, LABELS, 3, 0.5, balanced=balanced))
    actual = softmax(jax.device_get(fit(BCOO.fromdense(x)))(x), axis=1)
    np.testing.assert_allclose(actual, expected.predict_proba(x), atol=1e-5)


@pytest.mark.parametrize("scale", [1.0, 30.0])
def test_many_rows_are_preconditioned_to_the_same_optimum(rng, monkeypatch, scale):
    x = rng.normal(size=(4096, 6)) * np.geomspace(1, 0.03, 6) * scale
    y = (x / x.std(0) + rng.normal(size=x.shape))[:, 3:].argmax(1)
    fast = logistic_regression(np.float32(x), y, 3, 1.0)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(x, y)
    assert fast.converged
    np.testing.assert_allclose(jax.nn.softmax(fast.value(x)), peer.predict_proba(x), atol=5e-3)
    monkeypatch.setattr("sslax.solvers.logistic._LEAST_ROWS", 10_000)
    assert fast.iterations < logistic_regression(np.float32(x), y, 3, 1.0).iterations / 2
