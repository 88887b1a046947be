import csv
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from sslax.data.predictions import write_predictions
from sslax.data.table import Table, read_table
from sslax.errors import InputError


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@given(st.lists(st.text('=a1 ,;"\n\r\té'), min_size=1, max_size=5))
def test_own_cells_pass_through_as_they_came(tmp_path_factory, cells):
    folder = tmp_path_factory.mktemp("cells")
    rows = [["n", "text", "code"], *([str(i), cell, "007"] for i, cell in enumerate(cells))]
    with (folder / "in.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    write_predictions(folder / "out.csv", read_table(folder / "in.csv"), {"p": ["x"] * len(cells)})
    assert [row[:-1] for row in rows_of(folder / "out.csv")] == rows


def test_nothing_added_is_a_formula(tmp_path):
    files = [Path(name) for name in ("=a.png", "b.png", "c.png", "d.png")]
    write_predictions(tmp_path / "o.csv", files, {"predicted": ["-1", "-1+2", "@x", " =1"]})
    assert rows_of(tmp_path / "o.csv") == [
        ["file", "predicted"],
        ["'=a.png", "-1"],
        ["b.png", "'-1+2"],
        ["c.png", "'@x"],
        ["d.png", "' =1"],
    ]


def test_parquet_keeps_types(tmp_path):
    table = Table(tmp_path / "in.parquet", pa.table({"x": [1, None]}))
    write_predictions(tmp_path / "o.parquet", table, {"predicted": ["=a", "b"]})
    written = parquet.read_table(tmp_path / "o.parquet").to_pydict()
    assert written == {"x": [1, None], "predicted": ["=a", "b"]}


def test_neither_the_input_nor_its_columns_are_overwritten(tmp_path):
    (source := tmp_path / "in.csv").write_text("x,Predicted\n1,2\n")
    (tmp_path / "link.csv").symlink_to(source)
    with pytest.raises(InputError, match="never overwritten"):
        write_predictions(tmp_path / "link.csv", read_table(source), {"p": [1]})
    with pytest.raises(InputError, match="already has a column 'Predicted'"):
        write_predictions(tmp_path / "out.csv", read_table(source), {"predicted": [1]})


def test_a_failed_write_leaves_the_old_output(tmp_path, monkeypatch):
    def full_disk(file, **options):
        file.write("half")
        raise OSError("no space")

    (out := tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr(csv, "writer", full_disk)
    with pytest.raises(OSError, match="no space"):
        write_predictions(out, None, {"predicted": ["a"]})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
