import collections
import shutil
import tracemalloc

import numpy as np
import pytest

from sslax.data import blocks, cache, npz
from sslax.data.description import describe
from sslax.data.npz import read_npz
from sslax.data.resizing import at_side
from sslax.errors import InputError


@pytest.fixture(autouse=True)
def everything_is_large(tmp_path, monkeypatch):
    monkeypatch.setenv("SSLAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 10_000)
    for module in (cache, npz):
        monkeypatch.setattr(module, "LARGE_BYTES", 10_000)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_large_array_is_checked_and_described_without_being_loaded(tmp_path, rng, save):
    x = rng.integers(0, 9, (4000, 2000)).astype(np.float32)
    save(tmp_path / "a.npz", x_train=x)
    tracemalloc.start()
    description = describe(dataset := read_npz(tmp_path / "a.npz"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * x.nbytes
    np.testing.assert_array_equal(dataset.x_train, x)
    np.testing.assert_allclose(description.scale, x.std(0, np.float64))


@pytest.mark.parametrize("kept", [None, 0, 5, 60, 5000, -1])
def test_a_truncated_or_missing_cache_file_is_made_again(tmp_path, rng, kept):
    np.savez(tmp_path / "a.npz", x_train=(x := rng.random((300, 6, 6))))
    small = np.array(at_side(read_npz(tmp_path / "a.npz"), 3).x_train)
    for file in (files := list((tmp_path / "cache").rglob("*.npy"))):
        file.unlink() if kept is None else file.write_bytes(file.read_bytes()[:kept])
    assert len(files) == 3
    np.testing.assert_array_equal((dataset := read_npz(tmp_path / "a.npz")).x_train[..., 0], x)
    np.testing.assert_array_equal(at_side(dataset, 3).x_train, small)


def test_a_changed_file_replaces_its_copy_and_leaves_a_running_reader_alone(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=np.zeros((300, 50)))
    before = read_npz(tmp_path / "a.npz")
    np.savez(tmp_path / "a.npz", x_train=np.ones((301, 50)))
    assert read_npz(tmp_path / "a.npz").x_train.all()
    assert not before.x_train.any()
    assert len(list((tmp_path / "cache").rglob("*.npy"))) == 1


def test_two_large_domains_are_joined_on_disk(tmp_path, rng):
    a, b = rng.random((700, 6, 6, 1)), rng.random((400, 6, 6, 1))
    np.savez(tmp_path / "a.npz", a_train=a, b_train=b)
    x = read_npz(tmp_path / "a.npz").x_train
    np.testing.assert_array_equal(x, np.concatenate([a, b]))
    assert isinstance(x.base, np.memmap)


def test_a_bad_value_in_a_late_block_is_placed(tmp_path):
    x = np.zeros((900, 50))
    x[777, 3] = np.nan
    np.savez(tmp_path / "a.npz", x_train=x)
    with pytest.raises(InputError, match="first in row 777"):
        read_npz(tmp_path / "a.npz")


def test_large_arrays_of_objects_are_not_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=np.arange(20_000).astype(object))
    with pytest.raises(InputError, match="plain arrays"):
        read_npz(tmp_path / "a.npz")


def test_a_disk_without_room_is_refused_before_writing(tmp_path, monkeypatch):
    np.savez(tmp_path / "a.npz", x_train=np.zeros((300, 50)))
    usage = collections.namedtuple("Usage", "free")(1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    with pytest.raises(InputError, match="make room, or set SSLAX_CACHE"):
        read_npz(tmp_path / "a.npz")
    assert not list((tmp_path / "cache").rglob("*.npy"))
