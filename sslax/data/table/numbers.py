"""Numbers as people write them: 1,234.5 or 1.234,5, with a currency or a percent sign."""

import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sslax.data.table.cells import Table
from sslax.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "--", "–", "—", ".")


def without_missing(text: pa.Array) -> pa.Array:
    """Lower-case text, with null for each way to write that a value is missing."""
    text = pc.utf8_lower(text)
    return pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)


def number_reader(table: Table) -> Callable[[int], np.ndarray]:
    """Returns a function that reads a column: NaN for a missing cell, infinity for no number."""

    @functools.cache
    def marks_in_use() -> list[str]:
        head = table._replace(cells=table.cells.slice(0, 1000))
        columns = (without_missing(head.text(i)) for i in range(head.cells.num_columns))
        proven = {_proven_mark(_parse(text, "."), _parse(text, ",")) for text in columns}
        return [mark for mark in ".," if mark in proven]

    def read(column: int) -> np.ndarray:
        text = without_missing(table.text(column))
        if not pc.all(pc.match_substring_regex(text[:1000], r"^-?\d+$|^-?\d{1,3}\.\d{3}$")).as_py():
            try:
                return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
            except pa.ArrowInvalid:
                pass
        point, comma = _parse(text, "."), _parse(text, ",")
        if np.array_equal(point, comma, equal_nan=True):
            return point
        marks = [mark] if (mark := _proven_mark(point, comma)) else marks_in_use()
        if len(marks) != 1 and (row := pc.index(pc.match_substring(text, ","), True).as_py()) >= 0:
            raise InputError(
                f"{table.path}: the comma in {text[row].as_py()!r} (row {row + 1:,} of column "
                f"{table.cells.column_names[column]!r}) may mark decimals or thousands; save the "
                "numbers with a decimal point and no thousands separator"
            )
        return comma if marks == [","] else point

    return read


def _proven_mark(point: np.ndarray, comma: np.ndarray) -> str | None:
    """The decimal mark under which more of a column of numbers can be read, if either."""
    by_point, by_comma = np.isfinite(point).sum(), np.isfinite(comma).sum()
    if by_point == by_comma or 2 * max(by_point, by_comma) < (~np.isnan(point)).sum():
        return None
    return "." if by_point > by_comma else ","


def _parse(text: pa.Array, mark: str) -> np.ndarray:
    coded = text.dictionary_encode()
    bare = pc.replace_substring_regex(
        _without_unit(coded.dictionary), r"^'|\p{Sc}\pZ*|\pZ*[\p{Sc}%]$", ""
    )
    bare = pc.replace_substring_regex(bare, r"^\((.*)\)$|^−(.*)$|^(.*)-$", r"-\1\2\3")
    group = r"[\pZ'’.]" if mark == "," else r"[\pZ'’,]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    number = rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?$"
    plain = pc.replace_substring(pc.replace_substring_regex(bare, group, ""), mark, ".")
    values = pc.if_else(pc.match_substring_regex(bare, number), plain, "inf").cast(pa.float64())
    values = pc.divide(values, pc.if_else(pc.ends_with(coded.dictionary, "%"), 100.0, 1.0))
    return values.take(coded.indices).to_numpy(zero_copy_only=False)


def _without_unit(text: pa.Array) -> pa.Array:
    """Drops a unit that every cell has. With mixed units the numbers are not comparable."""
    units = pc.replace_substring_regex(text, r"^[\d.,+-]+\pZ*", "").unique()
    if len(units) == 1 and (unit := units[0].as_py()).lstrip("°").replace("/", "").isalpha():
        return pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(text, 0, -len(unit)))
    return text
