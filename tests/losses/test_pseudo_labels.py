import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import sslax


@pytest.fixture
def batch(rng):
    return rng.normal(size=(16, 3)), rng.dirichlet(np.full(3, 0.3), 16)


def test_fixmatch_and_uda(transform, batch):
    logits, probs = batch

    def losses(logits, probs):
        both = sslax.fixmatch_loss, sslax.uda_loss
        return [jax.value_and_grad(loss, (0, 1))(logits, probs) for loss in both]

    predicted, sharp = special.softmax(logits, 1), special.softmax(np.log(probs) / 0.4, 1)
    cases = [(np.eye(3)[probs.argmax(1)], 0.95), (sharp, 0.8)]
    for (value, grads), (targets, threshold) in zip(transform(losses)(*batch), cases, strict=True):
        mask = probs.max(1) >= threshold
        assert 0 < mask.sum() < 16
        assert value == pytest.approx(
            np.mean(mask * stats.entropy(targets, predicted, axis=1)), rel=1e-5
        )
        np.testing.assert_allclose(grads[0], mask[:, None] * (predicted - targets) / 16, atol=1e-7)
        np.testing.assert_array_equal(grads[1], 0)


def test_flexmatch_by_hand(transform):
    # Class 0 has four, class 1 has two and three are unused: thresholds 0.95, 0.95 / 3 and 0.
    memory = np.array([0, 0, 0, 0, 1, 1, -1, -1, -1])
    probs = np.array(
        [[0.9, 0.1, 0], [0.3, 0.4, 0.3], [0.96, 0, 0.04], [0, 0, 1], [0.33, 0.33, 0.34]]
    )
    weights, after = transform(sslax.flexmatch_weights)(memory, probs, np.array([6, 0, 4, 7, 8]))
    assert weights.tolist() == [0, 1, 1, 1, 1]
    assert after.tolist() == [0, 0, 0, 0, 0, 1, -1, 2, -1]
    # While unused examples outnumber every class, all thresholds stay low.
    memory = np.array([0, 0, -1, -1, -1, -1, -1, -1, -1])
    assert sslax.flexmatch_weights(memory, probs[:1], np.array([6]))[0] == 1


def test_freematch(transform, batch):
    logits, probs = batch

    def step(logits, probs):
        weights, state = sslax.freematch_weights(sslax.FreeMatchState.initial(3), probs, 0.1)
        return weights, state, sslax.freematch_fairness(logits, weights, state)

    weights, state, fairness = transform(step)(*batch)
    seen = probs.max(1).mean(), probs.mean(0), np.bincount(probs.argmax(1)) / 16
    tau, m, h = (0.1 / 3 + 0.9 * new for new in seen)
    np.testing.assert_allclose(np.hstack(state), np.r_[tau, m, h], rtol=1e-5)
    mask = probs.max(1) >= tau * m[probs.argmax(1)] / m.max()
    assert 0 < mask.sum() < 16
    np.testing.assert_array_equal(weights, mask)
    accepted = special.softmax(logits, 1)[mask]
    a, b = m / h, accepted.mean(0) / np.bincount(accepted.argmax(1))
    assert fairness == pytest.approx(a / a.sum() @ np.log(b / b.sum()), rel=1e-5)


@pytest.mark.parametrize(("weight", "expected"), [(0, 0), (1, 2 / 3 * np.log(1e-12))])
def test_fairness_with_empty_bins(weight, expected):
    state, logits = sslax.FreeMatchState.initial(3), jnp.array([[2.0, 0, 0]] * 2)
    value, grad = jax.value_and_grad(sslax.freematch_fairness)(
        logits, jnp.full(2, weight * 1.0), state
    )
    assert value == pytest.approx(expected, rel=1e-5)
    assert jnp.isfinite(grad).all()


def test_softmatch_over_two_batches(transform, batch):
    batches = np.split(batch[1], 2)

    def two_steps(first, second):
        _, state = sslax.softmatch_weights(sslax.SoftMatchState.initial(3), first, 0.2)
        return sslax.softmatch_weights(state, second, 0.2)[0]

    m, mean, variance = batches[0].mean(0), 1 / 3, 1
    for probs in batches:
        m = 0.2 * m + 0.8 * probs.mean(0)
        confidence = (probs / m).max(1) / (probs / m).sum(1)
        mean = 0.2 * mean + 0.8 * confidence.mean()
        variance = 0.2 * variance + 0.8 * confidence.var(ddof=1)
    expected = np.exp(-2 * np.minimum(confidence - mean, 0) ** 2 / variance)
    assert expected.min() < 0.5
    np.testing.assert_allclose(transform(two_steps)(*batches), expected, rtol=1e-3)


def test_alignment_is_bayes_rule_for_a_new_prior(transform, batch):
    likelihoods, old, new = batch[1], np.array([0.7, 0.2, 0.1]), np.array([0.1, 0.3, 0.6])
    before, after = (likelihoods * prior / (likelihoods @ prior)[:, None] for prior in (old, new))
    np.testing.assert_allclose(
        transform(sslax.align_distribution)(before, old, new), after, atol=1e-5
    )


@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1), ("bfloat16", 1), ("float32", 8)])
def test_vat_finds_a_linear_boundarys_normal(transform, rng, dtype, scale):
    # With two classes the Hessian has rank one, so one step of power iteration is exact.
    w, x = (
        np.float32([[3, 0], [0, 4], [1, 1]]) / 5 * scale,
        jnp.array(rng.normal(size=(5, 3)), dtype),
    )
    perturb = transform(lambda key, x: sslax.vat_perturbation(key, lambda v: v @ w, x, 2.0))
    found = np.array(perturb(jax.random.key(0), x), float)
    np.testing.assert_allclose(found * np.sign(found[:, :1]), [[1.2, -1.6, 0]] * 5, atol=0.02)


def test_vat_on_a_flat_model_and_its_loss(transform, batch):
    flat = sslax.vat_perturbation(jax.random.key(0), lambda v: 0 * v, jnp.ones((2, 3)))
    np.testing.assert_array_equal(flat, 0)
    logits, probs = batch
    value, grad = transform(jax.value_and_grad(sslax.vat_loss, 1))(logits, np.log(probs))
    assert value == pytest.approx(
        stats.entropy(special.softmax(logits, 1), probs, axis=1).mean(), rel=1e-5
    )
    np.testing.assert_array_equal(grad, 0)
