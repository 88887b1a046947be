import signal

import jax
import numpy as np
import pytest

from sslax.data.sources import digits
from sslax.data.split import draw_split
from sslax.errors import Interrupted
from sslax.training import loop
from sslax.training.assembly import build_program
from sslax.training.config import load_config
from sslax.training.metrics import Record


@pytest.fixture(scope="module")
def setup():
    small = {"steps": 80, "model.widths": [8, 4], "loop.steps_per_dispatch": 8}
    config, data = (
        load_config(
            "stacked_ae_mnist", small | {"method.pretrain_share": 0.6, "method.head_share": 0.1}
        ),
        digits(),
    )
    return config, build_program(config, data, draw_split(data, config.data, 0), jax.devices()[:1])


def test_each_stage_moves_only_its_own_layers(setup):
    _, program = setup
    state, moved = program.init(), []
    for stage in program.method.stages:
        before = jax.tree.map(np.array, state.params)
        state, _ = program.advancer(8, stage)(state)
        same = jax.tree.map(np.array_equal, before, state.params)
        moved.append((stage.end, [group for group in same if not jax.tree.all(same[group])]))
    assert moved == [
        (24, ["decoder0", "encoder0"]),
        (48, ["decoder1", "encoder1"]),
        (56, ["head"]),
        (80, ["encoder0", "encoder1", "head"]),
    ]


def test_a_run_resumes_inside_its_stage(setup, tmp_path, monkeypatch):
    unbroken = loop.train(*setup, None)
    add, calls = Record.add, []

    def add_then_interrupt(*args):
        add(*args)
        calls.append(1)
        if len(calls) == 4:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Record, "add", add_then_interrupt)
    with pytest.raises(Interrupted):
        loop.train(*setup, tmp_path)
    resumed = loop.train(*setup, tmp_path)
    assert resumed.resumed_from_step == 32
    jax.tree.map(np.testing.assert_array_equal, resumed.state, unbroken.state)
