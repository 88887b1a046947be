import numpy as np
import pytest

from sslax.data.scaling import Scaling


def inputs(x):
    scaling = Scaling.fit(x)
    return scaling.unpack(scaling.pack(x))


@pytest.mark.parametrize("convert", [np.uint8, lambda x: x / 255, lambda x: x + 1e12, np.int16])
def test_images_span_minus_one_to_one_however_they_are_stored(convert):
    pixels = np.arange(256).reshape(4, 8, 8, 1)
    np.testing.assert_allclose(inputs(convert(pixels)), pixels / 127.5 - 1, atol=1e-6)


def test_columns_are_standardised(rng):
    x = np.column_stack([1e9 + rng.random(50), 1e-20 * rng.random(50), np.full(50, 0.1)])
    np.testing.assert_allclose(inputs(x).mean(0), 0, atol=1e-5)
    np.testing.assert_allclose(inputs(x).std(0), [1, 1, 0], atol=1e-5)
