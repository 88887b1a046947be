"""Co-training, co-regularisation and self-training."""

import jax
import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn import semi_supervised
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.tree import DecisionTreeClassifier

from sslax.estimators import (
    CoRegularizedClassifier,
    CoTrainingClassifier,
    NaiveBayesClassifier,
    SelfTrainingClassifier,
)

TRUTH = np.arange(240) % 3
Y = np.where(np.arange(240) < 6, TRUTH, -1)


@pytest.fixture
def pages(rng):
    """Three views of word counts that are independent given the class."""
    rates = 0.02 + 0.2 * (np.arange(60) % 3 == TRUTH[:, None])
    return [sparse.csr_array(rng.poisson(rates)) for _ in range(3)]


def error(model, x):
    return np.mean(model.fit(x, Y).transduction_ != TRUTH)


@pytest.mark.parametrize("estimator", ["naive_bayes", "logistic", RidgeClassifier()], ids=str)
@pytest.mark.parametrize("consensus", [True, False])
def test_co_training_beats_the_labels_alone(pages, estimator, consensus):
    trained = CoTrainingClassifier(estimator, consensus=consensus, rounds=12)
    assert error(trained, pages) < error(CoTrainingClassifier(estimator, rounds=0), pages) / 2


def test_a_round_labels_each_views_surest_rows(pages):
    model = CoTrainingClassifier(MultinomialNB(), per_class=(1, 2, 3), consensus=False, rounds=1)
    views = [
        view.toarray() + np.random.default_rng(0).uniform(size=(240, 60)) / 9 for view in pages
    ]
    model.set_params(pool_size=240).fit(views[:2], Y)
    expected = set()
    for x in views[:2]:
        logs = MultinomialNB().fit(x[:6], Y[:6]).predict_log_proba(x[6:])
        for label, count in enumerate((1, 2, 3)):
            odds = logs[:, label] - np.delete(logs, label, axis=1).max(axis=1)
            expected |= set(6 + np.argsort(-odds)[:count])
    assert set(np.flatnonzero(model.labeled_round_ == 1)) == expected


@pytest.mark.parametrize("consensus", [True, False])
def test_a_disputed_row_goes_to_the_surer_view_or_to_neither(consensus):
    x = [[[-1], [1], [3]], [[-1], [1], [-1]]]
    model = CoTrainingClassifier(LogisticRegression(), consensus=consensus).fit(x, [0, 1, -1])
    assert model.labeled_round_[2] == (1 if consensus else -1)


def test_built_in_and_scikit_learn_learners_agree(pages):
    ours = CoTrainingClassifier(NaiveBayesClassifier(binary=False, balanced=False), rounds=5)
    theirs = CoTrainingClassifier(MultinomialNB(), rounds=5)
    for view in pages:
        view.data = view.data * np.random.default_rng(0).uniform(1, 2, view.nnz)
    expected = theirs.fit(pages, Y).predict_proba(pages)
    np.testing.assert_allclose(ours.fit(pages, Y).predict_proba(pages), expected, atol=1e-4)
    product = np.prod(
        [e.predict_proba(x) for e, x in zip(theirs.estimators_, pages, strict=True)], 0
    )
    np.testing.assert_allclose(expected, softmax(np.log(product), axis=1))


def test_growing_labels_compile_once(rng, caplog):
    x = rng.normal(size=(600, 14)) + 2 * (np.arange(600) % 2)[:, None]
    with jax.log_compiles():
        model = CoTrainingClassifier(per_class=(20, 20), rounds=8).fit(x, [0, 1] + [-1] * 598)
    assert np.sum(model.labeled_round_ > 0) > 300
    assert caplog.text.count("Compiling") == 1


def test_views_that_rule_out_each_others_class_give_probabilities():
    model = CoTrainingClassifier(DecisionTreeClassifier()).fit([[0, 0], [1, 1]], [0, 1])
    np.testing.assert_allclose(model.predict_proba([[0, 1]]), [[0.5, 0.5]])


def test_views_may_be_listed_or_side_by_side(pages):
    listed = CoTrainingClassifier("naive_bayes").fit([pages[0].toarray(), pages[1][:, :50]], Y)
    joined = sparse.hstack([pages[0], pages[1][:, :50]])
    model = CoTrainingClassifier("naive_bayes", views=(60, 50)).fit(joined, Y)
    np.testing.assert_allclose(model.predict_proba(joined), listed.predict_proba(joined))
    with pytest.raises(ValueError, match="same views in the same order"):
        model.predict([pages[1][:, :50], pages[0]])
    with pytest.raises(ValueError, match="the same rows"):
        model.fit([pages[0], pages[1][:9]], Y)


def test_agreement_discounts_what_only_one_view_sees(rng):
    views = [np.c_[np.eye(3)[TRUTH], rng.normal(size=(240, 8)) / 2] for _ in range(2)]
    apart = error(CoRegularizedClassifier(agreement=0), views)
    assert error(CoRegularizedClassifier(), views) < apart / 2


def test_self_training_matches_scikit_learn(pages):
    x = sparse.hstack(pages).toarray()
    expected = semi_supervised.SelfTrainingClassifier(MultinomialNB(), threshold=0.9, max_iter=3)
    expected.fit(x, Y)
    model = SelfTrainingClassifier(MultinomialNB(), threshold=0.9, balanced=False, rounds=3).fit(
        x, Y
    )
    assert model.labeled_round_.max() > 1
    np.testing.assert_array_equal(model.labeled_round_, expected.labeled_iter_)
    np.testing.assert_allclose(model.predict_proba(x), expected.predict_proba(x))


@pytest.mark.parametrize("estimator", ["naive_bayes", "logistic"])
def test_self_training_beats_the_labels_alone(pages, estimator):
    x = sparse.hstack(pages)
    alone = error(SelfTrainingClassifier(estimator, rounds=0), x)
    assert error(SelfTrainingClassifier(estimator, threshold=0.5), x) < alone / 2
