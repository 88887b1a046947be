import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.datasets import make_blobs

import sslax
from sslax.errors import InputError
from sslax.models.adapters import adapt
from sslax.training import assembly

X, CLASSES = make_blobs(300, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
TRUTH = 10 * CLASSES + 5
Y = np.where(np.arange(300) < 15, TRUTH, -1)


class Linen(nn.Module):
    outputs: int = 3

    @nn.compact
    def __call__(self, x, training):
        x = nn.relu(nn.BatchNorm(not training, momentum=0.9)(nn.Dense(16)(x)))
        return nn.Dense(self.outputs)(nn.Dropout(0.1, deterministic=not training)(x))


def nnx_module(seed=0):
    nnx = pytest.importorskip("flax.nnx", exc_type=Exception)
    rngs = nnx.Rngs(seed)
    return nnx.Sequential(
        nnx.Linear(2, 16, rngs=rngs),
        nnx.BatchNorm(16, momentum=0.9, rngs=rngs),
        nnx.relu,
        nnx.Dropout(0.1, rngs=rngs),
        nnx.Linear(16, 3, rngs=rngs),
    )


@pytest.mark.parametrize("make", [Linen, nnx_module])
def test_a_users_module_and_optimiser(tmp_path, make, monkeypatch):
    def fit(rate, make=make):
        return sslax.fit(
            X,
            Y,
            model=make(),
            optimizer=optax.inject_hyperparams(optax.lion)(rate),
            steps=128,
            out=tmp_path,
        )

    trained = fit(0.01)
    assert np.mean(trained.predict(X) == TRUTH) > 0.97
    np.testing.assert_array_equal(
        sslax.load_run(tmp_path, make()).predict_proba(X), trained.predict_proba(X)
    )
    with monkeypatch.context() as elsewhere:  # On one accelerator.
        elsewhere.setattr(jax, "devices", lambda: jax.local_devices()[:1])
        elsewhere.setattr(assembly, "precision", lambda c: c.precision.replace("auto", "bfloat16"))
        assert fit(0.01).summary == trained.summary
    with pytest.raises(InputError, match="another model or optimiser"):
        fit(0.02)
    if make is nnx_module:
        with pytest.raises(InputError, match="another model"):
            fit(0.01, lambda: nnx_module(seed=1))
    with pytest.raises(InputError, match="your own model"):
        sslax.load_run(tmp_path)


@pytest.mark.parametrize("make", [Linen, nnx_module])
def test_adapters_honour_dropout_keys_and_groups(make, monkeypatch):
    functions, x = adapt(make()), jnp.array(X[:12], jnp.float32)
    params, buffers = jax.jit(functions.init)(jax.random.key(0), x)
    apply = jax.jit(functions.apply, static_argnums=4)
    first, kept = apply(params, buffers, x, jax.random.key(1), 2)
    assert not np.allclose(first, apply(params, buffers, x, jax.random.key(2), 2)[0])
    # Changing the second group moves neither the first group's outputs nor the buffers.
    other, also_kept = apply(params, buffers, x.at[1::2].multiply(5), jax.random.key(1), 2)
    np.testing.assert_array_equal(first[::2], other[::2])
    jax.tree.map(np.testing.assert_array_equal, kept, also_kept)
    assert not np.allclose(jax.tree.leaves(kept), jax.tree.leaves(buffers))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": Linen(4)}, r"output of shape \(3,\), not \(4,\)"),
        ({"model": Linen}, "instance of a Linen or NNX module"),
        ({"model": {"encoder": Linen()}}, "no network 'encoder', only model"),
        ({"method": "pu"}, "data.positive"),
        ({"method": "vae", "baseline": True}, "vae is not one"),
        ({"method": "stacked_autoencoder", "config": "mixmatch_table"}, "model.activation"),
        ({"method": "m2", "steps": 1}, "too few"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        sslax.fit(X, Y, **options)


def test_a_vae_on_features_learns_their_distribution():
    settings = {"method.latent": 2, "model.widths": [32], "optimizer.learning_rate": 0.01}
    settings |= {"model.activation": "relu", "optimizer.schedule": "constant"}
    vae = sslax.fit(X, method="vae", steps=768, settings=settings, test=(X, None))
    # The entropy of three separate unit Gaussians, in the standardised units that the VAE sees.
    entropy = np.log(2 * np.pi * np.e) + np.log(3) - np.log(X.std(0)).sum()
    assert vae.summary["test_nll"] == pytest.approx(entropy, abs=0.4)
    np.testing.assert_allclose(vae.sample(500).mean(0), X.mean(0), atol=0.7)
    assert vae.anomaly_score([[9, 9]]) > np.quantile(vae.anomaly_score(X), 0.99)
    np.testing.assert_allclose(vae.anomaly_score(X)[7], vae.anomaly_score(X[7:8]), rtol=1e-4)
    with pytest.raises(InputError, match="cannot predict"):
        vae.predict(X)


def test_a_gan_on_features_moves_to_the_data(tmp_path):
    x = np.random.default_rng(0).normal(50, 3, (256, 1))
    settings = {"method.latent": 2, "model.widths": [16], "optimizer.learning_rate": 0.002}
    gan = sslax.fit(x, method="gan", steps=1000, settings=settings)
    gan.export(tmp_path)
    assert (tmp_path / "decode.jax").exists()
    samples = gan.sample(500)
    np.testing.assert_allclose([samples.mean(), samples.std()], [50, 3], atol=0.8)


@pytest.mark.parametrize("m1_share", [0, 0.5])
def test_m2_classifies(m1_share):
    small = {
        "latent": 2,
        "m2_latent": 2,
        "m2_widths": [16],
        "batch_size": 32,
        "alpha": 2,
        "m1_share": m1_share,
    }
    settings = {f"method.{key}": value for key, value in small.items()}
    settings |= {"model.widths": [16], "optimizer.learning_rate": 0.01}
    m2 = sslax.fit(X, Y, method="m2", steps=1024, settings=settings)
    assert np.mean(m2.predict(X) == TRUTH) > 0.93
    assert m2.decode(m2.encode(X[:3])).shape == m2.sample(3).shape == (3, 2)
