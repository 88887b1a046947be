"""Learning from positive and unlabeled rows, and from any labeled negatives too."""

from typing import Annotated, Literal

import jax
import jax.numpy as jnp
import msgspec
from jaxtyping import Array, PRNGKeyArray

from sslax.errors import InputError
from sslax.losses.pu import pnu_risk, pu_risk
from sslax.methods.base import Batch, Method, State
from sslax.methods.classifier import error_of
from sslax.methods.descent import Phase, Result, Update, descend
from sslax.methods.parts import Parts
from sslax.methods.prior import prior_estimation
from sslax.schema import Choice, Count


class PU(Choice, frozen=True, tag="pu"):
    batch_size: Count = 128
    prior: Annotated[float, msgspec.Meta(gt=0, lt=1)] | Literal["estimate"] = "estimate"
    eta: Annotated[float, msgspec.Meta(ge=-1, le=1)] = 1.0
    non_negative: bool = True

    def build(self, parts: Parts) -> Method:
        if parts.num_classes != 2:
            raise InputError(
                f"PU learning needs two classes, not {parts.num_classes}; "
                "name the positive ones in data.positive"
            )
        network = parts.network("model", 1)
        names = (
            ("positive", "unlabeled") if self.eta == 1 else ("positive", "negative", "unlabeled")
        )

        def loss(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
            augment_key, key = jax.random.split(key)
            x = parts.augment(augment_key, jnp.concatenate([batch[name]["x"] for name in names]))
            logits, buffers = network.train(state, x, key)
            streams, prior = logits.reshape(len(names), -1), state.buffers["prior"]
            if self.eta == 1:
                risk = pu_risk(streams[0], streams[1], prior, non_negative=self.non_negative)
            else:
                p, n, u = streams
                risk = pnu_risk(p, n, u, prior, self.eta, non_negative=self.non_negative)
            return risk, (buffers, {"prior": prior})

        def predict(state: State, x: Array) -> Array:
            logits = network.evaluate(state, x)
            return jax.nn.sigmoid(jnp.concatenate([-logits, logits], 1))

        if self.prior == "estimate":
            probes, phases, buffers = prior_estimation(parts, network)
        else:
            probes, phases, buffers = [], [], {"prior": jnp.float32(self.prior)}
        phases.append(Phase([Update(loss, ("model",))], 1 - sum(phase.share for phase in phases)))
        init, stages = descend(parts, [network, *probes], phases, buffers=buffers)
        streams = dict.fromkeys(names, self.batch_size)
        return Method(init, stages, streams, {"predict": predict}, error_of(predict))
