"""A dataset of arrays, and the checks that any source passes to become one."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sslax.data.blocks import blocks
from sslax.errors import InputError

UNLABELED = -1
MAX_CLASSES = 100_000
BINARY = ("negative", "positive")


class Dataset(NamedTuple):
    """Examples with class indices. Images are NHWC, and a missing test set has no rows.

    Attributes:
        encoding: In plain JSON values, how a table's cells or image files became the examples.
        annotations: Any of "captions_train", as numbers, and "mask_train" and "mask_test", which
            serve for scoring alone.
        vocabulary: The words that the captions' numbers stand for.
    """

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    classes: tuple[str, ...]
    encoding: Mapping[str, Any] | None = None
    annotations: Mapping[str, np.ndarray] = {}
    vocabulary: tuple[str, ...] = ()

    def fingerprint(self) -> str:
        """A hash of the contents, by which a run recognises its data."""
        digest = hashlib.sha256(json.dumps([self.classes, self.encoding], sort_keys=True).encode())
        digest.update(" ".join([*sorted(self.annotations), *self.vocabulary]).encode())
        for array in (*self[:4], *(self.annotations[name] for name in sorted(self.annotations))):
            digest.update(f"{array.dtype}{array.shape}".encode())
            for rows in blocks(array.shape):
                digest.update(np.ascontiguousarray(array[rows]).reshape(-1).view(np.uint8).data)
        return digest.hexdigest()


def from_arrays(
    x_train: ArrayLike,
    y_train: ArrayLike | None = None,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    classes: Sequence[str] | np.ndarray | None = None,
) -> Dataset:
    """Checks arrays and puts them in standard form.

    Args:
        x_train: Feature vectors, or images with or without a channel axis.
        y_train: Whole numbers, names or one-hot rows. -1, NaN, "" and a row of zeros mark
            unlabeled examples.
        x_test: Held-out examples.
        y_test: Their labels.
        classes: Names for the labels 0, 1, 2 and so on.
    """
    if (x_test is None) != (y_test is None) and y_train is not None:
        raise InputError("x_test and y_test must be given together")
    x = as_examples("x_train", x_train)
    if not len(x):
        raise InputError("x_train has no rows")
    held_out = x[:0] if x_test is None else as_examples("x_test", x_test)
    if held_out.shape[1:] != x.shape[1:]:
        raise InputError(
            f"each row of x_train has shape {x.shape[1:]}, but x_test has {held_out.shape[1:]}"
        )
    labels, known = _labels("y_train", y_train, len(x))
    test_labels, test_known = _labels("y_test", y_test, len(held_out))
    if y_test is not None and not test_known.all():
        raise InputError(
            f"y_test marks {np.sum(~test_known):,} rows as unlabeled; "
            "if -1 is a class, number the classes from 0"
        )
    if known.any() and test_known.any() and labels.dtype.kind != test_labels.dtype.kind:
        raise InputError("one of y_train and y_test holds names and the other holds numbers")

    known = np.concatenate([known, test_known])
    codes = np.full(len(known), UNLABELED, np.int32)
    codes[known], names = _encode(np.concatenate([labels, test_labels]), classes)
    return Dataset(x, codes[: len(x)], held_out, codes[len(x) :], names)


def against_the_rest(dataset: Dataset, positive: Sequence[str | int]) -> Dataset:
    """Makes the classes named into class 1 and all others into class 0."""
    names = [str(name) for name in positive]
    if strangers := [name for name in names if name not in dataset.classes]:
        raise InputError(
            f"data.positive names {strangers[0]!r}, but the classes are "
            f"{', '.join(dataset.classes[:20])}"
        )
    codes = np.array([*(name in names for name in dataset.classes), UNLABELED], np.int32)
    y_train, y_test = codes[dataset.y_train], codes[dataset.y_test]
    return dataset._replace(y_train=y_train, y_test=y_test, classes=BINARY)


def as_examples(name: str, values: ArrayLike) -> np.ndarray:
    """Checks an array of examples, and makes images NHWC."""
    x = np.asarray(values)
    if x.dtype.kind not in "buif":
        raise InputError(f"{name} must hold numbers, not {x.dtype}")
    if not 2 <= x.ndim <= 4 or 0 in x.shape[1:]:
        raise InputError(
            f"{name} has shape {x.shape}; expected (rows, features), (rows, height, width) "
            "or (rows, height, width, channels)"
        )
    for rows in blocks(x.shape) if x.dtype.kind == "f" else ():
        if not (finite := np.isfinite(x[rows])).all():
            row = rows.start + np.unravel_index(finite.argmin(), finite.shape)[0]
            raise InputError(f"{name} holds NaN or infinity, first in row {row}")
    if x.ndim == 4 and x.shape[1] in (1, 3) and x.shape[3] > 4:
        x = np.moveaxis(x, 1, 3)  # PyTorch's layout
    x = x[..., None] if x.ndim == 3 else x
    return x.view(np.uint8) if x.dtype.kind == "b" else x


def _labels(name: str, values: ArrayLike | None, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the labels that are known, as integers or strings, and which rows have them."""
    y = np.full(rows, UNLABELED) if values is None else np.asarray(values)
    if y.dtype == object:  # As from pandas, with None or NaN among names or numbers.
        given = [label for label in y.ravel() if label is not None and label == label]
        blank = "" if any(isinstance(label, str) for label in given) else UNLABELED
        y = np.array(np.where(np.equal(y, None) | (y != y), blank, y).tolist())  # type: ignore[call-overload]
    if y.ndim not in (1, 2) or len(y) != rows:
        raise InputError(
            f"{name} has shape {y.shape}; expected one label for each of {rows:,} rows"
        )
    if y.ndim == 2 and y.shape[1] != 1:
        if not np.isin(y, (0, 1)).all() or (y.sum(1) > 1).any():
            raise InputError(f"{name} has {y.shape[1]} columns, but its rows are not one-hot")
        y = np.where(y.any(1), y.argmax(1), UNLABELED)
    y = y.reshape(rows)
    if y.dtype.kind in "SU":
        y = np.strings.decode(y, "utf-8") if y.dtype.kind == "S" else y
        known = ~np.isin(y, ("", "-1", "nan"))  # NumPy makes those of -1 and NaN among names.
        return y[known], known
    if y.dtype.kind not in "buif":
        raise InputError(f"{name} must hold whole numbers or names, not {y.dtype}")
    known = ~np.isnan(y) & (y != UNLABELED)
    y = y[known]
    if (wrong := (y < 0) | np.isinf(y) | (y != np.floor(y))).any():
        raise InputError(
            f"{name} holds {y[wrong][0]}; labels are whole numbers from 0, and -1 is unlabeled"
        )
    return y.astype(np.int64), known


def _encode(
    labels: np.ndarray, classes: Sequence[str] | np.ndarray | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    found, codes = np.unique(labels, return_inverse=True)
    if len(found) > MAX_CLASSES:
        raise InputError(f"the labels name {len(found):,} classes; the limit is {MAX_CLASSES:,}")
    if classes is None:
        return codes, tuple(map(str, found))
    names = tuple(np.ravel(classes).astype(str).tolist())
    places = {name if found.dtype.kind == "U" else i: i for i, name in enumerate(names)}
    if strangers := [label for label in found.tolist() if label not in places]:
        raise InputError(f"the label {strangers[0]!r} is not among the {len(names)} in `classes`")
    return np.array([places[label] for label in found.tolist()], int)[codes], names
