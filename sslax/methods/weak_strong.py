"""The methods that guess from a weak view and learn on a strong one.

They differ only in how much each guess counts. The labeled rows are in the unlabeled stream too.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray, Scalar

from sslax.losses import pseudo_labels as rules
from sslax.losses.consistency import cross_entropy
from sslax.methods.base import Batch, Method, State
from sslax.methods.classifier import classifier
from sslax.methods.descent import Result
from sslax.methods.guessing import Guessing
from sslax.methods.parts import Parts
from sslax.models.adapters import Tree
from sslax.schema import Count, Fraction, NonNegative, Positive

Term = tuple[Scalar, Array, Tree]
"""The unlabeled loss, each guess's weight, and the rule's next memory."""


class WeakStrong(Guessing, frozen=True):
    unlabeled_ratio: Count = 7
    lambda_u: NonNegative = 1.0

    def memory(self, parts: Parts) -> Tree:
        """What the rule remembers at first."""
        return {}

    def term(self, memory: Tree, logits: Array, probs: Array, index: Array) -> Term:
        raise NotImplementedError

    def build(self, parts: Parts) -> Method:
        network, size = parts.network("model", parts.num_classes), self.batch_size

        def loss(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
            keys, labeled, unlabeled = jax.random.split(key, 4), batch["labeled"], batch["all"]
            weak = parts.augment(keys[0], jnp.concatenate([labeled["x"], unlabeled["x"]]))
            strong = parts.strong_augment(keys[1], unlabeled["x"])
            if state.buffers["model"]:
                logits, buffers = network.train(state, jnp.concatenate([weak, strong]), keys[2])
                on_weak = logits[size : len(weak)]
            else:  # With no batch statistics to share, the weak views need no backward pass.
                logits, buffers = network.train(
                    state, jnp.concatenate([weak[:size], strong]), keys[2]
                )
                on_weak, _ = network.train(jax.lax.stop_gradient(state), weak[size:], keys[3])

            probs, alignment = self.aligned(state, jax.nn.softmax(on_weak), labeled["y"])
            on_strong, memory = logits[-len(strong) :], state.buffers["rule"]
            loss_u, weights, memory = self.term(memory, on_strong, probs, unlabeled["index"])
            loss_x = cross_entropy(logits[:size], jax.nn.one_hot(labeled["y"], parts.num_classes))
            metrics = {"labeled_loss": loss_x, "unlabeled_loss": loss_u, "accepted": weights.mean()}
            return loss_x + self.lambda_u * loss_u, (
                buffers | alignment | {"rule": memory},
                metrics,
            )

        streams = {"labeled": size, "all": self.unlabeled_ratio * size}
        buffers = self.alignment_buffers(parts) | {"rule": self.memory(parts)}
        return classifier(network, parts, streams, loss, buffers)


class FixMatch(WeakStrong, frozen=True, tag="fixmatch"):
    """Sohn et al. 2020."""

    threshold: Fraction = 0.95

    def term(self, memory: Tree, logits: Array, probs: Array, index: Array) -> Term:
        weights = rules.confident(probs, self.threshold)
        return rules.pseudo_label_loss(logits, probs, weights), weights, memory


class UDA(WeakStrong, frozen=True, tag="uda"):
    """Xie et al. 2020."""

    threshold: Fraction = 0.8
    temperature: Positive = 0.4

    def term(self, memory: Tree, logits: Array, probs: Array, index: Array) -> Term:
        loss = rules.uda_loss(logits, probs, self.threshold, self.temperature)
        return loss, rules.confident(probs, self.threshold), memory


class FlexMatch(WeakStrong, frozen=True, tag="flexmatch"):
    """Zhang et al. 2021."""

    threshold: Fraction = 0.95

    def memory(self, parts: Parts) -> Tree:
        return {"classes": np.full(parts.rows.get("all", 0), -1, np.int32)}

    def term(self, memory: Tree, logits: Array, probs: Array, index: Array) -> Term:
        weights, classes = rules.flexmatch_weights(memory["classes"], probs, index, self.threshold)
        return rules.pseudo_label_loss(logits, probs, weights), weights, {"classes": classes}


class FreeMatch(WeakStrong, frozen=True, tag="freematch"):
    """Wang et al. 2023."""

    fairness_weight: NonNegative = 0.001
    decay: Fraction = 0.999

    def memory(self, parts: Parts) -> Tree:
        return rules.FreeMatchState.initial(parts.num_classes)._asdict()

    def term(self, memory: Tree, logits: Array, probs: Array, index: Array) -> Term:
        weights, state = rules.freematch_weights(rules.FreeMatchState(**memory), probs, self.decay)
        fairness = self.fairness_weight * rules.freematch_fairness(logits, weights, state)
        return rules.pseudo_label_loss(logits, probs, weights) + fairness, weights, state._asdict()


class SoftMatch(WeakStrong, frozen=True, tag="softmatch"):
    """Chen et al. 2023."""

    decay: Fraction = 0.999

    def memory(self, parts: Parts) -> Tree:
        return rules.SoftMatchState.initial(parts.num_classes)._asdict()

    def term(self, memory: Tree, logits: Array, probs: Array, index: Array) -> Term:
        weights, state = rules.softmatch_weights(rules.SoftMatchState(**memory), probs, self.decay)
        return rules.pseudo_label_loss(logits, probs, weights), weights, state._asdict()
