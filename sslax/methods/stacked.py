"""The stacked autoencoder: greedy layer-wise pretraining (Bengio et al. 2007), then labels."""

import functools
import itertools

import jax
from jaxtyping import Array, PRNGKeyArray

from sslax.errors import InputError
from sslax.losses.consistency import cross_entropy
from sslax.methods.autoencoder import Criterion, coding_outputs
from sslax.methods.base import Batch, Method, State
from sslax.methods.classifier import error_of
from sslax.methods.descent import Phase, Result, Update, descend
from sslax.methods.parts import Parts
from sslax.models.config import MLPConfig
from sslax.schema import Fraction


class StackedAutoencoder(Criterion, frozen=True, tag="stacked_autoencoder"):
    pretrain_share: Fraction = 0.6
    head_share: Fraction = 0.1

    def __post_init__(self) -> None:
        if self.pretrain_share + self.head_share > 1:
            raise ValueError("pretrain_share and head_share must not sum to more than 1")

    def build(self, parts: Parts) -> Method:
        model, units = parts.model, "relu" if self.sparsity == "l1" else "sigmoid"
        # The layers are those of [model], so that --baseline trains the same network.
        if not isinstance(model, MLPConfig) or not model.widths or model.activation != units:
            raise InputError(
                f'this stacked autoencoder needs model.name = "mlp", some model.widths '
                f'and model.activation = "{units}"'
            )
        shapes = [parts.shape, *((width,) for width in model.widths)]
        layers = []
        for depth, (shape, (width,)) in enumerate(itertools.pairwise(shapes)):
            linear = parts._replace(shape=shape, model=MLPConfig(widths=()))
            pair = (
                linear.network(f"encoder{depth}", width),
                linear.decoder(f"decoder{depth}", width),
            )
            layers.append(self.layer(*pair, bounded=parts.images or depth > 0))
        head = linear._replace(shape=shapes[-1]).network("head", parts.num_classes)

        def features(state: State, x: Array, depth: int = len(layers)) -> Array:
            """Runs the averaged encoders, through which no gradient flows."""
            return coding_outputs(parts, layers[:depth])["encode"](state, x)

        def labeled_loss(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
            augment_key, key = jax.random.split(key)
            x, y = parts.augment(augment_key, batch["labeled"]["x"]), batch["labeled"]["y"]
            logits, _ = head.train(state, features(state, x), key)
            return cross_entropy(logits, jax.nn.one_hot(y, parts.num_classes)), ({}, {})

        def fine_tuning_loss(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
            return labeled_loss(state._replace(average=state.params), batch, key)

        phases = [
            Phase(
                [self.update(layer, parts, functools.partial(features, depth=depth))],
                self.pretrain_share / len(layers),
                f"layer {depth + 1}",
            )
            for depth, layer in enumerate(layers)
        ]
        everything = ("head", *(layer.encoder.name for layer in layers))
        rest = round(1 - self.pretrain_share - self.head_share, 12)
        phases.append(Phase([Update(labeled_loss, ("head",))], self.head_share, "classifier"))
        phases.append(Phase([Update(fine_tuning_loss, everything)], rest, "fine-tuning"))

        # Fine-tuning moves the encoders away from their decoders, so only the features remain.
        outputs = {"encode": features}

        def predict(state: State, x: Array) -> Array:
            return jax.nn.softmax(head.evaluate(state, features(state, x)))

        networks = [head, *(network for layer in layers for network in layer[:2])]
        init, stages = descend(parts, networks, phases)
        streams = {"all": self.batch_size, "labeled": self.batch_size}
        return Method(init, stages, streams, outputs | {"predict": predict}, error_of(predict))
