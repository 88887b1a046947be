import numpy as np
import pytest

from sslax.data import sources
from sslax.data.dataset import from_arrays
from sslax.data.split import DataConfig
from sslax.errors import InputError

X = np.arange(6 * 5 * 6 * 3, dtype=np.uint8).reshape(6, 5, 6, 3)
Y = np.array([0, 1, -1, 2, -1, 1])


@pytest.fixture
def load(tmp_path):
    def load(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return sources.load(DataConfig(str(tmp_path / "data.npz")))

    return load


@pytest.mark.parametrize(
    "arrays",
    [
        {"X_train": X, "Y_train": Y, "notes": np.array([{}], object)},
        {"x_train": X.transpose(0, 3, 1, 2), "y_train": Y[:, None]},
        {"x_train": np.asfortranarray(X), "y_train": np.where(Y < 0, np.nan, Y)},
        {"x_train": X, "y_train": Y.astype(np.int8), "classes": [0, 1, 2]},
        {"x_train": X, "y_train": Y[:, None] == np.arange(3)},
        {"x_train": X, "y_train": ["0", "1", "", "2", "-1", "1"]},
        {"x_train": X, "y_train": Y.astype(bytes)},
        {"x_train": X, "y_train": ["0", "1", np.nan, "2", np.nan, "1"]},
    ],
)
def test_other_ways_to_save_give_the_clean_dataset(load, arrays):
    clean, other = load(x_train=X, y_train=Y), load(**arrays)
    np.testing.assert_array_equal(other.y_train, Y)
    assert other.classes == ("0", "1", "2")
    assert other.fingerprint() == clean.fingerprint()


@pytest.mark.parametrize("names", [["a", "b"], [3, 7]])
def test_labels_from_pandas(names):
    data = from_arrays(X[:4], np.array([names[1], None, np.nan, names[0]], object))
    assert (data.y_train.tolist(), data.classes) == ([1, -1, -1, 0], tuple(map(str, names)))


def test_labels_are_optional(load):
    assert load(x_train=X).y_train.tolist() == [-1] * 6


def test_labels_need_not_start_at_zero(load):
    data = load(x_train=X[:3, ..., 0], y_train=[7, -1, 3], x_test=X[:2, ..., 0], y_test=[5, 7])
    assert data.classes == ("3", "5", "7")
    assert (data.y_train.tolist(), data.y_test.tolist()) == ([2, -1, 0], [1, 2])
    assert data.x_train.shape == (3, 5, 6, 1)


def test_names_take_their_order_from_classes(load):
    data = load(x_train=X[:3], y_train=["cat", "", "dog"], classes=["dog", "eel", "cat"])
    assert data.y_train.tolist() == [2, -1, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_train": Y[:5]}, "one label for each of 6 rows"),
        ({"y_train": Y + 0.5}, "whole numbers"),
        ({"y_train": Y - 1}, "holds -2"),
        ({"y_train": np.ones((6, 2))}, "not one-hot"),
        ({"y_train": np.array([None] * 6)}, "plain arrays"),
        ({"x_train": np.where(X == 100, np.nan, X)}, "NaN or infinity, first in row 1"),
        ({"x_train": X.astype(str)}, "must hold numbers"),
        ({"x_train": X[:0], "y_train": Y[:0]}, "no rows"),
        ({"x_train": Y}, "has shape"),
        ({"x_test": X}, "together"),
        ({"x_test": X[:, :4], "y_test": Y}, "x_test has"),
        ({"x_test": X, "y_test": Y}, "y_test marks 2 rows"),
        ({"x_test": X[:1], "y_test": ["a"]}, "names and the other"),
        ({"classes": ["a", "b"]}, "label 2 is not among"),
    ],
)
def test_bad_arrays_are_named(load, changes, message):
    with pytest.raises(InputError, match=rf"data\.npz.*{message}"):
        load(**{"x_train": X, "y_train": Y} | changes)


def test_bad_files_are_named(load, tmp_path):
    with pytest.raises(InputError, match="no array x_train, only images"):
        load(images=X)
    path = tmp_path / "data.npz"
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="damaged"):
        sources.load(DataConfig(str(path)))
    with pytest.raises(FileNotFoundError, match=r"absent\.npz"):
        sources.load(DataConfig(str(tmp_path / "absent.npz")))


def test_digits_hold_out_a_quarter():
    data = sources.load(DataConfig("digits"))
    assert (data.x_train.shape, data.x_test.shape) == ((1347, 8, 8, 1), (450, 8, 8, 1))
    assert not {row.tobytes() for row in data.x_train} & {row.tobytes() for row in data.x_test}
