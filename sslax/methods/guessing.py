"""What the methods that guess labels have in common: distribution alignment."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from sslax.errors import InputError
from sslax.losses.alignment import align_distribution
from sslax.methods.base import State
from sslax.methods.parts import Parts
from sslax.models.adapters import Tree
from sslax.schema import Choice, Count, Positive

WINDOW = 128
PRIOR_DECAY = 0.999


class Guessing(Choice, frozen=True):
    batch_size: Count = 64
    align: bool = False
    class_prior: tuple[Positive, ...] = ()

    def alignment_buffers(self, parts: Parts) -> Tree:
        """The last batches' mean guesses, and the prior. Giving a prior turns alignment on."""
        if not (self.align or self.class_prior):
            return {}
        if len(self.class_prior) not in (0, parts.num_classes):
            raise InputError(
                f"method.class_prior has {len(self.class_prior)} shares "
                f"for {parts.num_classes} classes"
            )
        prior = np.array(self.class_prior or [1] * parts.num_classes, np.float32)
        recent = np.full((WINDOW, parts.num_classes), 1 / parts.num_classes, np.float32)
        return {"alignment": {"recent": recent, "prior": prior / prior.sum()}}

    def aligned(self, state: State, probs: Array, labels: Array) -> tuple[Array, Tree]:
        """The guesses, aligned if that is on and with no gradient, and the new buffers."""
        probs = jax.lax.stop_gradient(probs)
        if "alignment" not in state.buffers:
            return probs, {}
        recent, prior = (state.buffers["alignment"][name] for name in ("recent", "prior"))
        result = align_distribution(probs, recent.mean(0), prior)
        if not self.class_prior:
            prior += (1 - PRIOR_DECAY) * (jax.nn.one_hot(labels, len(prior)).mean(0) - prior)
        recent = jnp.asarray(recent).at[state.step % WINDOW].set(probs.mean(0))
        return result, {"alignment": {"recent": recent, "prior": prior}}
