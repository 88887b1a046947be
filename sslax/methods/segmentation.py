"""What the methods that give masks have in common: a prior, scores, and a sign of failure."""

from collections.abc import Mapping

import jax.numpy as jnp
from jaxtyping import Array, Scalar

from sslax.losses import masks
from sslax.methods.base import Metrics, Rows
from sslax.schema import Choice, Fraction, Natural, NonNegative

COLLAPSE = 0.005


class Masking(Choice, frozen=True):
    """The settings of a mask that says where a generator may paint."""

    edge_rounds: Natural = 4
    least_coverage: Fraction = 0.1
    sparsity_weight: NonNegative = 0.3
    softness_weight: NonNegative = 0.0
    border_weight: NonNegative = 0.0
    ramp_share: Fraction = 0.0

    def penalty(self, mask: Array, progress: Scalar) -> Scalar:
        """The prior's loss, once the share `progress` of the run is done."""
        ramp = jnp.minimum(progress / self.ramp_share, 1) if self.ramp_share else 1
        shrinking = self.sparsity_weight * mask.mean()
        hardening = self.softness_weight * masks.softness_loss(mask)
        return (
            ramp * (shrinking + hardening)
            + self.border_weight * masks.border_loss(mask)
            + masks.shortfall_loss(mask, self.least_coverage)
        )

    def collapse(self, row: Mapping[str, float]) -> str | None:
        """Describes a mask that has come to cover nothing or everything, if the log shows one."""
        if not any(name.startswith("coverage") for name in row):
            return None  # This stage trains no mask.
        least = max(COLLAPSE, self.least_coverage / 4)
        for name, share in row.items():
            if "coverage" in name and not least <= share <= 1 - COLLAPSE:
                value, remedy = (0, "least_coverage") if share < least else (1, "sparsity_weight")
                return (
                    f"the mask has collapsed to all {value} ({name} is {share:.2%}); "
                    f"try another seed, or a higher method.{remedy}"
                )
        return None


def mask_scores(mask: Array, rows: Rows) -> Metrics:
    """The share of each image that its mask covers and, if the rows have true masks, the match."""
    scores = {"coverage": coverage(mask)}
    if "mask" in rows:
        scores["iou"] = masks.iou(mask, rows["mask"])
        scores["peak_in_box"] = masks.peak_in_box(mask, rows["mask"])
    return scores


def coverage(mask: Array) -> Array:
    return (mask >= masks.THRESHOLD).mean((1, 2))
