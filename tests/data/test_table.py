import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from sslax.data import limits
from sslax.data.svmlight import read_svmlight
from sslax.data.table import Table, encode_table, read_table, table_dataset
from sslax.data.table.numbers import number_reader
from sslax.errors import InputError

CLEAN = "size,colour,kind\n1.5,red,a\n2.5,blue,\n,red,b\n5.0,red,\n"
SIZES = (np.array([1.5, 2.5, 3.0, 5.0]) - 3) / np.std([1.5, 2.5, 5.0])
FEATURES = np.column_stack([SIZES, [0, 1, 0, 0], [1, 0, 1, 1]])


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n \n"),
    "title": "Survey, 2024\n\n" + CLEAN,
    "padded title": "Survey,,\n" + CLEAN,
    "delimiter hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces and case": CLEAN.replace("kind", " KIND ").replace(",red,b", ", Red , b "),
    "last blanks left out": CLEAN.replace(",\n", "\n"),
    "NA for missing": CLEAN.replace("\n,red", "\nNA,red"),
    "units": CLEAN.replace(".5,", ".5 mm,").replace(".0,", ".0 mm,"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(save, form):
    dataset, _ = table_dataset(save(SAVED[form]), "kind")
    np.testing.assert_allclose(dataset.x_train, FEATURES, atol=1e-6)
    assert (dataset.y_train.tolist(), dataset.classes) == ([0, -1, 1, -1], ("a", "b"))


def test_parquet_nulls_and_nans_are_blank(tmp_path):
    cells = {
        "size": [1.5, 2.5, None, 5.0],
        "colour": pa.array(["red", "blue", "red", "red"]).dictionary_encode(),
        "kind": [0.0, float("nan"), 1.0, None],
    }
    parquet.write_table(pa.table(cells), tmp_path / "t.parquet")
    dataset, _ = table_dataset(tmp_path / "t.parquet", "kind")
    np.testing.assert_allclose(dataset.x_train, FEATURES, atol=1e-6)
    assert (dataset.y_train.tolist(), dataset.classes) == ([0, -1, 1, -1], ("0", "1"))


def test_any_label_but_a_blank_is_a_class(save):
    dataset, _ = table_dataset(save("x,y\n1,NA\n2,None\n3,0\n4,-1\n5,\n"), "y")
    assert dataset.classes == ("-1", "0", "NA", "None")
    assert dataset.y_train.tolist() == [2, 3, 1, 0, -1]


def test_a_marker_in_place_of_blanks_must_be_declared(save):
    path = save("x,y\n1,a\n2,b\n3,-1\n4,-1\n5,-1\n")
    with pytest.raises(InputError, match="most hold '-1'"):
        table_dataset(path, "y")
    assert table_dataset(path, "y", unlabeled="-1")[0].y_train.tolist() == [0, 1, -1, -1, -1]


def test_columns_left_out_have_reasons(save):
    rows = [f"{i},u{i},{3 * i},2024-01-{i + 10},7,,{i * i},{'ab'[i % 2]}" for i in range(12)]
    text = "\n".join(["n,name,userId,day,same,nothing,x,y", *rows])
    assert table_dataset(save(text), "y")[1]["left_out"] == {
        "n": "an identifier",
        "name": "an identifier or free text",
        "userId": "an identifier",
        "day": "dates or times",
        "same": "constant",
        "nothing": "empty",
    }


def test_a_stored_encoding_repeats_on_another_file(save):
    encoding = json.loads(json.dumps(table_dataset(save(CLEAN), "kind")[1]))
    x = encode_table(read_table(save("Colour;more;size\nblue;1;2,5\ngreen;2;\n")), encoding)
    np.testing.assert_allclose(x, [FEATURES[1], [0, 0, 0]], atol=1e-6)
    with pytest.raises(InputError, match="no column 'size'"):
        encode_table(read_table(save("colour\nred\n")), encoding)
    with pytest.raises(InputError, match="row 1 has 'big'"):
        encode_table(read_table(save("colour,size\nred,big\n")), encoding)


def numbers(*columns):
    cells = pa.table(list(columns), [f"c{i}" for i in range(len(columns))])
    return number_reader(Table("table", cells))(0).tolist()


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_numbers_are_read_in_any_convention(cents, marks):
    written = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    assert numbers(written) == [cent / 100 for cent in cents]


def test_signs_around_numbers():
    assert numbers(["$1,200.50", "(3)", "−4", "50%", "1e3"]) == [1200.5, -3, -4, 0.5, 1000]


def test_an_ambiguous_mark_follows_the_other_columns_or_is_refused():
    assert numbers(["1,234"], ["0,5"]) == numbers(["1.234"], ["0.5"]) == [1.234]
    assert numbers(["1,234"], ["0.5"]) == numbers(["1.234"], ["0,5"]) == [1234]
    with pytest.raises(InputError, match="decimals or thousands"):
        numbers(["1,234"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("x,kind\n", "no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN + "1,red,a,b\n", "line 6: 4 cells"),
        (CLEAN + '1,"red,a\n2,red,b\n', "line 6.*quotation"),
        (CLEAN + "Total,,\n", "row of totals"),
        (CLEAN.replace("kind", "sort"), "no column 'kind'.*'sort'"),
        (CLEAN.replace("colour", "kind"), "2 columns 'kind'"),
        (CLEAN.replace(",b\n", ",a\n"), "only the class 'a'"),
        ("id,kind\n1,a\n2,b\n", "no column to learn from"),
        ("x,kind\n1O,a\n" + "".join(f"{i}.5,b\n" for i in range(20)), "row 1 has '1O'"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(save, content, cause):
    with pytest.raises(InputError, match=cause):
        table_dataset(save(content), "kind")


def test_a_file_above_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="above the limit"):
        read_table(save(CLEAN))


def test_in_svmlight_zero_is_unlabeled_and_minus_one_a_class(save):
    x, labels, classes = read_svmlight(save("# note\n+1 1:2\n0 900000000:3\n-1 1:4\n"))
    assert x.toarray().tolist() == [[2, 0], [0, 3], [4, 0]]
    assert (labels.tolist(), classes) == ([1, -1, 0], ("-1", "1"))
    with pytest.raises(InputError, match="SVMlight's format"):
        read_svmlight(save(CLEAN))
