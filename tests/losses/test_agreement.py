from itertools import combinations

import numpy as np
import pytest
from scipy.special import log_softmax

from sslax.losses.agreement import agreement_loss, co_regularized_loss


@pytest.fixture
def logits(rng):
    return rng.normal(size=(3, 5, 4)).astype(np.float32)


def over_pairs(logits):
    return sum(np.sum((a - b) ** 2, axis=-1) for a, b in combinations(logits.astype(float), 2))


def test_agreement_sums_over_pairs_of_views(transform, logits):
    np.testing.assert_allclose(transform(agreement_loss)(logits), over_pairs(logits), rtol=1e-5)


def test_co_regularized_loss_gives_each_row_one_kind_of_term(transform, logits):
    labels = np.array([3, -1, 0, -1, -1])
    cross_entropy = -log_softmax(logits.astype(float), axis=-1)[:, [0, 2], [3, 0]].sum()
    expected = 2 * cross_entropy + 0.5 * over_pairs(logits)[labels < 0].sum()
    actual = transform(co_regularized_loss)(logits, labels, 2.0, 0.5)
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
