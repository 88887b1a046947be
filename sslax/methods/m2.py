"""The semi-supervised VAE (Kingma et al. 2014): M2 on the data, or on the code of a VAE, M1."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from sslax.losses.consistency import cross_entropy
from sslax.losses.vae import gaussian_kl, log_likelihood, m2_unlabeled_loss, reparameterize
from sslax.methods.base import Batch, Method, State
from sslax.methods.classifier import error_of
from sslax.methods.descent import Phase, Result, Update, descend
from sslax.methods.parts import Network, Parts
from sslax.methods.vae import MIN_STDDEV, VariationalConfig, standard_normal
from sslax.models.config import MLPConfig
from sslax.models.mlp import Activation
from sslax.schema import Count, Fraction, NonNegative, Widths


class M2(VariationalConfig, frozen=True, tag="m2"):
    m1_share: Fraction = 0.5
    m2_latent: Count = 50
    m2_widths: Widths = (500,)
    m2_activation: Activation = "softplus"
    labeled_batch_size: Count = 32
    alpha: NonNegative = 0.1

    def build(self, parts: Parts) -> Method:
        m1, stacked, classes = self.variational(parts), self.m1_share > 0, parts.num_classes
        gaussian = stacked or m1.likelihood == "gaussian"
        size = self.latent if stacked else math.prod(parts.shape)

        def mlp(name: str, inputs: int, outputs: int) -> Network:
            model = MLPConfig(self.m2_widths, self.m2_activation)
            return parts._replace(shape=(inputs,), model=model).network(name, outputs)

        guess = mlp("classifier", size, classes)
        infer = mlp("m2_encoder", size + classes, 2 * self.m2_latent)
        generate = mlp("m2_decoder", self.m2_latent + classes, 2 * size if gaussian else size)

        def negative_bound(state: State, x: Array, y: Array, key: PRNGKeyArray) -> Array:
            """On log p(x, y), for one-hot `y` and a uniform prior over classes."""
            moments, _ = infer.train(state, jnp.concatenate([x, y], 1), key)
            mean, log_var = jnp.split(moments, 2, axis=1)
            z = reparameterize(key, mean, log_var)
            output, _ = generate.train(state, jnp.concatenate([z, y], 1), key)
            if gaussian:
                centre, spread = jnp.split(output, 2, axis=1)
                fit = log_likelihood(centre, x, "gaussian", MIN_STDDEV + jnp.exp(spread / 2))
            else:
                fit = log_likelihood(output, x)
            return gaussian_kl(mean, log_var) - fit + math.log(classes)

        def loss(state: State, batch: Batch, key: PRNGKeyArray) -> Result:
            keys = jax.random.split(key, 4)
            labeled, unlabeled = batch["labeled"], batch["unlabeled"]
            x = parts.augment(keys[0], jnp.concatenate([labeled["x"], unlabeled["x"]]))
            x = m1.observe(keys[1], x)
            x = reparameterize(keys[2], *m1.posterior(state, x)) if stacked else x.reshape(-1, size)
            logits, _ = guess.train(state, x, keys[3])

            # One pass takes each labeled row with its class and each other row with every class.
            count, y = len(labeled["y"]), jax.nn.one_hot(labeled["y"], classes)
            rows = jnp.concatenate([x[:count], x[count:].repeat(classes, axis=0)])
            labels = jnp.concatenate([y, jnp.tile(jnp.eye(classes), (len(x) - count, 1))])
            losses = negative_bound(state, rows, labels, keys[3])
            unlabeled_loss = m2_unlabeled_loss(losses[count:].reshape(-1, classes), logits[count:])
            labeled_loss = cross_entropy(logits[:count], y)

            # The paper sums over the dataset, with α = 0.1 N. This is that sum divided by N.
            share = parts.rows["labeled"] / (parts.rows["labeled"] + parts.rows["unlabeled"])
            bound = share * losses[:count].mean() + (1 - share) * unlabeled_loss
            return bound + self.alpha * labeled_loss, ({}, {"labeled_loss": labeled_loss})

        def predict(state: State, x: Array) -> Array:
            x = parts.to_unit(x)
            return jax.nn.softmax(
                guess.evaluate(state, m1.posterior(state, x)[0] if stacked else x)
            )

        def style(state: State, x: Array) -> Array:
            y, x = predict(state, x), parts.to_unit(x).reshape(-1, size)
            return jnp.concatenate(
                [infer.evaluate(state, jnp.concatenate([x, y], 1))[:, : self.m2_latent], y], 1
            )

        def decode(state: State, code: Array) -> Array:
            x = generate.evaluate(state, code)[:, :size]
            if stacked:
                return m1.outputs()["decode"](state, x)
            return parts.from_unit(x if gaussian else jax.nn.sigmoid(x)).reshape(-1, *parts.shape)

        def sample(state: State, keys: PRNGKeyArray) -> Array:
            noise = standard_normal(keys, self.m2_latent + classes)
            y = jax.nn.one_hot(noise[:, self.m2_latent :].argmax(1), classes)
            return decode(state, jnp.concatenate([noise[:, : self.m2_latent], y], 1))

        networks = [guess, infer, generate]
        phases = [
            Phase(
                [m1.update(self.beta)],
                self.m1_share,
                "M1",
            ),
            Phase([Update(loss, tuple(each.name for each in networks))], 1 - self.m1_share, "M2"),
        ]
        networks += [m1.encoder, m1.decoder] * stacked
        init, stages = descend(parts, networks, phases, m1.params)
        outputs = m1.outputs() if stacked else {"encode": style, "decode": decode}
        outputs |= {"predict": predict, "sample": sample}
        size_u = self.batch_size
        streams = {"labeled": self.labeled_batch_size, "unlabeled": size_u, "all": size_u}
        return Method(init, stages, streams, outputs, error_of(predict))
