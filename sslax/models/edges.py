"""Fitting a coarse map to an image's edges, with no parameters to learn."""

import itertools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from sslax.models.convolution import Images

Maps = Float[Array, "batch height width"]

REACH = 2
NEIGHBORS = [*itertools.product((-1, 0, 1), repeat=2), (-2, 0), (2, 0), (0, -2), (0, 2)]
TOLERANCE = 0.05  # The difference in colour, on a scale of -1 to 1, that divides a weight by e.


def follow_edges(values: Maps, x: Images, rounds: int) -> Maps:
    """Averages each pixel with those of its neighbours that look like it, several times over.

    Values spread through a region of one colour and stop at its edge, as in the pixel-adaptive
    refinement of Araslanov and Roth (2020). No gradient reaches the image.
    """
    if not rounds:
        return values
    planes = jnp.moveaxis(jax.lax.stop_gradient(x), 3, 0)
    # Beyond the border lies a colour that nothing resembles.
    distances = [jnp.abs(near - planes).mean(0) for near in _neighbors(planes, 1e4)]
    weights = jax.nn.softmax(-jnp.stack(distances) / TOLERANCE, 0)
    for _ in range(rounds):
        terms = [w * near for w, near in zip(weights, _neighbors(values, 0), strict=True)]
        values = sum(terms[1:], terms[0])
    return values


def _neighbors(x: Array, fill: float) -> list[Array]:
    """`x` shifted in its last two axes by each of `NEIGHBORS`."""
    height, width = x.shape[-2:]
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(REACH, REACH)] * 2, constant_values=fill)
    corners = ((REACH + down, REACH + right) for down, right in NEIGHBORS)
    return [padded[..., top : top + height, left : left + width] for top, left in corners]
