"""What the loop relies on, for every stage of every registered method."""

import collections
import typing

import chex
import jax
import numpy as np
import pytest

from sslax.data.annotations import annotate
from sslax.data.dataset import from_arrays
from sslax.data.split import draw_split
from sslax.methods.registry import MethodConfig
from sslax.training.assembly import build_method, build_program
from sslax.training.config import Config
from sslax.training.tables import override, parse

NAMES = [kind.__struct_config__.tag for kind in typing.get_args(MethodConfig)]
SMALL = {
    "steps": 40,
    "data.labels": 12,
    "method.batch_size": 8,
    "model.name": "convnet",
    "model.widths": [4],
    # Adam would blow up the rounding error in a gradient near zero.
    "optimizer.name": "sgd",
}
PLAIN = {"model.name": "mlp", "strong_augment.rand_augment": "none"}
UNET = {
    "model.name": "unet",
    "model.blocks": 0,
    "model.discriminator_widths": [4],
    "method.edge_rounds": 0,
}
PARTICULAR = {
    "mixmatch": {"augment.flip": True},
    "pseudo_label": {"model.name": "mlp", "method.threshold": 0.5, "method.align": True},
    "entropy_minimization": {"model.name": "mlp"},
    "pi_model": {"model.name": "mlp", "augment.noise": 0.1},
    "uda": PLAIN,
    "flexmatch": PLAIN,
    "freematch": PLAIN,
    "softmatch": PLAIN,
    "pu": {"model.name": "mlp"},
    "autoencoder": {"method.latent": 3, "method.sparsity": "kl"},
    "stacked_autoencoder": {"model.name": "mlp", "model.activation": "sigmoid"},
    "m2": {"model.name": "mlp", "method.m2_widths": [4], "method.m2_latent": 2},
    "cyclegan": UNET | {"method.pool_size": 10, "method.foreign_share": 0.3},
    "text_synthesis": UNET,
}


def two_dispatches(program, state, between=lambda state: state):
    """Takes four steps in each stage. The schedules do not mind that the stages are cut short."""
    for stage in program.method.stages:
        advance = program.advancer(2, stage)
        state, metrics = advance(between(advance(state)[0]))
    return jax.device_get((state, metrics))


@pytest.fixture(scope="module", params=NAMES)
def setup(request):
    name = request.param
    config = parse(override({}, SMALL | {"method.name": name} | PARTICULAR.get(name, {})), Config)
    rng = np.random.default_rng(0)
    dataset = from_arrays(rng.integers(0, 256, (40, 6, 6), np.uint8), np.arange(40) % 2)
    dataset = annotate(dataset, {"captions_train": rng.choice(["dark", "very light"], (40, 2))})
    return config, dataset, draw_split(dataset, config.data, 0)


@pytest.fixture(scope="module")
def on_one_device(setup):
    return build_program(*setup, jax.devices()[:1])


@pytest.fixture(scope="module")
def unbroken(on_one_device):
    return two_dispatches(on_one_device, on_one_device.init())


def test_state_keeps_its_types_and_is_donated(on_one_device):
    first = on_one_device.init()
    state, metrics = two_dispatches(on_one_device, first)
    chex.assert_trees_all_equal_shapes_and_dtypes(state, on_one_device.blank)
    chex.assert_tree_all_finite((state, metrics))
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(first))


def test_resuming_from_the_host_is_exact(on_one_device, unbroken):
    def through_the_host(state):
        return on_one_device.place(jax.device_get(state))

    resumed = two_dispatches(on_one_device, on_one_device.init(), through_the_host)
    chex.assert_trees_all_equal(resumed, unbroken)


def test_four_devices_match_one_and_trace_once(setup, on_one_device, unbroken):
    method, traces = build_method(*setup), collections.Counter()

    def counted(stage):
        return stage._replace(step=lambda *args: traces.update([stage.name]) or stage.step(*args))

    program = build_program(
        *setup, method=method._replace(stages=tuple(map(counted, method.stages)))
    )
    assert len(program.devices) == 4
    assert all(map(program.rows_per_step, program.method.stages))
    found = two_dispatches(program, program.place(jax.device_get(on_one_device.init())))
    chex.assert_trees_all_close(found, unbroken, rtol=1e-3, atol=1e-4)
    assert traces == {stage.name: 1 for stage in method.stages}


def test_lowers_for_accelerators(on_one_device):
    for stage in on_one_device.method.stages:
        with jax.set_mesh(on_one_device.mesh):
            export = jax.export.export(on_one_device.jit_steps(2, stage), platforms=["cuda", "tpu"])
            assert "callback" not in export(on_one_device.blank, on_one_device.data).mlir_module()
