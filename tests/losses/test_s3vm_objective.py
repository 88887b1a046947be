from functools import partial

import jax
import numpy as np
import pytest
from jax.experimental.sparse import BCOO

from sslax.losses.s3vm import s3vm_objective


@pytest.fixture
def problem(rng):
    w, x_l, x_u = (rng.normal(size=shape).astype(np.float32) for shape in (3, (4, 3), (6, 3)))
    return w, np.float32(0.2), x_l, np.array([1, -1, -1, 1]), x_u, 2.0, 0.5


def reference(w, b, x_l, y_l, x_u, c, c_u, unlabeled_loss="hat", squared=False):
    power, total = 1 + squared, np.sum(np.square(w, dtype=float)) / 2
    for row, label in zip(x_l, y_l, strict=True):
        total += c * max(0, 1 - label * (row @ w + b)) ** power
    for score in x_u @ w + b:
        hat = min(max(0, 1 - label * score) for label in (-1, 1)) ** power
        total += c_u * (hat if unlabeled_loss == "hat" else np.exp(-3 * score**2))
    return total


@pytest.mark.parametrize("options", [{}, {"squared": True}, {"unlabeled_loss": "smooth"}])
def test_matches_a_loop_over_rows(transform, problem, options):
    actual = transform(partial(s3vm_objective, **options))(*problem)
    np.testing.assert_allclose(actual, reference(*problem, **options), rtol=1e-5)


@pytest.mark.parametrize("loss", ["hat", "smooth"])
def test_gradient_matches_finite_differences(problem, loss):
    w, *rest = problem
    expected = [
        (reference(w + step, *rest, loss) - reference(w - step, *rest, loss)) / 2e-6
        for step in 1e-6 * np.eye(3)
    ]
    actual = jax.jit(jax.grad(partial(s3vm_objective, unlabeled_loss=loss)))(*problem)
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_takes_sparse_rows(problem):
    w, b, x_l, y_l, x_u, c, c_u = problem
    actual = jax.jit(s3vm_objective)(w, b, BCOO.fromdense(x_l), y_l, BCOO.fromdense(x_u), c, c_u)
    np.testing.assert_allclose(actual, reference(*problem), rtol=1e-5)


def test_refuses_an_unknown_loss(problem):
    with pytest.raises(ValueError, match="'ramp'; use 'hat' or 'smooth'"):
        s3vm_objective(*problem, unlabeled_loss="ramp")
