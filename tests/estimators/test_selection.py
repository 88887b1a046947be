import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sslax.estimators import selection
from sslax.estimators.calibration import calibrate
from sslax.estimators.candidates import blend, self_train, standardize
from sslax.estimators.selection import accuracy, choose, deal_folds, gain, label_rows


@given(st.lists(st.integers(1, 9), min_size=2, max_size=6))
def test_every_fold_leaves_each_class_a_label(counts):
    labels = np.append(np.repeat(np.arange(len(counts)), counts), [-1, -1])
    rows, folds = deal_folds(labels, np.random.default_rng(0))
    assert len(rows) == sum(count for count in counts if count > 1)
    for dealt in folds:
        for fold in np.unique(dealt):
            assert set(np.delete(labels, rows[dealt == fold])) == set(labels)


def test_the_interval_is_wilsons():
    expected = binomtest(7, 10).proportion_ci(method="wilson")
    assert accuracy(np.arange(10) < 7) == pytest.approx((0.7, *expected))


@pytest.mark.parametrize("rows", [4, 10, 40, 200])
def test_equally_good_methods_seldom_claim_a_gain(rng, rows):
    names = ("logistic", "forest", "harmonic", "self-training", "blend")
    claims = 0
    for _ in range(400):
        hits = {name: 1.0 * (rng.random(rows) < 0.7) for name in names}
        hits["forest"] = hits["logistic"]
        claims += any(gain(hits, name).low > 0 for name in names[2:])
    assert claims <= 0.05 * 400


def test_only_a_clear_lead_counts():
    def hits(**rights):
        return {name: 1.0 * (np.arange(40) < right) for name, right in rights.items()}

    assert choose(hits(blend=30, logistic=31)) == "blend"
    assert choose(hits(blend=30, logistic=35)) == "logistic"
    assert gain(hits(blend=38, logistic=20, forest=20), "blend").low > 0
    assert gain(hits(blend=38, logistic=20, forest=37), "blend").low < 0


def test_calibration_recovers_the_true_curve(rng):
    margins = rng.uniform(0, 9, 3000)
    chance = expit(1.5 * np.sqrt(margins) - 2)
    correct = rng.random(3000) < chance
    np.testing.assert_allclose(calibrate(margins, margins[None], correct[None]), chance, atol=0.04)


def test_with_every_label_self_training_is_discriminant_analysis(rng):
    y = np.arange(90) % 3
    x = rng.normal(size=(90, 4)) + y[:, None]
    expected = LinearDiscriminantAnalysis("lsqr", shrinkage=0.1).fit(x, y).predict_proba(x)
    np.testing.assert_allclose(np.exp(self_train(x, y, y)), expected, atol=1e-4)


def test_a_loud_member_does_not_outvote_two_quiet_ones():
    assert blend([np.array([[900.0, 0]]), *[np.array([[0, 0.01]])] * 2]).argmax() == 1


def test_on_noise_no_label_leaks_into_the_estimates(rng, monkeypatch):
    monkeypatch.setattr(selection, "MAX_UNLABELED", 50)
    labels = np.where(np.arange(200) < 80, np.arange(200) % 2, -1)
    result = label_rows(rng.normal(size=(200, 5)), labels)
    assert all(estimate.value < 0.7 for estimate in result.accuracies.values())
    assert result.gain is None or result.gain.low < 0
    assert result.confidence[80:].mean() < 0.7
    assert result.predicted[:80].tolist() == labels[:80].tolist()


def test_a_change_of_category_counts_as_one_standard_deviation(rng):
    y, category = np.arange(200) % 2, rng.integers(2, size=200)
    x = standardize(np.column_stack([6 * y + rng.normal(size=200), np.eye(2)[category]]))
    assert x[:, 0].std() == pytest.approx(1)
    assert np.linalg.norm(np.ptp(x[:, 1:], axis=0)) == pytest.approx(1, abs=0.02)
