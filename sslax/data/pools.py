"""The named pools of training rows that a method's streams draw from."""

from collections.abc import Iterable

import numpy as np

from sslax.data.dataset import Dataset
from sslax.data.split import Split
from sslax.errors import InputError


def pools(dataset: Dataset, split: Split, names: Iterable[str]) -> dict[str, np.ndarray]:
    """The row numbers in each pool named. With every row labeled, "unlabeled" holds them all."""
    known = {
        "labeled": split.labeled,
        "unlabeled": split.unlabeled if len(split.unlabeled) else split.labeled,
    }
    chosen = {name: known[name].astype(np.int32) for name in names}
    if "labeled" in chosen and len(classes := np.unique(dataset.y_train[split.labeled])) < 2:
        raise InputError(
            f"training needs labels from two classes or more, and found {len(classes)}; "
            "-1 marks an unlabeled row, so labels of ±1 must become 0 and 1"
        )
    return chosen
