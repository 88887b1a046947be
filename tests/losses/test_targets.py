import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import sslax

sharpen = jax.jit(sslax.sharpen)


def reference(probs, temperature):
    powers = np.asarray(probs, np.float64) ** (1 / temperature)
    return powers / powers.sum(-1, keepdims=True)


def test_sharpen_matches_numpy(transform, rng):
    probs = rng.dirichlet(np.ones(5), (2, 3))
    found = transform(sslax.sharpen)(probs, 0.4)
    np.testing.assert_allclose(found, reference(probs, 0.4), atol=1e-6)


def test_sharpen_gradient_matches_differences():
    probs, step = np.array([0.5, 0.3, 0.2]), 1e-6 * np.eye(3)
    by_probs, by_temperature = jax.jit(jax.jacrev(sslax.sharpen, (0, 1)))(probs, 0.5)
    expected = (reference(probs + step, 0.5) - reference(probs - step, 0.5)).T / 2e-6
    np.testing.assert_allclose(by_probs, expected, atol=1e-5)
    expected = (reference(probs, 0.5 + 1e-6) - reference(probs, 0.5 - 1e-6)) / 2e-6
    np.testing.assert_allclose(by_temperature, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize(
    ("probs", "temperature", "expected"),
    [
        ([0, 1, 0], 0.5, [0, 1, 0]),
        ([0, 1, 0], 100.0, [0, 1, 0]),
        ([0.3, 0.36, 0.34], 1e-30, [0, 1, 0]),
        ([0.3, 0.36, 0.34], 0.0, [0, 1, 0]),
        ([0.5, 0.5, 0], 1e-3, [0.5, 0.5, 0]),
        ([0.75, 0.25, 0], 0.5, [0.9, 0.1, 0]),
    ],
)
def test_sharpen_at_the_edges(probs, temperature, expected, dtype):
    probs = jnp.array(probs, dtype)
    found, pull_back = jax.vjp(sharpen, probs, temperature)
    assert found.dtype == dtype
    np.testing.assert_allclose(found.astype(float), expected, atol=jnp.finfo(dtype).eps)
    assert all(jnp.isfinite(grad).all() for grad in pull_back(probs))


@given(st.lists(st.floats(0.01, 1), min_size=4, max_size=4), st.floats(0.05, 1))
def test_sharpening_lowers_entropy(weights, temperature):
    probs = np.array(weights) / sum(weights)
    sharp = np.array(sharpen(probs, temperature))
    assert sharp.sum() == pytest.approx(1)
    assert stats.entropy(sharp) <= stats.entropy(probs) + 1e-6


@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1), ("bfloat16", 1), ("float32", 1e30)])
def test_guess_matches_numpy(transform, rng, dtype, scale):
    logits = jnp.array(scale * rng.normal(size=(3, 4, 5)), dtype)
    expected = reference(special.softmax(np.array(logits, float), -1).mean(0), 0.5)
    np.testing.assert_allclose(transform(sslax.guess_labels)(logits), expected, atol=1e-6)


def test_guess_passes_no_gradient(rng):
    grad = jax.grad(lambda logits: sslax.guess_labels(logits)[0, 0])(rng.normal(size=(2, 1, 3)))
    np.testing.assert_array_equal(grad, 0)
