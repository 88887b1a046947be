"""Writes predictions beside the rows or files that they belong to."""

import csv
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from sslax.data.table.cells import PARQUET_SUFFIXES, Table, fold
from sslax.errors import InputError
from sslax.files import replacing

Source = Table | Sequence[Path] | Path | None
"""A table, image files, or the file (if any) that held bare arrays."""

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def check_output(out: Path, source: Source, names: Collection[str] = ()) -> None:
    """Raises whatever `write_predictions` would, so that it can be known before the work."""
    if out.is_dir():
        raise InputError(f"{out} is a folder; give a file name, such as {out / 'labeled.csv'}")
    if not out.parent.is_dir():
        raise InputError(f"the folder {out.parent} does not exist; create it, or write elsewhere")
    inputs = source.path if isinstance(source, Table) else source or ()
    if out.exists() and any(map(out.samefile, [inputs] if isinstance(inputs, Path) else inputs)):
        raise InputError(f"{out} is the input, which is never overwritten; choose another name")
    if isinstance(source, Table):
        for name in source.cells.column_names:
            if fold(name) in map(fold, names):
                raise InputError(
                    f"{source.path} already has a column {name!r}; rename or remove it"
                )


def write_predictions(out: Path, source: Source, columns: Mapping[str, ArrayLike]) -> None:
    """Writes a table's own columns, or a `file` column for images, and then `columns`.

    The file is CSV, unless its name ends in .tsv or .parquet.
    """
    check_output(out, source, columns)
    added = {name: np.asarray(values) for name, values in columns.items()}
    own = source.cells if isinstance(source, Table) else pa.table({})
    if not isinstance(source, Table | Path | None):
        files = [str(path).encode(errors="backslashreplace").decode() for path in source]
        added = {"file": np.array(files), **added}
    with replacing(out) as partial:
        if out.suffix.lower() in PARQUET_SUFFIXES:
            from pyarrow import parquet

            arrays = [*own.columns, *added.values()]
            parquet.write_table(pa.table(arrays, [*own.column_names, *added]), partial)
        else:
            kept = _own_text(source) if isinstance(source, Table) else []
            arrays = [*kept, *map(_as_text, added.values())]
            cells = pa.table(arrays, [*own.column_names, *map(inert, added)])
            _write_text(partial, cells, "\t" if out.suffix.lower() == ".tsv" else ",")


def inert(text: str) -> str:
    """Marks as text, with an apostrophe, whatever a spreadsheet would run as a formula.

    Example:
        >>> print(inert("=1+1"), inert("-1"), inert("cat"))
        '=1+1 -1 cat
    """
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _own_text(table: Table) -> list[pa.Array]:
    """Text as it is, and Parquet's other types as Arrow writes them, which loses no digit."""
    textual = (pa.string(), pa.large_string())
    columns = enumerate(table.cells.columns)
    return [cells if cells.type in textual else table.text(place) for place, cells in columns]


def _as_text(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "f":
        return [f"{value:.7g}" for value in values.tolist()]
    return [inert(str(value)) for value in values.tolist()]


def _write_text(path: Path, cells: pa.Table, delimiter: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(cells.column_names)
        for batch in cells.to_batches(max(1, 2**20 // cells.num_columns)):
            writer.writerows(zip(*(column.to_pylist() for column in batch.columns), strict=True))
