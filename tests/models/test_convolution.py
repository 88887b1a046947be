import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sslax.models.convolution import conv


@pytest.mark.parametrize(("side", "stride"), [(3, 1), (3, 2), (1, 2), (1, 1)])
def test_value_and_gradients_match_xla(rng, side, stride):
    x = jnp.array(rng.normal(size=(2, 5, 6, 3)))
    params = {
        "params": {"kernel": jnp.array(rng.normal(size=(side, side, 3, 4))), "bias": jnp.ones(4)}
    }

    def everything(layer):
        return jax.jit(jax.value_and_grad(lambda *args: jnp.sin(layer.apply(*args)).sum(), (0, 1)))(
            params, x
        )

    found, expected = (
        everything(conv(4, side, stride)),
        everything(nn.Conv(4, (side, side), stride)),
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=5e-5), found, expected)
