"""From a table with a label column to a dataset."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from sslax.data.dataset import UNLABELED, Dataset, from_arrays
from sslax.data.table.cells import Table, read_table
from sslax.data.table.encoding import Encoding, encode_table, fit_encoding
from sslax.data.table.numbers import MISSING
from sslax.errors import InputError


def table_dataset(
    source: Path | Table,
    label_column: str,
    *,
    ignore: Sequence[str] = (),
    unlabeled: str | None = None,
) -> tuple[Dataset, Encoding]:
    """Reads a table in which a blank label marks an unlabeled row and any other is a class.

    Args:
        ignore: Columns not to learn from.
        unlabeled: A label that also marks unlabeled rows.
    """
    table = source if isinstance(source, Table) else read_table(source, label_column)
    target, *ignored = table.find(label_column, *ignore)
    text = pc.utf8_normalize(table.text(target), "NFC")
    names, counts = (part.to_pylist() for part in pc.value_counts(text).flatten())
    classes = sorted(set(names) - {"", unlabeled})
    where = f"{table.path}: column {label_column!r}"
    if len(classes) < 2:
        found = f"only the class {classes[0]!r}" if classes else "no labels"
        raise InputError(f"{where} has {found}; label a row or more of at least two classes")
    commonest = names[np.argmax(counts)]
    if (
        len(classes) == len(names) > 2
        and 2 * max(counts) > len(text)
        and commonest.lower() in (*MISSING, "-1", "-1.0", "unlabeled", "unlabelled")
    ):
        raise InputError(
            f"{where} has no blank cell, and most hold {commonest!r}; if that means unlabeled, "
            "clear those cells (or give `sslax label` --unlabeled), and if it is a class, "
            "leave one label blank"
        )
    y = pc.index_in(text, pc.cast(classes, text.type)).fill_null(UNLABELED).to_numpy()
    encoding = fit_encoding(table, {target, *ignored})
    return from_arrays(encode_table(table, encoding), y, classes=classes), encoding
