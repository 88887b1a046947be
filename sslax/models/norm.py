"""BatchNorm over interleaved groups, joined to the leaky ReLU that follows it."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar, ScalarLike

from sslax.precision import widen

EPSILON = 1e-3
SLOPE = 0.1

Grouped = Float[Array, "rows groups positions channels"]
Channels = Float[Array, " channels"]


def warmed(decay: float, count: ScalarLike) -> Scalar:
    """A moving average's decay after `count` updates. It starts low, so short runs keep up."""
    updates = widen(count)
    return jnp.minimum(decay, (1 + updates) / (10 + updates))


def moments(x: Grouped) -> tuple[Array, Array]:
    """Each group's mean and variance per channel, from one pass over `x`."""
    mean = _mean(widen(x))
    return mean, jnp.maximum(_mean(jnp.square(widen(x))) - jnp.square(mean), 0)


def activate(x: Array, mean: Array, variance: Array, scale: Channels, bias: Channels) -> Array:
    """Normalises by the given statistics and applies the leaky ReLU."""
    z = _standardize(x, mean, variance) * _rank_of(x, scale) + _rank_of(x, bias)
    return nn.leaky_relu(z, SLOPE).astype(x.dtype)


@jax.custom_vjp
def activate_batch(x: Grouped, mean: Array, variance: Array, scale: Array, bias: Array) -> Grouped:
    """`activate` for `mean, variance = moments(x)`, saving only `x` for the backward pass.

    The whole derivative is given to `x`, the part that passes through the statistics included.
    """
    return activate(x, mean, variance, scale, bias)


def _forward(*args: Array) -> tuple[Array, tuple[Array, ...]]:
    return activate(*args), args


def _backward(saved: tuple[Array, ...], grad: Array) -> tuple[Array | None, ...]:
    x, mean, variance, scale, bias = saved
    standard, scale = _standardize(x, mean, variance), _rank_of(x, scale)
    grad = widen(grad) * jnp.where(standard * scale + _rank_of(x, bias) >= 0, 1, SLOPE)
    along_one, along_x = _mean(grad), _mean(grad * standard)
    grad_x = (grad - along_one - standard * along_x) * (scale * jax.lax.rsqrt(variance + EPSILON))
    count = x.shape[0] * x.shape[2]
    grad_scale, grad_bias = (count * part.sum((0, 1, 2)) for part in (along_x, along_one))
    return grad_x.astype(x.dtype), None, None, grad_scale, grad_bias


activate_batch.defvjp(_forward, _backward)


def _mean(x: Grouped) -> Array:
    return x.mean((0, 2), keepdims=True)


def _standardize(x: Array, mean: Array, variance: Array) -> Array:
    return (widen(x) - _rank_of(x, mean)) * _rank_of(x, jax.lax.rsqrt(variance + EPSILON))


def _rank_of(x: Array, channels: Array) -> Array:
    return jax.lax.broadcast_to_rank(channels, x.ndim)


class NormAct(nn.Module):
    """BatchNorm and then a leaky ReLU.

    In training, row i belongs to group i mod `groups`, and each group is normalised by its own
    statistics. One pass thus equals `groups` separate passes over interleaved batches. Only
    the first group moves the running statistics.
    """

    train: bool
    groups: int
    momentum: ScalarLike

    @nn.compact
    def __call__(self, x: Float[Array, "batch ... channels"]) -> Array:
        shape = x.shape[-1:]
        scale = self.param("scale", nn.initializers.ones, shape, jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, shape, jnp.float32)
        running = (
            self.variable("batch_stats", "mean", jnp.zeros, shape, jnp.float32),
            self.variable("batch_stats", "variance", jnp.ones, shape, jnp.float32),
        )
        if not self.train:
            return activate(x, running[0].value, running[1].value, scale, bias)
        grouped = x.reshape(len(x) // self.groups, self.groups, -1, *shape)
        statistics = moments(grouped)
        for average, new in zip(running, statistics, strict=True):
            average.value += (1 - self.momentum) * (new[0, 0, 0] - average.value)
        return activate_batch(grouped, *statistics, scale, bias).reshape(x.shape)


def norm_layers(
    network: nn.Module, train: bool, groups: int, momentum: float
) -> Callable[[], NormAct]:
    """A maker of `NormAct` layers that share one count of updates, kept by `network`."""
    count = network.variable("batch_stats", "count", jnp.zeros, (), jnp.int32)
    make = functools.partial(NormAct, train, groups, warmed(momentum, count.value))
    if train:
        count.value += 1
    return make
