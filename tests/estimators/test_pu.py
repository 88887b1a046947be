import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sslax
from sslax.estimators import PUClassifier


@pytest.fixture
def problem(rng):
    """600 labeled positives, and 2,000 unlabeled rows of which 30% are positive."""
    truth = np.repeat([1, 1, 0], [600, 600, 1400])
    x = 1e6 + 100 * (rng.normal(size=(2600, 3)) + 2.5 * truth[:, None])
    return x, (np.arange(2600) < 600).astype(int), truth


def test_estimates_the_prior_and_finds_the_hidden_positives(problem):
    x, y, truth = problem
    model = PUClassifier(hidden=(16,), steps=1280, learning_rate=0.01).fit(x, y)
    assert model.prior_ == pytest.approx(0.3, abs=0.05)
    assert np.mean(model.transduction_ == truth) > 0.96
    assert model.transduction_[:600].all()
    probs = pickle.loads(pickle.dumps(model)).predict_proba(x)
    np.testing.assert_allclose(probs.sum(1), 1, atol=1e-6)
    np.testing.assert_array_equal(probs.argmax(1), model.predict(x))


def test_a_given_prior_in_a_pipeline(problem):
    x, y, truth = problem
    model = clone(PUClassifier(np.float32(0.3), hidden=(), steps=256, learning_rate=0.05))
    assert make_pipeline(StandardScaler(), model).fit(x, y).score(x, truth) > 0.96


def test_pnu_through_the_loop(problem):
    x, _, truth = problem
    settings = {"data.labels": 20, "data.negatives": 20, "method.eta": -0.5, "method.prior": 0.46}
    trained = sslax.fit(x, truth, "nnpu_table", steps=128, settings=settings, test=(x, truth))
    assert trained.summary["test_error"] < 0.05


def test_bad_input_is_named(problem):
    x, y, _ = problem
    with pytest.raises(ValueError, match=r"1 \(positive\) or 0 \(unlabeled\)"):
        PUClassifier().fit(x, 2 * y - 1)
    with pytest.raises(ValueError, match=r"prior = 1\.5"):
        PUClassifier(1.5).fit(x, y)
