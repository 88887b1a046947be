"""The `[augment]` and `[strong_augment]` tables."""

from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from sslax.augment.affine import affine_jitter
from sslax.augment.crop import flip_crop
from sslax.augment.cutout import cutout
from sslax.augment.noise import gaussian_noise, masking_noise
from sslax.augment.rand_augment import PolicyName, rand_augment
from sslax.errors import InputError
from sslax.schema import Fraction, Natural, NonNegative, Section

Policy = Literal["none", PolicyName]


class AugmentConfig(Section, frozen=True):
    flip: bool = False
    pad: Natural = 0
    rotate: NonNegative = 0.0
    zoom: NonNegative = 0.0
    shear: NonNegative = 0.0
    shift: NonNegative = 0.0
    rand_augment: Policy = "none"
    cutout: Fraction = 0.0
    noise: NonNegative = 0.0

    def check(self, shape: tuple[int, ...]) -> None:
        if self.rand_augment != "none" and len(shape) == 3 and shape[2] not in (1, 3):
            raise InputError(
                f'rand_augment needs 1 or 3 channels, not {shape[2]}; set it to "none"'
            )

    def __call__(self, key: PRNGKeyArray, x: Array) -> Array:
        """Applies the steps that are turned on. Feature vectors get only cutout and noise."""
        keys = jax.random.split(key, 5)
        if x.ndim == 4:
            x = self._on_images(keys[1:], x)
        elif self.cutout:
            x = masking_noise(keys[1], x, self.cutout**2)  # The share that a patch would cover.
        return gaussian_noise(keys[0], x, self.noise) if self.noise else x

    def _on_images(self, keys: PRNGKeyArray, x: Array) -> Array:
        if self.flip or self.pad:
            x = flip_crop(keys[0], x, self.pad, self.flip)
        if any(bounds := (self.rotate, self.zoom, self.shear, self.shift)):
            x = affine_jitter(keys[1], x, *bounds)
        if self.rand_augment != "none":
            pixels = jnp.round((x + 1) * 127.5).clip(0, 255).astype(jnp.uint8)
            x = rand_augment(keys[2], pixels, self.rand_augment) / 127.5 - 1
        return (
            cutout(keys[3], x, self.cutout, vary=self.rand_augment == "usb") if self.cutout else x
        )


class StrongAugmentConfig(AugmentConfig, frozen=True):
    rand_augment: Policy = "fixmatch"
    cutout: Fraction = 0.5
