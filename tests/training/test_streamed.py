import chex
import jax
import numpy as np
import pytest

from sslax.data.dataset import from_arrays
from sslax.data.split import draw_split
from sslax.training import assembly, streamed
from sslax.training.config import load_config
from sslax.training.streamed import Streamed

SMALL = {"model.widths": [8], "method.batch_size": 8, "data.labels": 10}


def program(x, **settings):
    config = load_config("mixmatch_table", SMALL | settings)
    dataset = from_arrays(x, np.arange(len(x)) % 2)
    return config, assembly.build_program(config, dataset, draw_split(dataset, config.data, 0))


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_streaming_takes_the_very_same_steps(rng, monkeypatch, dtype):
    monkeypatch.setattr(streamed, "PLANNED_STEPS", 7)
    x, results = rng.integers(0, 256, (50, 5)).astype(dtype), []
    for stream in (False, True):
        _, each = program(x, **{"loop.stream": stream})
        assert isinstance(each, Streamed) == stream
        state, losses = each.init(), []
        for count in (2, 33, 33, 2):  # Both prefetched and not, across plans and epochs.
            state, metrics = each.advancer(count, *each.method.stages)(state)
            losses.append(metrics["loss"])
        results.append(jax.device_get((state, losses)))
    chex.assert_trees_all_equal(*results)


def test_large_data_streams_by_itself_in_dispatches_of_bounded_size(rng, monkeypatch):
    x = rng.random((50, 5))
    assert not isinstance(program(x)[1], Streamed)
    monkeypatch.setattr(assembly, "LARGE_BYTES", x.size)
    monkeypatch.setattr(assembly, "DISPATCH_BYTES", 5 * 4 * 5 * 4)  # Five steps of four rows.
    config, large = program(x, steps=400, eval_every=200)
    assert isinstance(large, Streamed)
    assert {shard.data.shape for shard in large.data.x["labeled"].addressable_shards} == {(1, 2, 5)}
    assert assembly.steps_per_dispatch(config, large) == 5
