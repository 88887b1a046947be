import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

import sslax
from sslax.augment import operations as ops
from sslax.augment import rand_augment as module
from sslax.augment.cutout import cover

HEIGHT, WIDTH = 32, 28


def affine(image, *matrix):
    return image.transform(image.size, Image.Transform.AFFINE, matrix, fillcolor="gray")


def enhance(kind):
    return lambda image, factor: kind(image).enhance(factor)


def moved(matrices):
    return lambda images, magnitudes: ops.transform(images, matrices(magnitudes), 128)


FACTORS = [0.05, 0.5, 0.95, 1.72]
# Ours, Pillow's, the magnitudes, the largest difference, and the share of values beyond that.
OPERATIONS = {
    "autocontrast": (
        lambda x, _: ops.autocontrast(x),
        lambda x, _: ImageOps.autocontrast(x),
        FACTORS,
        1,
        0,
    ),
    "equalize": (lambda x, _: ops.equalize(x), lambda x, _: ImageOps.equalize(x), FACTORS, 0, 0),
    "posterize": (ops.posterize, ImageOps.posterize, [1, 4, 7, 8], 0, 0),
    "solarize": (ops.solarize, ImageOps.solarize, [0, 77.5, 128, 256], 0, 0),
    "brightness": (ops.brightness, enhance(ImageEnhance.Brightness), FACTORS, 1, 0),
    "color": (ops.color, enhance(ImageEnhance.Color), FACTORS, 1, 0),
    "contrast": (ops.contrast, enhance(ImageEnhance.Contrast), FACTORS, 1, 0),
    "sharpness": (ops.sharpness, enhance(ImageEnhance.Sharpness), FACTORS, 1, 0),
    "rotate": (
        moved(lambda m: ops.rotation(m, HEIGHT, WIDTH)),
        lambda x, m: x.rotate(m, fillcolor="gray"),
        [-29, -3, 9, 27],
        0,
        0.005,
    ),
    "shear_x": (
        moved(lambda m: ops.shearing(m, 0)),
        lambda x, m: affine(x, 1, m, 0, 0, 1, 0),
        [-0.3, -0.03, 0.09, 0.27],
        0,
        0.005,
    ),
    "shear_y": (
        moved(lambda m: ops.shearing(m, 1)),
        lambda x, m: affine(x, 1, 0, 0, m, 1, 0),
        [-0.3, -0.03, 0.09, 0.27],
        0,
        0.005,
    ),
    "translate_x": (
        moved(lambda m: ops.translation(m, 0)),
        lambda x, m: affine(x, 1, 0, m, 0, 1, 0),
        [-9, -1.3, 2.7, 8],
        0,
        0,
    ),
    "translate_y": (
        moved(lambda m: ops.translation(m, 1)),
        lambda x, m: affine(x, 1, 0, 0, 0, 1, m),
        [-9, -1.3, 2.7, 8],
        0,
        0,
    ),
}


@pytest.mark.parametrize("channels", [3, 1])
@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_matches_pillow(rng, name, channels):
    ours, theirs, magnitudes, tolerance, share = OPERATIONS[name]
    shape = HEIGHT, WIDTH, channels
    kinds = [
        rng.integers(0, 256, shape),
        rng.normal(90, 12, shape),
        255 * (rng.random(shape) < 0.2),
        np.full(shape, 7),
    ]
    images, magnitudes = np.uint8(kinds).repeat(4, 0), magnitudes * 4
    found = jax.jit(ours)(images, np.float32(magnitudes))
    assert found.dtype == jnp.uint8
    expected = [
        theirs(Image.fromarray(x.squeeze()), m) for x, m in zip(images, magnitudes, strict=True)
    ]
    differences = np.abs(np.int32(found) - np.reshape(expected, found.shape))
    assert np.mean(differences > tolerance) <= share


@pytest.mark.parametrize(
    ("policy", "chance", "rounds"), [("fixmatch", 1 / 28, 2), ("usb", 1 / 14, 3)]
)
def test_each_image_draws_operations_evenly_and_independently(monkeypatch, policy, chance, rounds):
    def tally(shares, uniform, policy):
        """Operation i adds one to pixel i."""
        return shares + np.eye(13, dtype=np.uint8).reshape(13, 1, 13, 1, 1)

    monkeypatch.setattr(module, "apply_shares", tally)
    draw = jax.vmap(lambda key: sslax.rand_augment(key, np.zeros((5, 13, 1, 1), np.uint8), policy))
    counts = np.array(jax.jit(draw)(jax.random.split(jax.random.key(0), 8000)), float).squeeze()
    np.testing.assert_allclose(counts.mean(0), rounds * chance, rtol=0.15)
    np.testing.assert_allclose(counts.var(0).mean(), rounds * chance * (1 - chance), rtol=0.03)


def test_magnitudes_follow_the_published_tables():
    uniform, level = (np.arange(9) + 0.5) / 9, np.arange(1, 10)
    policy = module.POLICIES["fixmatch"]
    np.testing.assert_allclose(policy.factor(uniform), 0.1 + 0.18 * level, rtol=1e-6)
    np.testing.assert_array_equal(policy.bits(uniform), [4, 4, 3, 3, 2, 2, 2, 1, 1])
    np.testing.assert_array_equal(policy.threshold(uniform), 256 - np.floor(25.6 * level))
    degrees = 30 * policy.reach((np.arange(18) + 0.5) / 18)
    np.testing.assert_allclose(degrees, np.r_[-3 * level[::-1], 3 * level], rtol=1e-6)


def test_under_transformations(transform, rng):
    images = rng.integers(60, 200, (28, 6, 6, 3), np.uint8)
    found = transform(lambda key, x: sslax.rand_augment(key, x))(jax.random.key(0), images)
    # Each round changes 13 of the 28 images at most.
    assert 10 <= (found != images).any((1, 2, 3)).sum() <= 26
    with pytest.raises(ValueError, match="uint8"):
        sslax.rand_augment(jax.random.key(0), images / 255)


def test_cover_clips_at_the_border():
    expected = np.ones((1, 4, 5, 3))
    expected[0, :2, 3:] = 7, 8, 9
    found = cover(jnp.ones((1, 4, 5, 3)), jnp.array([[-1, 3]]), jnp.array([[3, 3]]), (7, 8, 9))
    np.testing.assert_array_equal(found, expected)


def test_cutout_centres_are_uniform(transform):
    found = transform(sslax.cutout)(jax.random.key(0), np.zeros((4000, 8, 8, 1), np.uint8))
    reach = (
        np.array([3, 4, 4, 4, 4, 4, 3, 2]) / 8
    )  # The centres whose 4-pixel patch covers each row.
    np.testing.assert_allclose(np.mean(found[..., 0] == 128, 0), np.outer(reach, reach), atol=0.025)
