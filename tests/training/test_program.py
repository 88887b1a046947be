import os
import re
import subprocess
import sys

import jax
import pytest

from sslax.training.assembly import build_program, steps_per_dispatch
from sslax.training.config import load_config
from sslax.training.throughput import random_data


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_published_step_lowers_in_bf16_with_no_loop_in_a_step(platform):
    config = load_config("mixmatch_cifar10", {"precision": "bfloat16"})
    program = build_program(config, *random_data(config))
    (stage,) = program.method.stages
    with jax.set_mesh(program.mesh):
        export = jax.export.export(program.jit_steps(64, stage), platforms=[platform])
        text = export(program.blank, program.data).mlir_module()
    convolutions = re.findall(r"stablehlo\.convolution.*: \((.*)", text)
    # 28 layers, each guessing, forward and backward twice, less the gradient of the images.
    assert len(convolutions) == 4 * 28 - 1
    assert all(types.count("bf16") == 3 for types in convolutions)
    assert "callback" not in text
    # One loop over the steps, and before it one of fixed length that shuffles each stream.
    assert text.count("stablehlo.while") == 3
    assert not re.search(r"\b(while|scan|sort|cond)\[", str(program.step_jaxpr(stage)))
    assert steps_per_dispatch(config, program) == 1  # This is a CPU.


def test_four_devices_share_the_arithmetic(monkeypatch):
    # XLA counts the arithmetic of a loop only once.
    monkeypatch.setattr("sslax.models.convolution._CACHED_POSITIONS", 2**14)
    small = {"model.name": "wide_resnet", "model.depth": 6, "model.stages": 1, "augment.noise": 0}
    config = load_config("mixmatch_digits", small)
    data = random_data(config)

    def flops_per_device(devices):
        program = build_program(config, *data, devices)
        with jax.set_mesh(program.mesh):
            lowered = program.jit_steps(1, *program.method.stages).lower(
                program.blank, program.data
            )
        return lowered.compile().cost_analysis()["flops"]

    assert flops_per_device(jax.devices()) < 0.3 * flops_per_device(jax.devices()[:1])


def test_a_stage_counts_only_the_rows_that_it_reads():
    config = load_config("m2_mnist")
    program = build_program(config, *random_data(config))
    assert list(map(program.rows_per_step, program.method.stages)) == [
        config.method.batch_size,
        config.method.batch_size + config.method.labeled_batch_size,
    ]


def test_every_process_traces_the_same_program():
    """Otherwise the compilation cache misses, and a run with one's own model cannot resume."""
    script = (
        "import jax\n"
        "from sslax.training import assembly, config, throughput\n"
        "run = config.load_config('m2_mnist')\n"
        "program = assembly.build_program(run, *throughput.random_data(run))\n"
        "with jax.set_mesh(program.mesh):\n"
        "    steps = program.jit_steps(1, program.method.stages[-1])\n"
        "    print(steps.lower(program.blank, program.data).as_text())"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert b"stablehlo" in first
    assert hash(first) == hash(second)
