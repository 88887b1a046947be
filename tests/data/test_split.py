import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslax.data.dataset import against_the_rest, from_arrays
from sslax.data.pools import check_pools, pools
from sslax.data.split import DataConfig, draw_split, visible_labels
from sslax.errors import InputError


def dataset(sizes, unlabeled=0):
    y = np.repeat(np.arange(-1, len(sizes)), [unlabeled, *sizes])
    return from_arrays(np.zeros((len(y), 1)), y)


@given(st.lists(st.integers(1, 40), min_size=2, max_size=6), st.integers(0, 99), st.data())
def test_splits_partition_the_rows_and_cover_every_class(sizes, seed, more):
    labels = more.draw(st.integers(len(sizes), sum(sizes)))
    validation = more.draw(st.integers(0, sum(sizes) - labels))
    data = dataset(sizes, unlabeled=3)
    split = draw_split(data, DataConfig(labels=labels, validation=validation), seed)
    assert (len(split.labeled), len(split.validation)) == (labels, validation)
    assert sorted(np.concatenate(split)) == list(range(sum(sizes) + 3))
    assert set(data.y_train[split.labeled]) == set(range(len(sizes)))
    np.testing.assert_array_equal(np.flatnonzero(visible_labels(data, split) >= 0), split.labeled)


def test_splits_keep_the_proportions_and_follow_the_seed():
    data, config = dataset([600, 300, 100]), DataConfig(labels=20, validation=100)
    first, again, other = (draw_split(data, config, seed) for seed in (0, 0, 1))
    assert np.bincount(data.y_train[first.labeled]).tolist() == [12, 6, 2]
    assert np.bincount(data.y_train[first.validation]).tolist() == [60, 30, 10]
    assert first.labeled.tolist() == again.labeled.tolist() != other.labeled.tolist()


@pytest.mark.parametrize(("labels", "message"), [(1, "fewer than the 2"), (11, "only 10 have")])
def test_impossible_counts(labels, message):
    with pytest.raises(InputError, match=message):
        draw_split(dataset([5, 5], unlabeled=9), DataConfig(labels=labels), 0)


def test_pools():
    data = dataset([2, 2])
    assert len(pools(data, draw_split(data, DataConfig(), 0))["unlabeled"]) == 4
    data = dataset([2], unlabeled=2)
    with pytest.raises(InputError, match="±1"):
        check_pools(data, pools(data, draw_split(data, DataConfig(), 0)), ["labeled"])


def test_positive_classes_against_the_rest():
    data = against_the_rest(dataset([10, 10, 10], unlabeled=5), [0, "2"])
    assert data.y_train.tolist() == [-1] * 5 + [1] * 10 + [0] * 10 + [1] * 10
    config = DataConfig(labels=7, negatives=2, validation=3, positive=(0, 2))
    rows = pools(data, draw_split(data, config, 0))
    sizes = {name: len(pool) for name, pool in rows.items()}
    expected = {"all": 32, "labeled": 9, "unlabeled": 23, "positive": 7, "negative": 2}
    assert sizes == expected | {"domain_a": 2, "domain_b": 7}
    with pytest.raises(InputError, match="names '7'"):
        against_the_rest(dataset([1, 1]), [7])
