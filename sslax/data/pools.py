"""The named pools of training rows that a method's streams draw from."""

from collections.abc import Iterable, Mapping

import numpy as np

from sslax.data.dataset import BINARY, Dataset
from sslax.data.split import Split
from sslax.errors import InputError


def pools(dataset: Dataset, split: Split) -> dict[str, np.ndarray]:
    """The row numbers in every pool. With every row labeled, "unlabeled" holds them all."""
    labels = dataset.y_train[split.labeled]
    rows = {
        "all": np.union1d(split.labeled, split.unlabeled),
        "labeled": split.labeled,
        "unlabeled": split.unlabeled if len(split.unlabeled) else split.labeled,
        "positive": split.labeled[labels == 1],
        "negative": split.labeled[labels == 0],
    }
    rows |= {"domain_a": rows["negative"], "domain_b": rows["positive"]}
    return {name: pool.astype(np.int32) for name, pool in rows.items()}


def check_pools(dataset: Dataset, rows: Mapping[str, np.ndarray], names: Iterable[str]) -> None:
    """Refuses to draw from pools that cannot teach anything."""
    for name in names:
        if name == "labeled" and len(classes := np.unique(dataset.y_train[rows[name]])) < 2:
            remedy = "-1 marks an unlabeled row, so labels of ±1 must become 0 and 1"
            if not len(classes):
                remedy = "give an .npz file y_train, or name a table's column in data.label_column"
            elif dataset.classes == BINARY:
                remedy = "keep the labels of some negatives with data.negatives"
            raise InputError(f"labels are needed from two classes, not {len(classes)}; {remedy}")
        if not len(rows[name]):
            remedy = "; set data.negatives" * (name == "negative")
            raise InputError(f"this method needs {name} rows, and there are none{remedy}")
