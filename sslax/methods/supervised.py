"""Training on the labeled rows alone: the baseline that unlabeled data must beat."""

from jaxtyping import PRNGKeyArray

from sslax.methods.base import Batch, Method, State
from sslax.methods.classifier import classifier, labeled_loss
from sslax.methods.descent import Result
from sslax.methods.parts import Parts
from sslax.schema import Choice, Count


class Supervised(Choice, frozen=True, tag="supervised"):
    batch_size: Count = 64

    def build(self, parts: Parts) -> Method:
        network = parts.network("model", parts.num_classes)

        def loss(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
            total, buffers = labeled_loss(network, parts, state, batch["labeled"], key)
            return total, (buffers, {})

        return classifier(network, parts, {"labeled": self.batch_size}, loss)
