import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from sslax.data import sources
from sslax.data.image_layouts import class_folders
from sslax.data.images_folder import image_dataset
from sslax.data.predictions import write_predictions
from sslax.data.split import DataConfig
from sslax.data.table import read_table, table_dataset
from sslax.errors import InputError
from sslax.estimators.selection import label_rows


def dataset_of(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    return table_dataset(tmp_path / "table.csv", "kind")[0]


@pytest.mark.parametrize(
    "text",
    [
        "Plants, north site, May\nw,h,kind\n1.5,2.5,a\n3.5,1.25,b\n2.5,7.5,\n0.5,3.5,\n4.5,1.5,\n",
        "Kind\nw;h;kind\n1,5;2,5;a\n3,5;1,25;b\n2,5;7,5\n0,5;3,5\n4,5;1,5\n",
    ],
)
def test_the_label_column_settles_the_layout(tmp_path, text):
    clean = "w,h,kind\n1.5,2.5,a\n3.5,1.25,b\n2.5,7.5,\n0.5,3.5,\n4.5,1.5,\n"
    assert dataset_of(tmp_path, text).fingerprint() == dataset_of(tmp_path, clean).fingerprint()


def test_a_change_of_units_changes_the_fingerprint(tmp_path):
    def load(text, column):
        (tmp_path / "table.csv").write_text(text)
        return sources.load(DataConfig(str(tmp_path / "table.csv"), label_column=column))

    for column in ("kind", ""):
        metres, millimetres = (load(f"w,kind\n{a},a\n{3 * a},b\n", column) for a in (1, 1000))
        np.testing.assert_array_equal(metres.x_train, millimetres.x_train)
        assert metres.fingerprint() != millimetres.fingerprint()


def test_a_tick_box_is_a_feature(tmp_path):
    x = dataset_of(tmp_path, "w,ticked,kind\n1,1,a\n5,,b\n2,1,\n").x_train
    assert x[:, 1:].tolist() == [[0, 1], [1, 0], [0, 1]]


def test_a_common_word_among_measurements_is_named(tmp_path):
    rows = [f"{'not weighed' if i % 2 else i + 0.5},{'ab'[i % 2]}" for i in range(40)]
    with pytest.raises(InputError, match="not weighed"):
        dataset_of(tmp_path, "\n".join(["w,kind", *rows]))


def test_parquet_cells_reach_a_csv_file_as_they_were(tmp_path):
    cells = {
        "w": pa.array([0.1], pa.float32()),
        "at": pa.array([1], pa.timestamp("ns")),
        "n": [" a"],
    }
    parquet.write_table(pa.table(cells), tmp_path / "in.parquet")
    write_predictions(
        tmp_path / "out.csv", read_table(tmp_path / "in.parquet"), {"predicted": ["x"]}
    )
    assert (tmp_path / "out.csv").read_text().splitlines()[
        1
    ] == "0.1,1970-01-01 00:00:00.000000001, a,x"


def test_a_validation_folder_is_not_a_class(tmp_path):
    for name in ("cat", "dog", "val/cat", "val/dog"):
        (tmp_path / name).mkdir(parents=True)
        Image.new("L", (4, 4)).save(tmp_path / name / "a.png")
    with pytest.raises(InputError, match="val would be a class"):
        image_dataset(class_folders(tmp_path))


def test_no_gain_is_claimed_without_unlabeled_rows(rng):
    x = rng.normal(size=(40, 2)).astype(np.float32)
    assert label_rows(x, (x[:, 0] > 0).astype(int), "harmonic").gain is None
