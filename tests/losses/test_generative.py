import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import sslax
from sslax.losses.vae import gaussian_kl, log_likelihood

KEY = jax.random.key(0)


def test_autoencoder_losses(transform, rng):
    x, output, code = rng.random((4, 3, 2)), rng.random((4, 3, 2)), rng.random((4, 5))

    def losses(x, output, code):
        return (
            sslax.reconstruction_loss(output, x),
            sslax.kl_sparsity(code, 0.1),
            sslax.l1_sparsity(code - 0.5),
        )

    kl = sum(stats.entropy([0.1, 0.9], [mean, 1 - mean]) for mean in code.mean(0))
    expected = ((x - output) ** 2).sum() / 4, kl, np.abs(code - 0.5).sum() / 4
    np.testing.assert_allclose(transform(losses)(x, output, code), expected, rtol=1e-5)


def test_dead_and_saturated_units_have_a_finite_penalty():
    code = jnp.array([[0, 1]] * 3, jnp.bfloat16)
    assert all(
        jnp.isfinite(part).all() for part in jax.value_and_grad(sslax.kl_sparsity)(code, 0.1)
    )


def test_masking_noise(transform):
    masked = transform(sslax.masking_noise)(KEY, np.full(10_000, 2.0), 0.3)
    assert set(np.unique(masked)) == {0, 2}
    assert np.mean(masked == 0) == pytest.approx(0.3, abs=0.015)


def integrated_kl(mean, log_var):
    q = stats.norm(mean, np.exp(log_var / 2))
    z = np.linspace(*q.interval(1 - 1e-12), 2001)
    return integrate.simpson(q.pdf(z) * (q.logpdf(z) - stats.norm.logpdf(z)), x=z)


@given(st.floats(-3, 3), st.floats(-8, 3))
def test_kl_matches_its_integral(mean, log_var):
    found = gaussian_kl(jnp.array([[mean]]), jnp.array([[log_var]]))
    assert found.item() == pytest.approx(integrated_kl(mean, log_var), rel=1e-4, abs=1e-6)


def test_vae_loss(transform, rng):
    logits, x = rng.normal(size=(4, 3, 2)), rng.integers(0, 2, (4, 3, 2))
    mean, log_var = rng.normal(size=(2, 4, 2))

    def losses(*args):
        return sslax.vae_loss(*args), sslax.vae_loss(
            *args, beta=4.0, likelihood="gaussian", stddev=0.5
        )

    kl = np.vectorize(integrated_kl)(mean, log_var).sum()
    bernoulli = kl - stats.bernoulli.logpmf(x, special.expit(logits)).sum()
    gaussian = 4 * kl - stats.norm.logpdf(x, logits, 0.5).sum()
    found = transform(losses)(logits, x, mean, log_var)
    np.testing.assert_allclose(found, [bernoulli / 4, gaussian / 4], rtol=1e-5)


def test_vae_loss_with_huge_bf16_logits():
    logits, code = jnp.array([[8192, -8192, 8192]], jnp.bfloat16), jnp.zeros((1, 1), jnp.bfloat16)
    value, grad = jax.value_and_grad(sslax.vae_loss)(logits, jnp.array([[1, 0, 0]]), code, code)
    assert (value, grad.tolist()) == (8192, [[0, 0, 1]])


def test_reparameterize_gives_the_gradient_of_the_second_moment(transform):
    def second_moment(mean, log_var):
        return jnp.mean(sslax.reparameterize(KEY, jnp.full(50_000, mean), log_var) ** 2)

    found = transform(jax.value_and_grad(second_moment, (0, 1)))(1.5, np.log(4.0))
    np.testing.assert_allclose(jax.tree.leaves(found), [1.5**2 + 4, 3, 4], rtol=0.03)


def test_importance_sampling_finds_a_linear_models_evidence(transform, rng):
    w, x = rng.normal(0, 0.5, (2, 3)), rng.normal(size=(4, 3))

    def estimate(key, mean, log_var):
        return sslax.importance_log_likelihood(
            key, lambda z: log_likelihood(z @ w, x, "gaussian"), mean, log_var, 4000
        )

    expected = stats.multivariate_normal(cov=w.T @ w + np.eye(3)).logpdf(x)
    found = transform(estimate)(KEY, np.full((4, 2), 0.2), np.full((4, 2), 0.3))
    np.testing.assert_allclose(found, expected, atol=0.06)


def test_m2_bound_is_tight_at_the_true_posterior(transform, rng):
    losses = rng.normal(50, 2, (4, 3))
    bounds = transform(lambda a, b: [sslax.m2_unlabeled_loss(a, q) for q in (-a, b)])
    tight, loose = bounds(losses, rng.normal(size=(4, 3)))
    assert tight == pytest.approx(-special.logsumexp(-losses, 1).mean(), rel=1e-6)
    assert loose > tight + 0.1


@pytest.mark.parametrize("form", ["non_saturating", "minimax", "least_squares"])
def test_gan_losses(transform, rng, form):
    real, fake = rng.normal(size=(4, 2, 2)), rng.normal(size=(3, 1))
    on_real, on_fake = special.expit(real), special.expit(fake)
    judge = -np.log(on_real).mean() - np.log(1 - on_fake).mean()
    expected = {
        "non_saturating": (judge, -np.log(on_fake).mean()),
        "minimax": (judge, np.log(1 - on_fake).mean()),
        "least_squares": (
            np.mean((real - 1) ** 2) / 2 + np.mean(fake**2) / 2,
            np.mean((fake - 1) ** 2) / 2,
        ),
    }
    losses = transform(
        lambda r, f: (sslax.discriminator_loss(r, f, form), sslax.generator_loss(f, form))
    )
    np.testing.assert_allclose(losses(real, fake), expected[form], rtol=1e-5)


def test_only_the_minimax_generator_saturates():
    caught = jnp.array(-1024, jnp.bfloat16)
    assert jax.value_and_grad(sslax.generator_loss)(caught) == (1024, -1)
    assert jax.value_and_grad(sslax.generator_loss)(caught, "minimax") == (0, 0)
