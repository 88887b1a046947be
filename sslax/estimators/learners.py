"""Lets co-training and self-training treat every classifier alike."""

from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags

from sslax.estimators.inputs import Features
from sslax.estimators.linear import (
    LinearClassifier,
    LogisticClassifier,
    NaiveBayesClassifier,
    Refit,
)
from sslax.estimators.parameters import check_choice

_NAMED = {"logistic": LogisticClassifier, "naive_bayes": NaiveBayesClassifier}


def new_learner(estimator: str | BaseEstimator) -> Any:
    """Returns an unfitted classifier, given one to copy or the name of a built-in one."""
    if isinstance(estimator, str):
        check_choice("estimator", estimator, _NAMED)
        return _NAMED[estimator]()
    if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
        raise ValueError(
            f"estimator is {estimator!r}, which cannot say how confident it is. Use 'logistic', "
            "'naive_bayes', or a classifier with predict_proba or decision_function."
        )
    return clone(estimator)


def refitter(learner: Any, x: Features, labels: np.ndarray) -> Refit:
    """Returns a function that fits `learner`, in place, to any labeling of the rows of `x`."""
    if isinstance(learner, LinearClassifier):
        return learner.refitter(x, labels)

    def refit(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        learner.fit(x[labels >= 0], labels[labels >= 0])
        return log_probabilities(learner, x[rows]) if len(rows) else np.empty((0, labels.max() + 1))

    return refit


def log_probabilities(learner: Any, x: Features) -> np.ndarray:
    """Returns finite log-probabilities; those of a softmax, for a learner that only has scores."""
    if hasattr(learner, "predict_log_proba"):
        with np.errstate(divide="ignore"):
            logs = learner.predict_log_proba(x)
    elif hasattr(learner, "predict_proba"):
        with np.errstate(divide="ignore"):
            logs = np.log(learner.predict_proba(x))
    else:
        scores = learner.decision_function(x)
        logs = log_softmax(scores if scores.ndim == 2 else np.stack([-scores, scores], 1), axis=1)
    # A probability of exactly 0 would veto a class, and two views could then veto them all.
    return np.where(np.isneginf(logs), np.log(np.finfo(float).tiny), logs)


def surest(logs: np.ndarray, guesses: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """Keeps each class's quota of its most confident guesses, and turns the rest to -1."""
    # Log-odds still rank rows whose probabilities have all rounded to 1.
    runner_up, best = np.sort(logs, axis=1)[:, -2:].T
    order = np.argsort(runner_up - best, kind="stable")[: np.sum(best > runner_up)]
    kept = np.full(len(logs), -1)
    for label, quota in enumerate(quotas):
        kept[order[guesses[order] == label][:quota]] = label
    return kept


def inherit_tags(tags: Tags, estimator: str | BaseEstimator) -> Tags:
    """Narrows a wrapper's tags to what its learner accepts."""
    learner = (
        _NAMED.get(estimator, LogisticClassifier)() if isinstance(estimator, str) else estimator
    )
    inner = get_tags(learner)
    tags.input_tags.sparse = inner.input_tags.sparse
    tags.input_tags.positive_only = inner.input_tags.positive_only
    return tags
