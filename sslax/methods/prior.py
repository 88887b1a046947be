"""Two stages that estimate the class prior, ahead of PU learning.

Two probes learn to tell P from U, each from half of the rows. Then each scores the half that
it has not seen, and the scores' histograms give the best-bin estimate.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from sslax.methods.base import Batch, State
from sslax.methods.descent import Phase, Result, Update
from sslax.methods.parts import Network, Parts
from sslax.models.adapters import Tree
from sslax.solvers.class_prior import prior_from_tails

BINS = 512
STREAMS = ("positive", "unlabeled")


def prior_estimation(parts: Parts, network: Network) -> tuple[list[Network], list[Phase], Tree]:
    """Returns the probes, the phases and the first buffers. They leave the buffer "prior"."""
    probes = [network._replace(name=f"probe{half}") for half in range(2)]

    def rows(batch: Batch) -> tuple[Array, Array]:
        x = jnp.concatenate([batch[name]["x"] for name in STREAMS])
        # The parity of bits, because files often alternate or sort their classes.
        index = jnp.stack([batch[name]["index"] for name in STREAMS])
        return x, jax.lax.population_count(index) % 2

    def probe_loss(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
        augment_key, key = jax.random.split(key)
        x, halves = rows(batch)
        x, total = parts.augment(augment_key, x), jnp.zeros(())
        buffers: Tree = {}
        for half, probe in enumerate(probes):
            logits, new = probe.train(state, x, key)
            losses = jax.nn.softplus(np.array([[-1], [1]]) * logits.reshape(2, -1))
            total, buffers = total + (losses * (halves == half)).mean(), buffers | new
        return total, (buffers, {})

    def count(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
        x, halves = rows(batch)
        first, second = (probe.evaluate(state, x).reshape(2, -1) for probe in probes)
        logits = jnp.where(halves == 1, first, second)
        thresholds = jnp.sinh(jnp.linspace(-5, 5, BINS)).at[0].set(-jnp.inf)
        above = state.buffers["above"] + (logits[..., None] >= thresholds).mean(1)
        tail_p, tail_u = above / above[:, :1]
        prior = prior_from_tails(tail_p, tail_u, *(parts.rows[name] for name in STREAMS))
        buffers = {"above": above, "prior": prior.clip(1e-3, 1 - 1e-3)}
        return jnp.zeros(()), (buffers, {})

    phases = [
        Phase([Update(probe_loss, tuple(probe.name for probe in probes))], 0.15, "probe"),
        Phase([Update(count, ())], 0.05, "prior"),
    ]
    return probes, phases, {"prior": np.float32(0.5), "above": np.zeros((2, BINS), np.float32)}
