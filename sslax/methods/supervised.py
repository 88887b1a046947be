"""Training on the labeled rows alone: the baseline that unlabeled data must beat."""

import jax
from jaxtyping import PRNGKeyArray, Scalar

from sslax.losses.consistency import cross_entropy
from sslax.methods.base import Batch, Method, Parts, State
from sslax.methods.classifier import classifier, forward
from sslax.schema import Choice, Count


class Supervised(Choice, frozen=True, tag="supervised"):
    batch_size: Count = 64

    def build(self, parts: Parts) -> Method:
        network = parts.network(parts.num_classes)

        def loss(state: State, batch: Batch, key: PRNGKeyArray) -> tuple[Scalar, tuple]:
            labeled = batch["labeled"]
            logits, buffers = forward(network, state, parts.augment(key, labeled["x"]))
            targets = jax.nn.one_hot(labeled["y"], parts.num_classes)
            return cross_entropy(logits, targets), (buffers, {})

        return classifier(network, parts, {"labeled": self.batch_size}, loss)
