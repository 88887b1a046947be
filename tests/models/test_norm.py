import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from sslax.models.norm import NormAct, warmed


def test_groups_equal_separate_passes_of_flax_batch_norm(rng):
    x, direction = rng.normal(1, 2, (2, 12, 3, 3, 4)).astype(np.float32)
    params = {"scale": rng.normal(size=4), "bias": rng.normal(size=4)}

    def ours(params, x):
        stats = {"mean": jnp.zeros(4), "variance": jnp.ones(4)}
        y, new = NormAct(True, 3, 0.9).apply(
            {"params": params, "batch_stats": stats}, x, mutable=True
        )
        return jnp.sin(y).sum(), (y, *new["batch_stats"].values())

    def plain(params, x):
        layer = nn.BatchNorm(False, momentum=0.9, epsilon=1e-3)
        variables = {"params": params, "batch_stats": {"mean": jnp.zeros(4), "var": jnp.ones(4)}}
        ys, news = zip(
            *(layer.apply(variables, x[g::3], mutable=True) for g in range(3)), strict=True
        )
        y = nn.leaky_relu(jnp.stack(ys, 1).reshape(x.shape), 0.1)
        return jnp.sin(y).sum(), (y, *news[0]["batch_stats"].values())

    def everything(function):
        grad = jax.grad(function, (0, 1), has_aux=True)
        second = jax.jvp(lambda x: grad(params, x)[0][1], (x,), (direction,))[1]
        return jax.tree.leaves((grad(params, x), second))

    found, expected = (jax.jit(everything, static_argnums=0)(f) for f in (ours, plain))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=5e-5)


def test_decay_warms_up_to_its_limit():
    np.testing.assert_allclose(warmed(0.999, jnp.array([0, 90, 10**6])), [0.1, 0.91, 0.999])
