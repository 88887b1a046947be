"""A few unlabeled rows need not follow the classes' shares, and counts tie in every storage."""

import numpy as np
import pytest
from scipy import sparse

from sslax import estimators


@pytest.mark.parametrize(
    "model",
    [
        estimators.HarmonicClassifier(),
        estimators.PoissonClassifier(),
        estimators.MinCutClassifier(),
        estimators.S3VMClassifier(),
        estimators.S3VMClassifier(solver="annealing"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("hidden", [1, 5])
def test_hidden_rows_of_the_smaller_class_keep_their_class(rng, model, hidden):
    truth = np.repeat([0, 1], [120, 80])
    x = rng.normal(size=(200, 2)) + [4, 0] * truth[:, None]
    right = []
    for rows in np.arange(120, 120 + 10 * hidden).reshape(10, hidden):
        y = np.where(np.isin(np.arange(200), rows), -1, truth)
        right += list(model.fit(x, y).transduction_[rows] == 1)
    assert np.mean(right) >= 0.9


def test_counts_give_one_graph_in_any_storage_and_unit(rng):
    x = rng.binomial(3, 0.01, (1000, 200)).astype(float)
    x[0, 0], y = 3, np.where(np.arange(1000) < 20, np.arange(1000) % 2, -1)
    forms = x, sparse.csr_array(x), 0.1 * x + 7
    first, *others = (
        estimators.HarmonicClassifier().fit(form, y).graph_.to_scipy() for form in forms
    )
    assert all(abs(first - other).max() < 1e-5 for other in others)
