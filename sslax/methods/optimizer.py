"""The `[optimizer]` table."""

from typing import Literal

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from sslax.schema import Fraction, Natural, NonNegative, Positive, Section


class OptimizerConfig(Section, frozen=True):
    name: Literal["adam", "sgd"] = "adam"
    learning_rate: Positive = 0.002
    schedule: Literal["constant", "cosine", "partial_cosine"] = "constant"
    warmup_steps: Natural = 0
    momentum: Fraction = 0.9
    weight_decay: NonNegative = 0.02
    ema_decay: Fraction = 0.999

    def build(self, steps: int) -> optax.GradientTransformation:
        """AdamW, or Nesterov SGD with the decay in its gradient. Only kernels decay."""
        rate = self._rate(steps)
        if self.name == "adam":
            return optax.adamw(rate, self.momentum, weight_decay=self.weight_decay, mask=kernels)
        return optax.chain(
            optax.add_decayed_weights(self.weight_decay, kernels),
            optax.sgd(rate, self.momentum, nesterov=True),
        )

    def _rate(self, steps: int) -> optax.Schedule:
        peak, warmup = self.learning_rate, self.warmup_steps
        if self.schedule == "cosine":
            rate = optax.cosine_decay_schedule(peak, max(steps - warmup, 1))
        elif self.schedule == "partial_cosine":  # FixMatch's, which ends at a fifth of the peak.

            def rate(step: ArrayLike) -> ArrayLike:
                return peak * jnp.cos(7 * jnp.pi / 16 / max(steps - warmup, 1) * step)

        else:
            rate = optax.constant_schedule(peak)
        return optax.join_schedules([optax.linear_schedule(0, peak, warmup or 1), rate], [warmup])


def kernels(params: optax.Params) -> optax.Params:
    """Marks weight matrices and filters, as against biases and normalisation scales."""
    return jax.tree.map(lambda leaf: leaf.ndim > 1, params)
