"""What the loop relies on, for every registered method."""

import re
import typing

import chex
import jax
import numpy as np
import pytest

from sslax.data.dataset import from_arrays
from sslax.data.split import draw_split
from sslax.methods.registry import MethodConfig
from sslax.training.assembly import build_method, build_program
from sslax.training.config import load_config
from sslax.training.throughput import random_data

NAMES = [kind.__struct_config__.tag for kind in typing.get_args(MethodConfig)]
each_platform = pytest.mark.parametrize("platform", ["cuda", "tpu"])
SMALL = {
    "data.labels": 12,
    "method.batch_size": 8,
    "model.name": "convnet",
    "model.widths": [4],
    "augment.flip": True,
    "augment.noise": 0.0,
    # Adam would blow up the rounding error in a gradient near zero.
    "optimizer.name": "sgd",
}


@pytest.fixture(scope="module", params=NAMES)
def setup(request):
    config = load_config("mixmatch_digits", SMALL | {"method.name": request.param})
    rng = np.random.default_rng(0)
    dataset = from_arrays(rng.integers(0, 256, (40, 8, 8), np.uint8), np.arange(40) % 3)
    return config, dataset, draw_split(dataset, config.data, 0)


@pytest.fixture(scope="module")
def on_one_device(setup):
    return build_program(*setup, jax.devices()[:1])


@pytest.fixture(scope="module")
def four_steps(on_one_device):
    advance = on_one_device.advancer(2)
    return jax.device_get(advance(advance(on_one_device.init())[0]))


def test_state_keeps_its_types_and_is_donated(on_one_device):
    state = on_one_device.init()
    after, metrics = on_one_device.advancer(2)(state)
    chex.assert_trees_all_equal_shapes_and_dtypes(after, on_one_device.blank)
    chex.assert_tree_all_finite(metrics)
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(state))


def test_resuming_from_the_host_is_exact(on_one_device, four_steps):
    advance = on_one_device.advancer(2)
    saved = jax.device_get(advance(on_one_device.init())[0])
    chex.assert_trees_all_equal(jax.device_get(advance(on_one_device.place(saved))), four_steps)


def test_four_devices_match_one_and_trace_once(setup, on_one_device, four_steps):
    method, traces = build_method(*setup), []
    counted = method._replace(step=lambda *args: traces.append(1) or method.step(*args))
    program = build_program(*setup, method=counted)
    assert len(program.devices) == 4
    assert program.step_jaxpr.eqns
    advance = program.advancer(2)
    state, _ = advance(program.place(jax.device_get(on_one_device.init())))
    chex.assert_trees_all_close(jax.device_get(advance(state)), four_steps, rtol=1e-4, atol=2e-5)
    assert len(traces) == 1


def lowered_text(program, count, platform):
    with jax.set_mesh(program.mesh):
        export = jax.export.export(program.jit_steps(count), platforms=[platform])
        return export(program.blank, program.data).mlir_module()


@each_platform
def test_lowers_for_accelerators(on_one_device, platform):
    assert "callback" not in lowered_text(on_one_device, 2, platform)


@each_platform
def test_the_published_step_lowers_in_bf16_with_no_loop_in_a_step(platform):
    config = load_config("mixmatch_cifar10", {"precision": "bfloat16"})
    program = build_program(config, *random_data(config))
    text = lowered_text(program, 64, platform)
    convolutions = re.findall(r"stablehlo\.convolution.*: \((.*)", text)
    # 28 layers, each guessing, forward and backward twice, less the gradient of the images.
    assert len(convolutions) == 4 * 28 - 1
    assert all(types.count("bf16") == 3 for types in convolutions)
    assert "callback" not in text
    # One loop over the steps, and before it one of fixed length that shuffles each stream.
    assert text.count("stablehlo.while") == 3
    assert not re.search(r"\b(while|scan|sort|cond)\[", str(program.step_jaxpr))


def test_four_devices_share_the_arithmetic():
    config = load_config("mixmatch_digits", {"model.name": "wide_resnet", "model.depth": 10})
    data = random_data(config)

    def flops_per_device(devices):
        program = build_program(config, *data, devices)
        with jax.set_mesh(program.mesh):
            lowered = program.jit_steps(1).lower(program.blank, program.data)
        return lowered.compile().cost_analysis()["flops"]

    assert flops_per_device(jax.devices()) < 0.3 * flops_per_device(jax.devices()[:1])
