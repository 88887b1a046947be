"""Each relative's loss at one step, against its formula on a linear model in NumPy."""

import jax
import numpy as np
import pytest
from scipy import special, stats

from sslax.errors import InputError
from sslax.training.assembly import build_parts
from sslax.training.config import Config
from sslax.training.tables import override, parse

RNG = np.random.default_rng(0)
X, U, Y = RNG.normal(size=(4, 3)), RNG.normal(size=(4, 3)), np.array([0, 1, 1, 1])
LIVE, AVERAGE = 4 * RNG.normal(size=(2, 3, 2))
WEAK, STRONG, TEACHER = (special.softmax(z, 1) for z in (U @ LIVE, U / 2 @ LIVE, U @ AVERAGE))
RAMP = 100 / (0.4 * 1000)


def hard_loss(probs, predicted, threshold):
    return np.mean((probs.max(1) >= threshold) * -np.log(predicted[range(4), probs.argmax(1)]))


def one_step(name, **settings):
    ratio = {"unlabeled_ratio": 1} if name in ("fixmatch", "uda") else {}
    keys = {
        f"method.{key}": value
        for key, value in ({"name": name, "batch_size": 4} | ratio | settings).items()
    }
    config = parse(override({}, {"steps": 1000, "model.widths": []} | keys), Config)
    parts = build_parts(config, (3,), 2)._replace(strong_augment=lambda key, x: x / 2)
    method, key = config.method.build(parts), jax.random.key(0)
    live, average = (
        {"model": {"Dense_0": {"kernel": w, "bias": np.zeros(2)}}} for w in (LIVE, AVERAGE)
    )
    state = jax.jit(method.init)(key)._replace(step=100, params=live, average=average)
    batch = {"labeled": {"x": X, "y": Y}, "all": {"x": U, "index": np.arange(4)}}
    return jax.jit(method.stages[0].step)(state, batch, key)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pseudo_label", RAMP * hard_loss(WEAK, WEAK, 0.95)),
        ("entropy_minimization", RAMP * 0.06 * stats.entropy(WEAK, axis=1).mean()),
        ("mean_teacher", RAMP * 50 * np.mean((WEAK - TEACHER) ** 2)),
        ("fixmatch", hard_loss(WEAK, STRONG, 0.95)),
        ("uda", np.mean((WEAK.max(1) >= 0.8) * stats.entropy(WEAK**2.5, STRONG, axis=1))),
    ],
)
def test_the_loss(name, expected):
    _, metrics = one_step(name)
    labeled = -special.log_softmax(X @ LIVE, 1)[range(4), Y].mean()
    assert expected > 0
    assert metrics["unlabeled_loss"] == pytest.approx(expected, rel=1e-4)
    assert metrics["loss"] == pytest.approx(labeled + expected, rel=1e-5)


def test_alignment_to_a_given_prior():
    state, metrics = one_step("pi_model", class_prior=[9, 1])
    aligned = WEAK * [9, 1] / (WEAK @ [9, 1])[:, None]
    assert metrics["unlabeled_loss"] == pytest.approx(
        RAMP * 10 * np.mean((WEAK - aligned) ** 2), rel=1e-4
    )
    np.testing.assert_allclose(
        state.buffers["alignment"]["recent"][99:101], [[0.5, 0.5], WEAK.mean(0)], rtol=1e-5
    )
    np.testing.assert_allclose(state.buffers["alignment"]["prior"], [0.9, 0.1])


def test_alignment_learns_the_labels_shares():
    state, _ = one_step("fixmatch", align=True)
    np.testing.assert_allclose(state.buffers["alignment"]["prior"], [0.49975, 0.50025], rtol=1e-6)
    with pytest.raises(InputError, match="3 shares for 2 classes"):
        one_step("mixmatch", class_prior=[1, 1, 1])
    with pytest.raises(InputError, match="none to align"):
        one_step("vat", align=True)
