import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

import sslax


def test_noise_is_normal(transform):
    x = np.arange(6000, dtype=np.float32).reshape(60, 100) % 7
    noisy = transform(sslax.gaussian_noise)(jax.random.key(0), x, 0.5)
    assert stats.kstest(np.ravel(noisy - x), stats.norm(0, 0.5).cdf).pvalue > 0.01


def test_dtypes_and_gradient():
    noise = jax.jit(lambda x: sslax.gaussian_noise(jax.random.key(0), x))
    assert jax.eval_shape(noise, jnp.ones(3, jnp.bfloat16)).dtype == jnp.bfloat16
    assert jax.eval_shape(noise, jnp.ones(3, jnp.uint8)).dtype == jnp.float32
    np.testing.assert_array_equal(jax.grad(lambda x: noise(x).sum())(jnp.ones(3)), 1)
