import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import sslax
from sslax.augment.mixup import draw_weights

KEY = jax.random.key(0)
draw = jax.jit(draw_weights, static_argnums=1)


@pytest.mark.parametrize("alpha", [0.05, 0.25, 0.75, 1.0, 4.0, 100.0])
def test_weights_follow_the_folded_beta(alpha):
    weights = np.array(draw(KEY, 200_000, alpha), float)
    grid = np.linspace(0.5, 0.999, 100)
    expected = 2 * stats.beta.cdf(grid, alpha, alpha) - 1
    np.testing.assert_allclose([(weights <= at).mean() for at in grid], expected, atol=0.004)


@pytest.mark.parametrize(("alpha", "limit"), [(0.0, 1.0), (1e-30, 1.0), (1e30, 0.5)])
def test_extreme_alpha(alpha, limit):
    np.testing.assert_allclose(draw(KEY, 200_000, alpha), limit, atol=1e-6)


@pytest.mark.parametrize("shape", [(8,), (8, 4, 4, 3)])
def test_inputs_and_targets_share_one_weight_per_example(transform, rng, shape):
    x1, x2 = rng.normal(size=(2, *shape))
    y1, y2 = np.eye(2)[[0] * 8], np.eye(2)[[1] * 8]
    x, y = transform(sslax.mixup)(KEY, x1, y1, x2, y2, 0.75)
    weights = np.array(y[:, 0], float)
    assert len(set(weights)) == 8
    assert weights.min() >= 0.5
    np.testing.assert_allclose(y.sum(1), 1, atol=1e-6)
    np.testing.assert_allclose(x, (weights * x1.T + (1 - weights) * x2.T).T, atol=1e-6)


def test_gradient_is_the_weight_in_bf16():
    x, y = jnp.ones((8, 1), jnp.bfloat16), jnp.ones((8, 1))
    grad = jax.grad(lambda x1: sslax.mixup(KEY, x1, y, x, y, 0.75)[0].sum())(x)
    assert grad.dtype == jnp.bfloat16
    np.testing.assert_allclose(grad[:, 0].astype(float), draw(KEY, 8, 0.75), atol=2**-8)


def test_bytes_do_not_wrap_and_class_indices_are_refused():
    bright, y = jnp.full((8, 1), 250, jnp.uint8), jnp.ones((8, 1))
    np.testing.assert_allclose(sslax.mixup(KEY, bright, y, bright, y, 0.75)[0], 250, rtol=1e-6)
    with pytest.raises(ValueError, match="one_hot"):
        sslax.mixup(KEY, bright, jnp.arange(8), bright, jnp.arange(8), 0.75)
