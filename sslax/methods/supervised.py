"""Training on the labeled rows alone: the baseline that unlabeled data must beat."""

import jax
from jaxtyping import PRNGKeyArray

from sslax.losses.consistency import cross_entropy
from sslax.methods.base import Batch, Method, State
from sslax.methods.classifier import classifier
from sslax.methods.descent import Result
from sslax.methods.parts import Parts
from sslax.schema import Choice, Count


class Supervised(Choice, frozen=True, tag="supervised"):
    batch_size: Count = 64

    def build(self, parts: Parts) -> Method:
        network = parts.network("model", parts.num_classes)

        def loss(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
            augment_key, key = jax.random.split(key)
            x, y = parts.augment(augment_key, batch["labeled"]["x"]), batch["labeled"]["y"]
            logits, buffers = network.train(state, x, key)
            return cross_entropy(logits, jax.nn.one_hot(y, parts.num_classes)), (buffers, {})

        return classifier(network, parts, {"labeled": self.batch_size}, loss)
