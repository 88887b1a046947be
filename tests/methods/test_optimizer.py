import jax
import numpy as np

from sslax.methods.optimizer import OptimizerConfig


def test_sgd_follows_its_schedule_and_decays_only_kernels():
    config = OptimizerConfig("sgd", 0.1, "cosine", warmup_steps=2, momentum=0, weight_decay=0.5)
    optimizer, params = config.build(steps=6), {"kernel": np.ones((1, 1)), "bias": np.ones(1)}
    state, changes, update = optimizer.init(params), [], jax.jit(optimizer.update)
    for _ in range(6):
        change, state = update(params, state, params)
        changes.append([-change["bias"].item(), -change["kernel"].item()])
    rates = [0, 0.05, *(0.05 * (1 + np.cos(np.pi * np.arange(4) / 4)))]
    np.testing.assert_allclose(changes, np.outer(rates, [1, 1.5]), atol=1e-7)
