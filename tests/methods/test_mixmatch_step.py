"""One whole step against the reference's separate passes, written plainly."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sslax.training.assembly import build_parts
from sslax.training.config import load_config

B, STEP = 6, 20_000


@pytest.mark.parametrize("views", [2, 1])
def test_one_step_equals_separate_passes(rng, views):
    overrides = {
        "model.depth": 6,
        "model.stages": 1,
        "model.width": 0.5,
        "method.batch_size": B,
        "method.num_augmentations": views,
        "method.ramp_steps": 4 * STEP,
    }
    config = load_config("mixmatch_cifar10", overrides)
    parts = build_parts(config, (4, 4, 3), 5)
    method, network = config.method.build(parts), config.model.build((4, 4, 3), 5, jnp.float32)
    x, u = rng.normal(size=(2, B, 4, 4, 3)).astype(np.float32)
    y = rng.integers(0, 5, B)
    batch = {"labeled": {"x": x, "y": y}, "unlabeled": {"x": u}}
    state = jax.jit(method.init)(jax.random.key(0))
    stats = state.buffers["model"]["batch_stats"] | {"count": jnp.array(STEP)}
    params = state.params["model"]
    # An average far from the live weights shows up if guessing uses it.
    average = jax.tree.map(np.zeros_like, state.average)
    state = state._replace(step=STEP, average=average, buffers={"model": {"batch_stats": stats}})
    (key, _, _), (partners, weights) = drawn = jax.jit(method.draw)(jax.random.key(1))

    def one_pass(params, rows):
        variables = {"params": params, "batch_stats": stats}
        return network.apply(variables, rows, train=True, mutable=["batch_stats"])

    def plain_loss(moved):
        inputs = config.augment(key, jnp.concatenate([x, np.repeat(u, views, 0)]))
        passes = [one_pass(params, inputs[B + k :: views])[0] for k in range(views)]
        guess = (sum(map(jax.nn.softmax, passes)) / views) ** 2
        guess /= guess.sum(1, keepdims=True)
        targets = jnp.concatenate([np.eye(5)[y], jnp.repeat(guess, views, 0)])
        inputs = (weights * inputs.T + (1 - weights) * inputs[partners].T).T
        targets = (weights * targets.T + (1 - weights) * targets[partners].T).T
        passes = [one_pass(moved, inputs[k :: views + 1]) for k in range(views + 1)]
        logits = jnp.stack([logits for logits, _ in passes], 1).reshape(-1, 5)
        labeled = -(targets[:B] * jax.nn.log_softmax(logits[:B])).sum(1).mean()
        unlabeled = ((targets[B:] - jax.nn.softmax(logits[B:])) ** 2).mean()
        return labeled + 75 / 4 * unlabeled, passes[0][1]

    (loss, buffers), grads = jax.jit(jax.value_and_grad(plain_loss, has_aux=True))(params)
    after, metrics = jax.jit(method.stages[0].step)(state, batch, drawn)

    assert metrics["loss"] == pytest.approx(float(loss), rel=1e-5)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=2e-7), after.buffers["model"], buffers
    )
    first_moment = after.optimizers[0][0][0].mu["model"]

    def check(old, grad, moment, new, average):
        old, grad = np.array(old, float), np.array(grad, float)
        np.testing.assert_allclose(moment, 0.1 * grad, atol=1e-6)
        # Adam's first step is the gradient's sign, which rounding decides where it is tiny.
        sure = np.abs(grad) > 1e-4
        expected = old * (1 - 4e-5 * (old.ndim > 1)) - 0.002 * grad / (np.abs(grad) + 1e-8)
        np.testing.assert_allclose(np.array(new)[sure], expected[sure], atol=3e-7)
        np.testing.assert_allclose(average, 0.001 * new, rtol=1e-4)

    jax.tree.map(check, params, grads, first_moment, after.params["model"], after.average["model"])
