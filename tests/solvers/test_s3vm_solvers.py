from itertools import combinations

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.experimental.sparse import BCOO
from scipy.optimize import minimize

from sslax.losses.s3vm import s3vm_objective
from sslax.solvers.s3vm import s3vm_annealing, s3vm_switching

switching, annealing = jax.jit(s3vm_switching), jax.jit(s3vm_annealing)
Y = np.array([1, -1] + [0] * 8)
C, C_U = 5.0, 2.0


def rows(seed, gap=2.0):
    """Two noisy clusters, with one label and four unlabeled rows in each."""
    x = np.random.default_rng(seed).normal(size=(10, 2))
    x[:, 0] += gap * np.tile([1, -1], 5)
    return x.astype(np.float32)


def svm_minimum(x, labels):
    costs, x = np.where(Y != 0, C, C_U), np.c_[x, np.ones(len(x))].astype(float)

    def objective(params):
        violations, w = np.maximum(0, 1 - labels * (x @ params)), params * [1, 1, 0]
        return w @ w / 2 + costs @ violations**2, w - 2 * (costs * violations * labels) @ x

    return minimize(objective, np.zeros(3), jac=True, method="L-BFGS-B", tol=1e-12)


def exhaustive_search(x):
    labelings = [
        np.r_[1, -1, np.where(np.isin(range(8), positives), 1, -1)]
        for positives in combinations(range(8), 4)
    ]
    return min(labelings, key=lambda labels: svm_minimum(x, labels).fun)


@pytest.mark.parametrize("seed", range(4))
def test_both_solvers_find_the_labeling_of_exhaustive_search(seed):
    x = rows(seed)
    best = exhaustive_search(x)
    exact, smooth = switching(x, Y, C, C_U), annealing(x, Y, C, C_U)
    assert exact.converged
    assert smooth.converged
    np.testing.assert_array_equal(exact.value.labels, best)
    np.testing.assert_array_equal(smooth.value.labels, best)
    reached = s3vm_objective(*exact.value.model, x[:2], Y[:2], x[2:], C, C_U, squared=True)
    np.testing.assert_allclose(reached, svm_minimum(x, best).fun, rtol=1e-3)


def test_switching_improves_on_the_labeling_that_the_labels_alone_give():
    gains = []
    for seed in range(20):
        x = rows(seed, gap=0.5)
        start, end = (np.asarray(switching(x, Y, C, c_u).value.labels) for c_u in (0.0, C_U))
        gains.append(svm_minimum(x, start).fun - svm_minimum(x, end).fun)
    # On average only: a swap that pays at an early stage need not pay at the last.
    assert np.mean(gains) > 0.5


@given(seed=st.integers(0, 1000), positives=st.integers(0, 8))
def test_switching_ends_at_a_balanced_local_minimum(seed, positives):
    x = rows(seed, gap=0.5)
    model, labels = jax.device_get(switching(x, Y, C, C_U, positive_fraction=positives / 8).value)
    assert np.sum(labels[2:] == 1) == positives
    np.testing.assert_array_equal(labels[:2], Y[:2])
    assert np.all(np.diff(labels[2:][np.argsort(model(x[2:]))]) >= 0)
    np.testing.assert_allclose(np.r_[model.w, model.b], svm_minimum(x, labels).x, atol=5e-3)


def test_switching_keeps_the_balance_among_identical_rows():
    labels = switching(np.ones((10, 2), np.float32), Y, C, C_U, positive_fraction=0.25).value.labels
    assert np.sum(labels[2:] == 1) == 2


def test_annealing_ends_at_a_stationary_point_with_the_given_mean_score():
    x = rows(0)
    w, b = annealing(x, Y, C, C_U, positive_fraction=0.75).value.model
    np.testing.assert_allclose(np.mean(x[2:] @ w + b), 0.5, atol=1e-5)
    x = x - x[2:].mean(axis=0)
    options = {"unlabeled_loss": "smooth", "squared": True}
    gradient = jax.grad(s3vm_objective)(w, 0.5, x[:2], Y[:2], x[2:], C, C_U, **options)
    np.testing.assert_allclose(gradient, 0, atol=3e-3)


@pytest.mark.parametrize("solve", [switching, annealing])
def test_sparse_padded_rows_over_a_grid_of_c_match_single_solves(solve):
    x, grid = rows(1), np.array([0.1, 5.0], np.float32)
    sparse = BCOO.fromdense(np.r_[x, np.full((2, 2), 9, np.float32)])
    y, mask = np.r_[Y, 0, 1], np.arange(12) < 10
    models = jax.vmap(lambda c: solve(sparse, y, c, C_U, mask=mask))(grid).value.model
    for c, w, b in zip(grid.tolist(), *models, strict=True):
        expected = solve(x, Y, c, C_U).value.model
        np.testing.assert_allclose(np.r_[w, b], np.r_[expected.w, expected.b], atol=5e-3)


def test_reports_running_out_of_iterations():
    solution = switching(rows(0), Y, C, C_U, max_iterations=2)
    assert not solution.converged
    assert solution.iterations == 2
    assert solution.residual > 1e-3
