import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import sslax
from sslax.augment.affine import warp


def reference(image, matrix):
    centre = (np.array(image.shape[:2]) - 1) / 2
    offset = centre + matrix[:, 2] - matrix[:, :2] @ centre
    planes = np.moveaxis(image.astype(np.float64), 2, 0)
    return np.dstack(
        [
            ndimage.affine_transform(p, matrix[:, :2], offset, order=1, mode="nearest")
            for p in planes
        ]
    )


@pytest.mark.parametrize(
    ("dtype", "atol"), [("float32", 1e-3), ("bfloat16", 0.51), ("uint8", 0.51)]
)
def test_warp_matches_scipy(rng, dtype, atol):
    images = rng.integers(0, 256, (4, 6, 9, 3))
    matrices = np.eye(2, 3) + rng.normal(0, [0.3, 0.3, 3], (4, 2, 3))
    found = jax.jit(warp)(jnp.array(images, dtype), matrices)
    assert found.dtype == dtype
    expected = list(map(reference, images, matrices))
    np.testing.assert_allclose(np.array(found, float), expected, atol=atol)


def test_warp_matches_a_pillow_rotation(rng):
    image = rng.random((9, 9), np.float32)
    cos, sin = np.cos(0.3), np.sin(0.3)
    found = jax.jit(warp)(image[None, ..., None], np.array([[[cos, sin, 0], [-sin, cos, 0]]]))
    expected = np.array(Image.fromarray(image).rotate(np.degrees(0.3), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(found[0, 2:-2, 2:-2, 0], expected[2:-2, 2:-2], atol=1e-5)


def test_jitter_fills_its_bounds_and_no_more(transform):
    # Bilinear sampling of a ramp returns the position that was sampled.
    ramps = np.broadcast_to(np.dstack(np.mgrid[-4:5, -4:5]).astype(np.float32), (400, 9, 9, 2))
    found = transform(lambda key, x: sslax.affine_jitter(key, x, 20, 0.1, 0, 1 / 9))(
        jax.random.key(0), ramps
    )
    centre = found[:, 4, 4]
    along_row = np.stack([found[:, 5, 4, 0], found[:, 4, 5, 0]], 1) - centre[:, :1]
    angle = np.degrees(np.arctan2(along_row[:, 1], along_row[:, 0]))
    for values, bound in [(centre, 1), (angle, 20), (np.log(np.hypot(*along_row.T)), 0.1)]:
        np.testing.assert_allclose([values.min(), values.max()], [-bound, bound], rtol=0.03)
        assert np.abs(values).max() < bound * 1.001


def test_jitter_gradient_is_the_adjoint(rng):
    x, weights = rng.normal(size=(2, 3, 5, 5, 1)).astype(np.float32)
    linear = jax.value_and_grad(
        lambda x: jnp.vdot(sslax.affine_jitter(jax.random.key(0), x), weights)
    )
    value, grad = jax.jit(linear)(x)
    assert np.vdot(grad, x) == pytest.approx(float(value), rel=1e-4)
