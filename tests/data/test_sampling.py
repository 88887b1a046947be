import jax
import numpy as np
import pytest
from scipy import stats

from sslax.data.sampling import batch_positions


def sample(seed, steps, batch_size, pool_size):
    draw = jax.vmap(lambda step: batch_positions(np.uint32(seed), step, batch_size, pool_size))
    return np.ravel(jax.jit(draw)(np.asarray(steps)))


@pytest.mark.parametrize("pool_size", [1, 7, 1000])
def test_each_epoch_visits_every_row_once(pool_size):
    epochs = sample(0, range(pool_size), 16, pool_size).reshape(16, pool_size)
    np.testing.assert_array_equal(np.sort(epochs), np.tile(np.arange(pool_size), (16, 1)))


def test_orders_are_uniform():
    _, counts = np.unique(sample(1, range(6000), 4, 4).reshape(-1, 4), axis=0, return_counts=True)
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.01


def test_late_steps_of_a_large_pool_are_well_mixed():
    first, second = (sample(seed, [2**22], 1000, 600_000) for seed in (0, 1))
    assert stats.kstest(first / 600_000, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.1
    assert len(np.intersect1d(first, second)) < 10
