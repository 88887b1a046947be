"""The `[augment]` table."""

import jax
from jaxtyping import Array, PRNGKeyArray

from sslax.augment.affine import affine_jitter
from sslax.augment.crop import flip_crop
from sslax.augment.noise import gaussian_noise
from sslax.schema import Natural, NonNegative, Section


class AugmentConfig(Section, frozen=True):
    flip: bool = False
    pad: Natural = 0
    rotate: NonNegative = 0.0
    zoom: NonNegative = 0.0
    shear: NonNegative = 0.0
    shift: NonNegative = 0.0
    noise: NonNegative = 0.0

    def __call__(self, key: PRNGKeyArray, x: Array) -> Array:
        """Applies the steps that are turned on. Inputs that are not images get only the noise."""
        crop_key, affine_key, noise_key = jax.random.split(key, 3)
        if x.ndim == 4 and (self.flip or self.pad):
            x = flip_crop(crop_key, x, self.pad, self.flip)
        if x.ndim == 4 and any(bounds := (self.rotate, self.zoom, self.shear, self.shift)):
            x = affine_jitter(affine_key, x, *bounds)
        return gaussian_noise(noise_key, x, self.noise) if self.noise else x
