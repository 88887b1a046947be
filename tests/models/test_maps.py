import functools

import flax.linen as nn
import jax
import numpy as np
import pytest

from sslax.models.activation_maps import class_activation_map, feature_maps
from sslax.models.convolution import fold_pixels, unfold_pixels
from sslax.models.edges import follow_edges
from sslax.models.text import TextEncoder
from sslax.models.unet import UNet


class Pooled(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(3)(nn.relu(nn.Conv(4, (1, 1))(x)).mean((1, 2)))


def test_after_global_pooling_the_map_is_zhous(rng):
    x = rng.normal(size=(2, 5, 6, 2)).astype(np.float32)
    variables = Pooled().init(jax.random.key(0), x)
    conv, dense = (np.asarray(layer["kernel"]) for layer in variables["params"].values())
    maps = np.maximum(x @ conv[0, 0], 0) @ (dense - dense.mean(1, keepdims=True))
    predicted = maps[1].mean((0, 1)).argmax()
    expected = np.maximum([maps[0, ..., 2], maps[1, ..., predicted]], 0)
    found = class_activation_map(lambda x: Pooled().apply(variables, x), x, np.array([2, -1]))
    np.testing.assert_allclose(found, expected / expected.max((1, 2), keepdims=True), atol=1e-5)


@pytest.mark.parametrize("padding", ["SAME", 1])
def test_a_strided_networks_map_is_centred_on_the_evidence(padding):
    blur = nn.initializers.constant(np.outer([1, 2, 1], [1, 2, 1])[..., None, None])
    layers = [nn.Conv(1, (3, 3), 2, padding, kernel_init=blur) for _ in range(3)]
    network = nn.Sequential([*layers, lambda x: x.sum((1, 2)) * np.array([[1.0, 0.0]])])
    x = np.zeros((1, 64, 64, 1), np.float32)
    x[0, 20:31, 30:41] = 1
    variables = network.init(jax.random.key(0), x)
    (found,) = np.array(class_activation_map(lambda x: network.apply(variables, x), x))
    centre = (np.indices(found.shape) * found).sum((1, 2)) / found.sum()
    np.testing.assert_allclose(centre, [25, 35], atol=0.8)


@pytest.mark.parametrize("lift", [nn.remat, nn.jit])
def test_a_lifted_network_gives_the_same_map(rng, lift):
    x = rng.normal(size=(2, 5, 6, 2)).astype(np.float32)
    variables = Pooled().init(jax.random.key(0), x)
    plain, lifted = (
        class_activation_map(functools.partial(kind().apply, variables), x)
        for kind in (Pooled, lift(Pooled))
    )
    np.testing.assert_allclose(lifted, plain, atol=1e-5)


def test_the_heads_of_attention_are_not_taken_for_a_feature_map():
    attention = nn.MultiHeadDotProductAttention(2)
    network = nn.Sequential([nn.Conv(8, (2, 2), 2), lambda x: x.reshape(1, 16, 8), attention])
    maps = feature_maps(network.init, jax.random.key(0), np.zeros((1, 8, 8, 1)))
    assert {each.features.shape for each in maps} == {(1, 4, 4, 8)}


def test_values_spread_within_a_region_and_stop_at_its_edge():
    image, values = np.zeros((1, 4, 8, 3), np.float32), np.zeros((1, 4, 8), np.float32)
    image[:, :, 4:], values[0, 1, 1] = 1, 16
    spread = follow_edges(values, image, 12)
    assert spread[..., :4].min() > 0.7
    assert spread[..., 4:].max() < 1e-5
    np.testing.assert_allclose(follow_edges(values * 0 + 1, image, 3), 1, rtol=1e-5)


@pytest.mark.parametrize("smooth", [False, True])
def test_a_unet_keeps_any_size(smooth):
    network, x = UNet(2, (4, 4), 1, 2, smooth, True), np.zeros((3, 9, 14, 1), np.float32)
    output, _ = jax.eval_shape(network.init_with_output, jax.random.key(0), (x, x[:, 0, :, 0]))
    assert output.shape == (3, 9, 14, 2)


def test_folding_pixels_is_undone(rng):
    x = rng.random((2, 4, 6, 3))
    np.testing.assert_array_equal(fold_pixels(x, 2)[0, 1, 2], x[0, 2:4, 4:6].ravel())
    np.testing.assert_array_equal(unfold_pixels(fold_pixels(x, 2), 2), x)


def test_a_captions_code_ignores_padding_and_not_order():
    tokens = np.array([[1, 2, 3, 0, 0], [3, 2, 1, 0, 0]])
    codes, variables = TextEncoder(4, 3).init_with_output(jax.random.key(0), tokens)
    np.testing.assert_allclose(TextEncoder(4, 3).apply(variables, tokens[:, :3]), codes, atol=1e-6)
    assert np.abs(codes[0] - codes[1]).max() > 0.01
