import jax
import numpy as np
import pytest
from scipy import stats

from sslax.augment import hashing


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_values_are_uniform_and_independent_across_places_and_nearby_keys(make_key):
    first, second = (np.array(hashing.uniform(make_key(seed), (400, 256))) for seed in (0, 1))
    assert 0 < first.min() < first.max() < 1
    for a, b in [(first, second), (first[:, 1:], first[:, :-1]), (first[1:], first[:-1])]:
        cells, *_ = np.histogram2d(a.ravel(), b.ravel(), 20, [[0, 1]] * 2)
        assert stats.chisquare(cells.ravel()).pvalue > 1e-3
