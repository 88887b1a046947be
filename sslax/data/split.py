"""The `[data]` table, and the seeded choice of which rows keep their labels."""

from typing import Any, Literal, NamedTuple

import numpy as np

from sslax.data.dataset import UNLABELED, Dataset
from sslax.errors import InputError
from sslax.schema import Count, Natural, Section


class DataConfig(Section, frozen=True):
    source: str = "digits"
    source_b: str = ""
    captions: str = ""
    labels: Count | Literal["all"] = "all"
    validation: Natural = 0
    label_column: str = ""
    image_side: Count | Literal["auto"] = "auto"
    positive: tuple[str | int, ...] = ()
    negatives: Natural = 0


class Split(NamedTuple):
    """Disjoint, sorted row numbers that together cover the training set."""

    labeled: np.ndarray
    unlabeled: np.ndarray
    validation: np.ndarray


def draw_split(dataset: Dataset, config: DataConfig, seed: int) -> Split:
    """Holds out the validation rows, then picks the labeled ones, in the classes' proportions."""
    y = dataset.y_train
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(y != UNLABELED))
    if config.positive:
        return _positive_split(y, shuffled, config)
    present = len(np.unique(y[shuffled]))
    wanted = present if config.labels == "all" else config.labels
    if wanted < present:
        raise InputError(f"data.labels is {wanted}, which is fewer than the {present} classes")
    if wanted + config.validation > len(shuffled):
        also = f" and data.validation for {config.validation:,}" * bool(config.validation)
        raise InputError(
            f"data.labels asks for {wanted:,} rows{also}, but only {len(shuffled):,} have labels; "
            "lower it, or use --data.labels all"
        )
    validation = _stratified(shuffled, y, config.validation, reserve=1, least=0)
    labeled = shuffled[~np.isin(shuffled, validation)]
    if config.labels != "all":
        labeled = _stratified(labeled, y, config.labels, reserve=0, least=1)
    return _split(y, labeled, validation)


def _positive_split(y: np.ndarray, shuffled: np.ndarray, config: DataConfig) -> Split:
    """Keeps the labels of `labels` positives and `negatives` negatives."""
    validation = _stratified(shuffled, y, config.validation, reserve=1, least=0)
    rest = shuffled[~np.isin(shuffled, validation)]
    labeled = []
    for label, key, wanted in [(1, "labels", config.labels), (0, "negatives", config.negatives)]:
        rows = rest[y[rest] == label]
        if wanted != "all" and int(wanted) > len(rows):
            raise InputError(f"data.{key} is {wanted:,}, but that class has {len(rows):,} rows")
        labeled.append(rows if wanted == "all" else rows[: int(wanted)])
    return _split(y, np.concatenate(labeled), validation)


def _split(y: np.ndarray, labeled: np.ndarray, validation: np.ndarray) -> Split:
    unlabeled = np.setdiff1d(np.arange(len(y)), np.concatenate([labeled, validation]))
    return Split(np.sort(labeled), unlabeled, np.sort(validation))


def visible_labels(dataset: Dataset, split: Split) -> np.ndarray:
    """The training labels that a method may see, with -1 in every other row."""
    y = np.full_like(dataset.y_train, UNLABELED)
    y[split.labeled] = dataset.y_train[split.labeled]
    return y


def held_out(dataset: Dataset, split: Split) -> dict[str, dict[str, np.ndarray]]:
    """The `x`, `y` and any true `mask` of the validation and test sets, where they have rows."""
    arrays = dataset._asdict() | dict(dataset.annotations)
    sets: dict[str, Any] = {
        "validation": ("train", split.validation),
        "test": ("test", slice(None)),
    }
    return {
        name: {
            key: arrays[f"{key}_{part}"][rows]
            for key in ("x", "y", "mask")
            if f"{key}_{part}" in arrays
        }
        for name, (part, rows) in sets.items()
        if len(arrays[f"y_{part}"][rows])
    }


def require_held_out(dataset: Dataset, split: Split) -> None:
    if not held_out(dataset, split):
        raise InputError("there are no rows to compare on: add x_test, or set data.validation")


def _stratified(
    rows: np.ndarray, y: np.ndarray, count: int, reserve: int, least: int
) -> np.ndarray:
    """Takes `count` rows in proportion, with `least` from each class and `reserve` left in it."""
    rows = rows[np.argsort(y[rows], kind="stable")]
    _, starts, sizes = np.unique(y[rows], return_index=True, return_counts=True)
    size, rank = np.repeat(sizes, sizes), np.arange(len(rows)) - np.repeat(starts, sizes)
    turn = np.select([rank < least, rank >= size - reserve], [0, np.inf], (rank + 0.5) / size)
    return rows[np.argsort(turn, kind="stable")[:count]]
