import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sslax.models.config import ConvNetConfig, MLPConfig, WideResNetConfig
from sslax.models.wide_resnet import WideResNet
from sslax.training import cost
from sslax.training.config import load_config


def shapes(config, shape, classes, dtype=jnp.float32):
    network, x = config.build(shape, classes, dtype), jnp.zeros((1, *shape))
    return network, x, jax.eval_shape(network.init, jax.random.key(0), x)


def size(variables):
    return sum(leaf.size for leaf in jax.tree.leaves(variables["params"]))


def test_wrn_28_2_has_the_published_size():
    network, x, variables = shapes(WideResNetConfig(), (32, 32, 3), 10)
    assert size(variables) == 1_469_642
    flops = cost.flops(jax.make_jaxpr(network.apply)(variables, x).jaxpr)
    assert round(flops / 2e6) == 214


def test_the_cifar100_network_has_the_published_size():
    _, _, variables = shapes(load_config("mixmatch_cifar100").model, (32, 32, 3), 100)
    assert round(size(variables) / 1e6) == 26


@pytest.mark.parametrize(
    "config",
    [MLPConfig(), ConvNetConfig(), WideResNetConfig(10, 1.0), WideResNetConfig(12, 0.5, 4)],
)
def test_bf16_keeps_parameters_and_logits_in_float32(config):
    network, x, variables = shapes(config, (9, 7, 2), 5, jnp.bfloat16)
    logits = jax.eval_shape(network.apply, variables, x)
    assert (logits.shape, logits.dtype) == ((1, 5), jnp.float32)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(variables["params"])} == {"float32"}


def test_wide_resnet_matches_the_recipe_in_numpy(rng):
    network, x = WideResNet(3, (8, 12), blocks=2), rng.normal(size=(2, 6, 6, 3))
    variables = jax.tree.map(
        lambda leaf: (
            rng.normal(0, 0.3, leaf.shape) if leaf.ndim > 1 else rng.uniform(0.5, 1, leaf.shape)
        ),
        jax.eval_shape(network.init, jax.random.key(0), x),
    )
    params, stats = variables["params"], variables["batch_stats"]
    convs = (params[f"Conv_{i}"] for i in range(99))
    norms = (params[f"NormAct_{i}"] | stats[f"NormAct_{i}"] for i in range(99))

    def conv(x, stride=1):
        layer = next(convs)
        side = len(layer["kernel"])
        pad = (0, 0) if side == 1 else (1, 1) if stride == 1 else (0, 1)  # TensorFlow's "same"
        padded = np.pad(x, [(0, 0), pad, pad, (0, 0)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side), (1, 2))
        windows = windows[:, ::stride, ::stride]
        return np.einsum("nhwcij,ijco->nhwo", windows, layer["kernel"]) + layer["bias"]

    def act(x):
        n = next(norms)
        z = (x - n["mean"]) / np.sqrt(n["variance"] + 1e-3) * n["scale"] + n["bias"]
        return np.maximum(z, 0.1 * z)

    h = act(conv(x))
    h = conv(act(conv(h))) + conv(h)
    h = conv(act(conv(act(h)))) + h
    h = conv(act(conv(act(h), 2))) + conv(h, 2)
    h = conv(act(conv(act(h)))) + h
    expected = act(h).mean((1, 2)) @ params["Dense_0"]["kernel"] + params["Dense_0"]["bias"]
    np.testing.assert_allclose(jax.jit(network.apply)(variables, x), expected, rtol=1e-4)
