import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import NotFittedError

from sslax.estimators.inputs import Scaling, SemiSupervisedClassifier, bucket, encode_labels


class NearestLabel(SemiSupervisedClassifier):
    def fit(self, X, y):
        x, labels = self._read_training_set(X, y)
        self.x_, self.labels_ = x[labels >= 0], labels[labels >= 0]
        self._set_transduction(np.tile([1.0, 0.0], (len(labels), 1)), labels)
        return self

    def predict_proba(self, X):
        nearest = np.abs(self._read_queries(X) - self.x_.T).argmin(1)
        return np.eye(2)[self.labels_[nearest]]


X = np.array([[0.0], [1.0], [9.0], [10.0]])


@pytest.mark.parametrize(
    "y",
    [
        [7, -1, 3, -1],
        [7.0, np.nan, 3.0, -1.0],
        [7, None, 3, -1],
        ["dog", None, "cat", ""],
        ["dog", -1, "cat", np.nan],
        np.array(["dog", -1, "cat", np.nan], object),
    ],
)
def test_every_mark_means_unlabeled(y):
    classes, labels = encode_labels(y)
    assert labels.tolist() == [1, -1, 0, -1]
    assert classes.tolist() == [y[2], y[0]]


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, [-1] * 4, "None of the 4 rows has a label"),
        (X, [-1, -1, 1, 1], "recode them as 0 and 1"),
        (X, [0, 1], "4 rows but y has 2"),
        (X, [0.5, 1.5, -1, -1], "continuous"),
        (X * [[1], [1], [np.nan], [1]], [0, 0, 1, 1], "1 NaN or infinite.*row 2, column 0"),
        (sparse.csr_matrix(X * [[1], [1], [1], [np.inf]]), [0, 0, 1, 1], "row 3, column 0"),
    ],
)
def test_bad_input_names_its_cause(x, y, message):
    with pytest.raises(ValueError, match=message):
        NearestLabel().fit(x, y)


def test_transduction_keeps_labels_and_score_skips_unlabeled_rows():
    with pytest.raises(NotFittedError):
        NearestLabel().predict(X)
    model = NearestLabel().fit(X, ["a", None, None, "b"])
    assert model.transduction_.tolist() == ["a", "a", "a", "b"]
    assert model.score(X, ["a", "b", "", None]) == 0.5


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-200, 0), (1e200, 0), (1, 1e10)])
def test_scaling_survives_float32(rng, storage, scale, offset):
    x = rng.normal(size=(50, 4)) * (rng.random((50, 4)) < 0.5)
    moved = storage(x * scale + offset)
    scaled = sparse.csr_array(Scaling.fit(moved)(moved)).toarray()
    assert scaled.dtype == np.float32
    expected = (x - x.mean(0)) / np.sqrt(x.var(0).mean())
    np.testing.assert_allclose(scaled - scaled.mean(0), expected, atol=1e-4)


@given(st.integers(1, 10**7))
def test_buckets_hold_the_rows_and_waste_little(count):
    assert count <= bucket(count) <= max(8192, count * 9 / 8)
    assert bucket(bucket(count)) == bucket(count)
