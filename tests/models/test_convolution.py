import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sslax.models import convolution
from sslax.models.convolution import conv
from sslax.training import cost


@pytest.mark.parametrize(
    ("side", "stride", "batch"), [(3, 1, 2), (3, 1, 9), (3, 1, 11), (3, 2, 2), (1, 2, 2), (1, 1, 2)]
)
def test_value_and_gradients_match_xla(rng, monkeypatch, side, stride, batch):
    monkeypatch.setattr(convolution, "_CACHED_POSITIONS", 4 * 5 * 6)
    x = jnp.array(rng.normal(size=(batch, 5, 6, 3)))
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
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-4), found, expected)


def test_a_gradient_taken_in_chunks_is_counted_in_full():
    x, kernel = jnp.zeros((16, 32, 32, 3)), jnp.zeros((3, 3, 3, 4))
    gradient = jax.grad(lambda *args: convolution.convolve(*args, (1, 1)).sum(), (0, 1))
    traced = jax.make_jaxpr(gradient)(x, kernel)
    assert "scan" in str(traced)
    assert cost.flops(traced.jaxpr) == 3 * 2 * 16 * 32 * 32 * kernel.size
