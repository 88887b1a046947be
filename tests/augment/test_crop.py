import jax
import jax.numpy as jnp
import numpy as np
import pytest

import sslax
from sslax.augment.crop import shift_and_flip


def crops(image, pad):
    """Every crop of the reflect-padded image, by (down, right, flipped)."""
    height, width, _ = image.shape
    padded = np.pad(image, [(pad, pad), (pad, pad), (0, 0)], mode="reflect")
    return {
        (i - pad, j - pad, flip): padded[i : i + height, j : j + width][:, :: -1 if flip else 1]
        for i in range(2 * pad + 1)
        for j in range(2 * pad + 1)
        for flip in (False, True)
    }


@pytest.mark.parametrize(("shape", "pad"), [((5, 7, 3), 2), ((3, 1, 1), 5)])
def test_core_matches_numpy_padding(rng, shape, pad):
    image = rng.integers(0, 256, shape, np.uint8)
    expected = crops(image, pad)
    moves = np.array(list(expected))
    found = jax.jit(shift_and_flip)(np.stack([image] * len(moves)), moves[:, :2], moves[:, 2] == 1)
    np.testing.assert_array_equal(found, list(expected.values()), strict=True)


@pytest.mark.parametrize("flip", [True, False])
def test_draws_every_crop_evenly(transform, flip):
    image = np.arange(20, dtype=np.float32).reshape(4, 5, 1)
    found = transform(lambda key, x: sslax.flip_crop(key, x, 1, flip))(
        jax.random.key(0), np.stack([image] * 1800)
    )
    allowed = [crop for move, crop in crops(image, 1).items() if flip or not move[2]]
    counts = [(found == crop).all((1, 2, 3)).sum() for crop in allowed]
    assert sum(counts) == 1800
    np.testing.assert_allclose(counts, 1800 / len(allowed), rtol=0.35)


def test_gradient_counts_each_pixels_uses_in_bf16():
    key, pixels = jax.random.key(1), np.arange(32).reshape(2, 4, 4, 1)
    uses = np.bincount(np.ravel(sslax.flip_crop(key, jnp.array(pixels), 2)), minlength=32)
    grad = jax.grad(lambda x: sslax.flip_crop(key, x, 2).sum())(jnp.array(pixels, jnp.bfloat16))
    assert grad.dtype == jnp.bfloat16
    np.testing.assert_array_equal(grad.astype(float).ravel(), uses)
