"""The methods that add one term on weakly augmented unlabeled rows to the labeled loss.

As in FixMatch's code, every pass has its own batch statistics, only the labeled pass moves the
running ones, and the labeled rows are in the unlabeled stream too.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, Scalar

from sslax.losses.consistency import consistency_loss, entropy_loss
from sslax.losses.pseudo_labels import fixmatch_loss
from sslax.losses.vat import vat_loss, vat_perturbation
from sslax.methods.base import Batch, Method, State
from sslax.methods.classifier import classifier, labeled_loss
from sslax.methods.descent import Result
from sslax.methods.guessing import Guessing
from sslax.methods.parts import Parts
from sslax.models.adapters import Tree
from sslax.schema import Fraction, NonNegative, Positive


class Unlabeled(NamedTuple):
    """One step's unlabeled rows.

    Attributes:
        view: Gives the first or the second augmentation of them.
        student: Maps inputs to the live parameters' logits.
        teacher: The same with the averaged parameters.
        guess: Maps logits to probabilities, aligned if that is on, and the new buffers.
        key: For any other randomness.
        weight: λu, ramped up.
    """

    view: Callable[[int], Array]
    student: Callable[[Array, int], Array]
    teacher: Callable[[Array, int], Array]
    guess: Callable[[Array], tuple[Array, Tree]]
    key: PRNGKeyArray
    weight: Array | float


class Regularized(Guessing, frozen=True):
    lambda_u: NonNegative = 1.0
    ramp_share: Fraction = 0.4

    def unlabeled_loss(self, rows: Unlabeled) -> tuple[Scalar, Tree]:
        """The weighted term, and any new buffers."""
        raise NotImplementedError

    def build(self, parts: Parts) -> Method:
        network = parts.network("model", parts.num_classes)

        def loss(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
            keys, labeled = jax.random.split(key, 6), batch["labeled"]
            loss_x, buffers = labeled_loss(network, parts, state, labeled, keys[4])
            averaged = state._replace(params=state.average)
            ramp = (
                jnp.minimum(state.step / (self.ramp_share * parts.steps), 1)
                if self.ramp_share
                else 1.0
            )
            rows = Unlabeled(
                view=lambda i: parts.augment(keys[i], batch["all"]["x"]),
                student=lambda x, i: network.train(state, x, keys[2 + i])[0],
                teacher=lambda x, i: network.train(averaged, x, keys[2 + i])[0],
                guess=lambda logits: self.aligned(state, jax.nn.softmax(logits), labeled["y"]),
                key=keys[5],
                weight=self.lambda_u * ramp,
            )
            loss_u, memory = self.unlabeled_loss(rows)
            metrics = {"labeled_loss": loss_x, "unlabeled_loss": loss_u}
            return loss_x + loss_u, (buffers | memory, metrics)

        streams = {"labeled": self.batch_size, "all": self.batch_size}
        return classifier(network, parts, streams, loss, self.alignment_buffers(parts))


class PseudoLabel(Regularized, frozen=True, tag="pseudo_label"):
    """Lee 2013."""

    threshold: Fraction = 0.95

    def unlabeled_loss(self, rows: Unlabeled) -> tuple[Scalar, Tree]:
        logits = rows.student(rows.view(0), 0)
        probs, memory = rows.guess(logits)
        return rows.weight * fixmatch_loss(logits, probs, self.threshold), memory


class PiModel(Regularized, frozen=True, tag="pi_model"):
    """Laine and Aila 2017."""

    lambda_u: NonNegative = 10.0

    def unlabeled_loss(self, rows: Unlabeled) -> tuple[Scalar, Tree]:
        probs, memory = rows.guess(rows.student(rows.view(0), 0))
        return rows.weight * consistency_loss(rows.student(rows.view(1), 1), probs), memory


class MeanTeacher(Regularized, frozen=True, tag="mean_teacher"):
    """Tarvainen and Valpola 2017."""

    lambda_u: NonNegative = 50.0

    def unlabeled_loss(self, rows: Unlabeled) -> tuple[Scalar, Tree]:
        probs, memory = rows.guess(rows.teacher(rows.view(0), 0))
        return rows.weight * consistency_loss(rows.student(rows.view(1), 1), probs), memory


class Unguided(Regularized, frozen=True):
    """The methods that make no guess to align."""

    def __post_init__(self) -> None:
        if self.align or self.class_prior:
            raise ValueError(f"{self.name} guesses no labels, so it has none to align")


class EntropyMinimization(Unguided, frozen=True, tag="entropy_minimization"):
    """Grandvalet and Bengio 2005."""

    lambda_u: NonNegative = 0.06

    def unlabeled_loss(self, rows: Unlabeled) -> tuple[Scalar, Tree]:
        return rows.weight * entropy_loss(rows.student(rows.view(0), 0)), {}


class VAT(Unguided, frozen=True, tag="vat"):
    """Miyato et al. 2018, with entropy minimisation."""

    lambda_u: NonNegative = 0.3
    epsilon: Positive = 6.0
    entropy_weight: NonNegative = 0.06

    def unlabeled_loss(self, rows: Unlabeled) -> tuple[Scalar, Tree]:
        x = rows.view(0)
        logits = rows.student(x, 0)
        change = vat_perturbation(rows.key, lambda moved: rows.student(moved, 0), x, self.epsilon)
        smoothness = vat_loss(rows.student(x + change, 0), logits)
        return rows.weight * smoothness + self.entropy_weight * entropy_loss(logits), {}
