"""Measures co-training beside mvlearn on WebKB and beside sslearn on mfeat.

Usage: python benchmarks/co_training.py DATA_DIR [--sets webkb mfeat] [--seeds N]

DATA_DIR holds webkb_course.jsonl.gz and mfeat.npz. A peer that is not installed is skipped. Every
method sees the same splits, and errors are on held-out rows.
"""

import argparse
import gzip
import json
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import StandardScaler

from sslax.estimators import CoRegularizedClassifier, CoTrainingClassifier

# Maps training views, labels with -1 and a seed to a function that predicts from views.
Method = Callable[[list[Any], np.ndarray, int], Callable[[list[Any]], np.ndarray]]


def co_training(**options: Any) -> Method:
    return lambda x, y, seed: CoTrainingClassifier(random_state=seed, **options).fit(x, y).predict


def co_regularized(x: list[Any], y: np.ndarray, seed: int) -> Callable:
    return CoRegularizedClassifier().fit(x, y).predict


def mvlearn(x: list[Any], y: np.ndarray, seed: int) -> Callable:
    from mvlearn.semi_supervised import CTClassifier

    model = CTClassifier(MultinomialNB(), MultinomialNB(), 1, 3, 75, 30, random_state=seed)
    return model.fit(x, np.where(y < 0, np.nan, y)).predict


def sslearn(x: list[Any], y: np.ndarray, seed: int) -> Callable:
    from sslearn.wrapper import CoTraining

    model = CoTraining(LogisticRegression(max_iter=1000), max_iterations=30, random_state=seed)
    model.fit(x[0], y, X2=x[1])
    return lambda views: model.predict(views[0], X2=views[1])


def compare(
    methods: dict[str, Method],
    views: list[Any],
    truth: np.ndarray,
    labels_per_class: list[int],
    test_rows: int,
    seeds: int,
) -> None:
    print("method                     error % ± se  first fit s  later fits s")
    for name, method in methods.items():
        if name in ("mvlearn", "sslearn") and find_spec(name) is None:
            print(f"{name:26} not installed")
            continue
        # mvlearn takes dense views only; converting them is left out of its time.
        given = [view.toarray() for view in views] if name == "mvlearn" else views
        errors, seconds = [], []
        for seed in range(seeds):
            test, train = np.split(np.random.default_rng(seed).permutation(len(truth)), [test_rows])
            y = np.full(len(train), -1)
            for label, count in enumerate(labels_per_class):
                y[np.flatnonzero(truth[train] == label)[:count]] = label
            x = [view[train] for view in given]
            start = time.perf_counter()
            predict = method(x, y, seed)
            seconds.append(time.perf_counter() - start)
            errors.append(100 * np.mean(predict([view[test] for view in given]) != truth[test]))
        print(
            f"{name:26} {np.mean(errors):6.2f} ± {np.std(errors) / seeds**0.5:4.2f} "
            f"{seconds[0]:11.2f} {np.median(seconds[1:] or seconds):13.3f}"
        )


def webkb(data: Path, seeds: int) -> None:
    print("WebKB: 3 + 9 labels, 263 test pages, p = 1, n = 3, pool of 75, 30 rounds")
    with gzip.open(data / "webkb_course.jsonl.gz", "rt") as lines:
        pages = [json.loads(line) for line in lines]
    words = CountVectorizer(stop_words="english", binary=True, min_df=3)
    views = [words.fit_transform(page[key] for page in pages) for key in ("page_text", "link_text")]
    methods = {
        "labels only": co_training(estimator="naive_bayes", rounds=0),
        "co-training, naive Bayes": co_training(estimator="naive_bayes", per_class=(3, 1)),
        "mvlearn": mvlearn,
        "co-regularised": co_regularized,
    }
    compare(methods, views, np.array([page["label"] for page in pages]), [9, 3], 263, seeds)


def mfeat(data: Path, seeds: int) -> None:
    print("mfeat, fac + fou, standardised: 2 labels a class, 500 test rows")
    digits = np.load(data / "mfeat.npz")
    views = [StandardScaler().fit_transform(digits[key]) for key in ("fac", "fou")]
    methods = {
        "labels only": co_training(rounds=0),
        "co-training, logistic": co_training(),
        "sslearn": sslearn,
        "co-regularised": co_regularized,
    }
    compare(methods, views, digits["y"].astype(int), [2] * 10, 500, seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=("webkb", "mfeat"), default=("webkb", "mfeat"))
    parser.add_argument("--seeds", type=int, help="by default 50 for WebKB and 20 for mfeat")
    args = parser.parse_args()
    if "webkb" in args.sets:
        webkb(args.data, args.seeds or 50)
    if "mfeat" in args.sets:
        mfeat(args.data, args.seeds or 20)


if __name__ == "__main__":
    main()
