import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special, stats

import sslax


def squared(logits, targets):
    return np.mean((special.softmax(logits, -1) - targets) ** 2)


def cross_entropy(logits, targets):
    return -np.mean(np.sum(targets * special.log_softmax(logits, -1), -1))


LOSSES = {
    "squared": (sslax.consistency_loss, squared),
    "kl": (
        functools.partial(sslax.consistency_loss, distance="kl"),
        lambda z, t: cross_entropy(z, t) - stats.entropy(t, axis=-1).mean(),
    ),
    "entropy": (
        lambda z, t: sslax.entropy_loss(z),
        lambda z, t: stats.entropy(special.softmax(z, -1), axis=-1).mean(),
    ),
    "mixmatch": (
        lambda z, t: sslax.mixmatch_loss(z[:2], t[:2], z[2:], t[2:], 75.0),
        lambda z, t: cross_entropy(z[:2], t[:2]) + 75 * squared(z[2:], t[2:]),
    ),
}
each_loss = pytest.mark.parametrize(("loss", "reference"), LOSSES.values(), ids=LOSSES)


@each_loss
def test_value_and_gradient_match_numpy(transform, rng, loss, reference):
    logits, targets = rng.normal(size=(6, 4)), rng.dirichlet(np.ones(4), 6)
    value, grad = transform(jax.value_and_grad(loss))(logits, targets)
    assert value == pytest.approx(reference(logits, targets), rel=1e-5)
    expected = optimize.approx_fprime(logits.ravel(), lambda z: reference(z.reshape(6, 4), targets))
    np.testing.assert_allclose(grad.ravel(), expected, atol=1e-5)


@each_loss
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_one_hot_targets_and_huge_logits(rng, loss, reference, dtype):
    targets, value_and_grad = np.eye(4)[[0, 1, 2, 3, 0, 1]], jax.jit(jax.value_and_grad(loss))
    for scale in (1, 1e4, 1e30):
        logits = jnp.array(scale * rng.normal(size=(6, 4)), dtype)
        value, grad = value_and_grad(logits, jnp.array(targets, dtype))
        assert value.dtype == jnp.float32
        assert value == pytest.approx(reference(np.array(logits, float), targets), rel=1e-5)
        assert jnp.isfinite(grad).all()


@each_loss
def test_a_masked_class_is_left_out(loss, reference):
    logits, targets = np.array([[1.0, 0, -np.inf]] * 3), np.array([[0.5, 0.5, 0]] * 3)
    value, grad = jax.jit(jax.value_and_grad(loss))(logits, targets)
    assert value == pytest.approx(reference(np.maximum(logits, -1e3), targets), rel=1e-5)
    assert jnp.isfinite(grad).all()


@pytest.mark.parametrize("distance", ["squared", "kl"])
def test_no_gradient_reaches_the_targets(distance):
    grad = jax.grad(sslax.consistency_loss, 1)(jnp.zeros((1, 2)), jnp.array([[0.9, 0.1]]), distance)
    np.testing.assert_array_equal(grad, 0)


def test_shapes_do_not_broadcast():
    with pytest.raises(AssertionError, match="shape"):
        sslax.consistency_loss(jnp.zeros((3, 3)), jnp.zeros(3))
