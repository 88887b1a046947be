import chex
import flax.linen as nn
import jax
import numpy as np
import pytest

from sslax.errors import InputError
from sslax.methods import fake_pool
from sslax.methods.segmentation import Masking
from sslax.methods.text_synthesis import remember
from sslax.training.assembly import Own, build_parts
from sslax.training.config import load_config


class Constant(nn.Module):
    value: float

    @nn.compact
    def __call__(self, x):
        return 0 * x + self.param("value", lambda key: np.float32(self.value))


class Scaled(nn.Module):
    @nn.compact
    def __call__(self, x):
        return x * self.param("scale", lambda key: np.float32(2))


def cyclegan(rng, **settings):
    """Networks so plain that a step can be worked out by hand."""
    settings = {f"method.{key}": value for key, value in settings.items()}
    config = load_config("attention_cyclegan_pasted", {"method.edge_rounds": 0} | settings)
    modules = {"generator_a": Constant(0.5), "generator_b": Constant(-0.3)}
    modules |= {"discriminator_a": Scaled(), "discriminator_b": Scaled()}
    if config.method.attention:
        modules |= {"attention_a": Scaled(), "attention_b": Constant(1.0)}
    method = config.method.build(build_parts(config, (3, 3, 1), 2, own=Own(modules)))
    a, b = rng.uniform(-1, 1, (2, 4, 3, 3, 1)).astype(np.float32)
    batch = {"domain_a": {"x": a}, "domain_b": {"x": b}}
    return method, method.init(jax.random.key(0)), batch, method.draw(jax.random.key(1))


def test_a_cyclegan_step_has_the_papers_losses(rng):
    paper = {"form": "least_squares", "judge": "patches", "cycle_weight": 10.0}
    prior = {"sparsity_weight": 1.0, "agreement_weight": 1.0, "softness_weight": 0.0}
    method, state, batch, drawn = cyclegan(rng, **paper, **prior)
    _, metrics = jax.jit(method.stages[0].step)(state, batch, drawn)

    def cross(domain, x):
        logits = 2 * x if domain == "a" else 0 * x + 1
        mask = 1 / (1 + np.exp(-logits))
        painted = np.tanh(np.arctanh(0.95 * x) + (0.5 if domain == "a" else -0.3))
        return mask * painted + (1 - mask) * x, mask

    expected = 0
    for domain, other in ("ab", "ba"):
        x, real = (batch[f"domain_{name}"]["x"].astype(float) for name in (domain, other))
        fake, mask = cross(domain, x)
        returned, mask_back = cross(other, fake)
        expected += ((2 * fake - 1) ** 2).mean() / 2 + 10 * np.abs(returned - x).mean()
        expected += mask.mean() + np.abs(mask - mask_back).mean()
        expected += ((2 * real - 1) ** 2).mean() / 2 + ((2 * fake) ** 2).mean() / 2
    assert metrics["loss"] == pytest.approx(expected, rel=1e-5)


def test_the_second_phase_freezes_attention_and_hides_the_background(rng):
    method, before, batch, drawn = cyclegan(rng, visible_above=0.5)
    after, _ = jax.jit(method.stages[1].step)(before, batch, drawn)
    moved = {
        name
        for name in before.params
        if jax.tree.leaves(before.params[name]) != jax.tree.leaves(after.params[name])
    }
    assert moved == {f"{kind}_{d}" for kind in ("generator", "discriminator") for d in "ab"}
    chex.assert_trees_all_equal(after.buffers["fakes_b"]["shown"] == 0, batch["domain_a"]["x"] < 0)


def test_without_attention_it_is_plain_cyclegan(rng):
    method, state, batch, _ = cyclegan(rng, attention=False)
    assert (len(method.stages), len(state.params), [*method.outputs]) == (1, 4, ["translate"])
    x, y = batch["domain_a"]["x"], np.array([0, 1, -1, 1])
    expected = np.tanh(np.arctanh(0.95 * x) + np.where(y == 1, -0.3, 0.5)[:, None, None, None])
    np.testing.assert_allclose(method.outputs["translate"](state, (x, y)), expected, atol=1e-5)


def test_the_pool_shows_old_fakes_half_of_the_time_and_none_that_it_never_had():
    def step(pool, inputs):
        pool = fake_pool.swap(pool, inputs[0], fake_pool.draw(inputs[1], 10, 4, 0.5))
        return pool, pool["shown"]

    fakes = np.arange(1, 1201, dtype=np.float32).reshape(300, 4)
    keys = jax.random.split(jax.random.key(0), 300)
    _, shown = jax.lax.scan(step, fake_pool.empty(10, 4, ()), (fakes, keys))
    assert shown.min() >= 1
    assert (shown <= fakes).all()
    assert 0.45 < np.mean(shown < fakes) < 0.55
    assert np.bincount(np.int32(shown).ravel()).max() == 2  # Once as it fills a slot, once later.


def test_a_collapse_is_named():
    collapse = Masking(least_coverage=0.2).collapse
    assert collapse({"test_coverage": 0.0}) is None  # While text synthesis ranks captions.
    assert collapse({"coverage_a": 0.2, "coverage_b": 0.3, "loss": 0.0}) is None
    assert "all 0 (coverage_b" in collapse({"coverage_a": 0.2, "coverage_b": 0.03})
    assert "all 1" in collapse({"coverage": 0.999})


@pytest.mark.parametrize(
    ("name", "settings", "shape", "classes", "message"),
    [
        ("attention_cyclegan_pasted", {}, (8, 8, 3), 10, "two domains"),
        ("attention_cyclegan_pasted", {}, (8,), 2, "needs images"),
        ("attention_cyclegan_pasted", {"model.name": "mlp"}, (8, 8, 3), 2, "unet"),
        ("text_synthesis_pasted", {}, (8, 8, 3), 2, "needs captions"),
        ("cam_pasted", {"model.name": "unet"}, (8, 8, 3), 2, "mlp or convnet"),
    ],
)
def test_unsuitable_data_and_models_are_refused(name, settings, shape, classes, message):
    config = load_config(name, settings)
    with pytest.raises(InputError, match=message):
        config.method.build(build_parts(config, shape, classes))


def test_probes_are_the_latest_distinct_captions():
    probes = np.zeros((3, 1), np.float32)
    for text, expected in [(1, [1, 1, 1]), (2, [2, 1, 1]), (1, [2, 1, 1]), (3, [3, 2, 1])]:
        probes = remember(probes, np.float32([text]))
        assert probes.ravel().tolist() == expected
