"""Decides how each column becomes features, and repeats that decision on any table."""

import re
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sslax.data.limits import check_size
from sslax.data.table.cells import Table
from sslax.data.table.numbers import number_reader, without_missing
from sslax.errors import InputError

Encoding: TypeAlias = dict[str, Any]
"""Plain JSON. "columns" lists {"name", "mean", "scale"} for a numeric column and
{"name", "categories"} for a categorical one. "left_out" maps the other names to reasons."""

FORMAT_VERSION = 1
MAX_CATEGORIES = 100

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid)$|^id[\W_]|^unnamed: \d+$|^__index)|[a-z]I[dD]$")
_COUNTER = re.compile(r"(?i)(^|[\W_])(index|key|no\.?|nr|number|row|#)$")
_DATE = (
    r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d"
    r"|\d{1,2}[- ]\pL{3,9}[- ]\d{2,4}|\pL{3,9} \d{1,2}, \d{4})"
)


def fit_encoding(table: Table, skip: Collection[int] = ()) -> Encoding:
    """Chooses an encoding from all rows, labeled or not, for the columns not in `skip`."""
    read, columns, left_out = number_reader(table), [], {}
    for place, name in enumerate(map(str.strip, table.cells.column_names)):
        if place in skip:
            continue
        if not name or _IDENTIFIER.search(name):
            left_out[name or f"column {place + 1}"] = "an identifier" if name else "no name"
            continue
        values = read(place)
        numbers, others = values[np.isfinite(values)], np.isinf(values).sum()
        # Codes such as 1, 2 and 3+ are categories, but a typo among measurements is an error.
        distinct = len(np.unique(numbers))
        words = len(pc.unique(table.text(place).filter(np.isinf(values))))
        measured = distinct > 10 and (len(numbers) >= 4 * others or words <= 2)
        ticked = distinct == 1 and np.isnan(values).any()  # One mark or a blank.
        if measured or not (others or ticked):
            _check_numbers(table, place, values)
            plan: dict[str, Any] | str = _plan_numbers(name, numbers)
        else:
            plan = _plan_categories(_categories(table, place))
        if isinstance(plan, str):
            left_out[name] = plan
        else:
            columns.append({"name": name, **plan})
    if not columns:
        reasons = ", ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:5])
        raise InputError(
            f"{table.path} has no column to learn from ({reasons or 'only labels'}); "
            "add columns of numbers or categories"
        )
    return {"format_version": FORMAT_VERSION, "columns": columns, "left_out": left_out}


def encode_table(table: Table, encoding: Encoding) -> np.ndarray:
    """Returns float32 features: standardised numbers and one-hot categories.

    A missing number becomes its column's mean, and an unseen category becomes zeros.
    """
    if encoding["format_version"] > FORMAT_VERSION:
        raise InputError("a newer sslax wrote this table encoding; upgrade sslax")
    columns, read = encoding["columns"], number_reader(table)
    places = table.find(*(column["name"] for column in columns))
    starts = np.cumsum([0] + [len(column.get("categories", [0])) for column in columns])
    shape = table.cells.num_rows, int(starts[-1])
    check_size(f"the features of {table.path}", 4 * shape[0] * shape[1], "use fewer rows")
    x = np.zeros(shape, np.float32)
    for column, place, start in zip(columns, places, starts, strict=False):
        if "categories" in column:
            known = pa.array(column["categories"], pa.large_string())
            codes = pc.index_in(_categories(table, place), known).fill_null(-1).to_numpy()
            x[codes >= 0, start + codes[codes >= 0]] = 1
        else:
            _check_numbers(table, place, values := read(place))
            scores = np.nan_to_num((values - column["mean"]) / column["scale"])
            x[:, start] = scores.clip(-1e6, 1e6)
    return x


def _categories(table: Table, place: int) -> pa.Array:
    text = pc.utf8_normalize(without_missing(table.text(place)).fill_null(""), "NFKC")
    return pc.utf8_rtrim(pc.replace_substring_regex(text, r"\s+", " "), ".")


def _check_numbers(table: Table, place: int, values: np.ndarray) -> None:
    if len(rows := np.flatnonzero(np.isinf(values))):
        raise InputError(
            f"{table.path}: column {table.cells.column_names[place]!r} holds numbers, but row "
            f"{rows[0] + 1:,} has {table.text(place)[rows[0]].as_py()[:40]!r}; correct or clear "
            f"such cells ({len(rows):,} in all)"
        )


def _plan_numbers(name: str, numbers: np.ndarray) -> dict[str, float] | str:
    """Returns the column's scaling, or the reason to leave it out."""
    if not len(numbers):
        return "empty"
    if numbers.min() == numbers.max():
        return "constant"
    consecutive = len(numbers) >= 10 and (np.diff(np.sort(numbers)) == 1).all()
    if consecutive or (_COUNTER.search(name) and _distinct_integers(numbers)):
        return "an identifier"
    unit = np.abs(numbers).max()  # Squares of the numbers themselves may overflow.
    scaled = numbers / unit
    return {"mean": float(scaled.mean() * unit), "scale": float(scaled.std() * unit)}


def _distinct_integers(numbers: np.ndarray) -> bool:
    return bool((numbers % 1 == 0).all()) and len(np.unique(numbers)) == len(numbers)


def _plan_categories(text: pa.Array) -> dict[str, list[str]] | str:
    """Returns the column's commonest categories, or the reason to leave it out."""
    names, counts = pc.value_counts(text).flatten()
    given = pc.not_equal(names, "")
    if len(names) == 1:
        return "constant"
    if pc.all(pc.match_substring_regex(names.filter(given), _DATE)).as_py():
        return "dates or times"
    rows, distinct = pc.sum(counts.filter(given)).as_py(), pc.sum(given).as_py()
    if distinct > 5 and 2 * distinct > rows:
        return "an identifier or free text"
    ranked = sorted(zip((-counts.to_numpy()).tolist(), names.to_pylist(), strict=True))
    return {"categories": sorted(name for _, name in ranked[:MAX_CATEGORIES])}
