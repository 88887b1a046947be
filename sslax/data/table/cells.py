"""Reads a CSV, TSV or Parquet file, leaving each cell as it was written."""

import csv
import difflib
import itertools
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from sslax.data.limits import check_size
from sslax.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", *PARQUET_SUFFIXES)
MAX_COLUMNS = 50_000

# Ties go to the first: a comma is the likeliest to occur in every row for another reason.
_DELIMITERS = "\t;,|"
_TOTALS = ("total", "totals", "grand total", "sum")


class Table(NamedTuple):
    """A file's columns: text from a CSV or TSV file, and in their own types from Parquet."""

    path: Path
    cells: pa.Table

    def text(self, column: int) -> pa.Array:
        """A column as text without outer spaces. A cell with no value is ""."""
        cells = self.cells.column(column).combine_chunks()
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        try:
            text = cells.cast(pa.large_string())
        except pa.ArrowException:  # Lists, records and raw bytes.
            values = [None if cell is None else str(cell) for cell in cells.to_pylist()]
            text = pa.array(values, pa.large_string())
        return pc.utf8_trim_whitespace(text.fill_null(""))

    def find(self, *names: str) -> list[int]:
        """The positions of columns, whatever the letter case and spacing of their names."""
        header = self.cells.column_names
        places: dict[str, list[int]] = {}
        for place, name in enumerate(header):
            places.setdefault(fold(name), []).append(place)

        def position(name: str) -> int:
            alike = places.get(fold(name), [])
            matches = [place for place in alike if header[place].strip() == name.strip()] or alike
            if len(matches) > 1:
                raise InputError(f"{self.path} has {len(matches)} columns {name!r}; rename one")
            if not matches:
                nearest = difflib.get_close_matches(name, header, n=8, cutoff=0)
                raise InputError(
                    f"{self.path} has no column {name!r}; its header has "
                    f"{', '.join(map(repr, nearest))}{', ...' * (len(header) > 8)}"
                )
            return matches[0]

        return [position(name) for name in names]


def fold(name: str) -> str:
    """The form in which names are compared.

    Example:
        >>> fold(" Body  Mass ")
        'body mass'
    """
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def read_table(path: Path, column: str = "") -> Table:
    """Reads Parquet, or delimited UTF-8 text without its blank rows and any title.

    Args:
        column: A name that the header should hold, which settles the delimiter and the title.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f'{path} is a workbook; save the sheet as "CSV UTF-8"')
    if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip", ".zst"):
        raise InputError(f"{path} is compressed; unpack it first")
    check_size(str(path), path.stat().st_size, "split the file")
    cells = (
        _read_parquet(path) if path.suffix.lower() in PARQUET_SUFFIXES else _read_text(path, column)
    )
    if not cells.num_rows:
        raise InputError(f"{path} has no rows; expected a header and a row for each example")
    table = Table(path, cells)
    if fold(str(cells[0][-1].as_py())).rstrip(":") in _TOTALS:
        first = table.text(0).to_pylist()
        if first.count(first[-1]) == 1:
            raise InputError(f"{path} ends with a row of totals, {first[-1]!r}; remove that row")
    return table


def _check_width(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{path} has {columns:,} columns, above the limit of {MAX_COLUMNS:,}; "
            "save the features as .npz or SVMlight"
        )


def _read_parquet(path: Path) -> pa.Table:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            about = file.metadata
            _check_width(path, about.num_columns)
            check_size(str(path), 8 * about.num_rows * about.num_columns, "split the file")
            return file.read()
    except (pa.ArrowException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is damaged or is not a Parquet file ({cause})") from error


def _read_text(path: Path, column: str) -> pa.Table:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            delimiter, skip = _layout(list(itertools.islice(file, 200)), column)
            file.seek(0)
            rows = itertools.islice(_rows(path, file, delimiter), skip, None)
            _, header = next(rows, (0, []))
            _check_width(path, len(header))
            even = (_fit_row(path, line, row, len(header)) for line, row in rows)
            # In batches, because a Python string takes several times an Arrow cell's memory.
            batches = []
            while batch := list(itertools.islice(even, 2**20 // max(len(header), 1))):
                columns = [pa.array(cells, pa.large_string()) for cells in zip(*batch, strict=True)]
                batches.append(pa.record_batch(columns, header))
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from error
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error})") from error
    return pa.Table.from_batches(batches) if batches else pa.table({})


def _layout(lines: list[str], column: str) -> tuple[str, int]:
    """The delimiter that splits the most rows alike, and how many rows precede the header."""

    def split(delimiter: str) -> list[list[str]]:
        return [row for row in csv.reader(lines, delimiter=delimiter) if any(map(str.strip, row))]

    def agreement(delimiter: str) -> int:
        try:
            widths = Counter(len(row) for row in split(delimiter) if len(row) > 1)
        except csv.Error:  # Under the wrong delimiter, a long row is one overlong cell.
            return -1
        return max(widths.values(), default=0)

    for delimiter in sorted(_DELIMITERS, key=agreement, reverse=True):
        for skip, row in enumerate(split(delimiter)[:20] if agreement(delimiter) > 0 else []):
            names = list(filter(None, map(fold, row)))
            if len(names) > 1 and fold(column) in names:
                return delimiter, skip
    delimiter = max(_DELIMITERS, key=agreement)
    return delimiter, _title_rows(split(delimiter)) if agreement(delimiter) else 0


def _title_rows(rows: list[list[str]]) -> int:
    """A title fills under half a row, or a fuller row of words follows it."""
    # The first cell always counts, since an index column often has no name.
    filled = [1 + sum(bool(cell.strip()) for cell in row[1:]) for row in rows]
    words = [
        not any(re.fullmatch(r"[-+\s.,]*\d[\d\s.,e+-]*", cell) for cell in row) for row in rows
    ]
    typical = statistics.median_low(filled)
    for i, count in enumerate(filled):
        outdone = any(words[j] and filled[j] > count for j in range(i + 1, min(i + 4, len(rows))))
        if count > max(1, typical / 2) and not outdone:
            return i
    return 0


def _rows(path: Path, file: TextIO, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each row that is not blank, with the line on which it starts."""
    reader, line = csv.reader(file, delimiter=delimiter, strict=True), 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; check the quotation marks") from error


def _fit_row(path: Path, line: int, row: list[str], width: int) -> list[str]:
    """Some programs leave out a row's last blank cells, and others add some."""
    if len(row) == width:
        return row
    if any(map(str.strip, row[width:])) or 2 * len(row) < width:
        raise InputError(
            f"{path}, line {line}: {len(row)} cells under a header of {width}, starting with "
            f"{row[0][:40]!r}; remove notes, and quote any cell that holds the delimiter"
        )
    return row[:width] + [""] * (width - len(row))
