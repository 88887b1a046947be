import csv

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from sslax.cli.label import METHODS, describe
from sslax.cli.main import main
from sslax.estimators.selection import Estimate, Labeling

X, Y = make_blobs(60, centers=[[0, 0], [9, 9]], shuffle=False, random_state=0)


def label(path, *options):
    out = path.with_name("out.csv")
    assert main(["label", str(path), "--out", str(out), *options]) == 0
    with out.open(newline="") as file:
        return list(csv.DictReader(file))


def save(path, per_class):
    names = np.where(np.arange(60) % 30 < per_class, np.array(["-1", "=NA"])[Y], "")
    rows = [f"{i:03},{a:.3f},{b:.3f},{names[i]}" for i, (a, b) in enumerate(X)]
    path.write_text("\n".join(["id,a,b,Kind", *rows]))
    return path


def test_a_table_comes_back_labeled(tmp_path, capsys):
    path = save(tmp_path / "t.csv", 2)
    rows = label(path, "--label-column", "kind")
    assert [",".join(list(row.values())[:4]) for row in rows] == path.read_text().split("\n")[1:]
    assert [row["predicted"] for row in rows] == ["-1"] * 30 + ["'=NA"] * 30
    assert all(0.5 < float(row["confidence"]) < 0.9 for row in rows if not row["Kind"])
    printed = capsys.readouterr().out
    assert "Left out: 'id' (an identifier)" in printed
    assert "within the noise" in printed


@pytest.mark.parametrize("method", METHODS)
def test_each_method_with_one_label_a_class(tmp_path, capsys, method):
    rows = label(save(tmp_path / "t.csv", 1), "--label-column", "kind", "--method", method)
    assert [row["predicted"] for row in rows] == ["-1"] * 30 + ["'=NA"] * 30
    assert f"Used {method}. With one label a class" in capsys.readouterr().out


def test_arrays_and_svmlight(tmp_path):
    known = np.arange(60) % 30 == 0
    np.savez(tmp_path / "t.npz", x_train=X, y_train=np.where(known, Y, -1), classes=[*"abc"])
    assert [row["predicted"] for row in label(tmp_path / "t.npz")] == ["a"] * 30 + ["b"] * 30
    lines = [f"{(2 * y - 1) * known[i]} {y + 1}:5 3:{i / 60}" for i, y in enumerate(Y)]
    (tmp_path / "t.svm").write_text("\n".join(lines))
    assert [row["predicted"] for row in label(tmp_path / "t.svm")] == ["-1"] * 30 + ["1"] * 30


def test_copies_of_a_row_in_different_classes(tmp_path):
    (tmp_path / "t.csv").write_text("c,y\nu,a\nu,a\nu,b\nu,b\nv,\nv,\n")
    rows = label(tmp_path / "t.csv", "--label-column", "y")
    assert [row["predicted"] for row in rows[:4]] == [*"aabb"]


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(0.01, 0.2, "rows helped."), (-0.01, 0.2, "within the noise"), (-0.2, -0.01, "rows hurt.")],
)
def test_the_verdict_follows_the_interval(low, high, verdict):
    estimate = Estimate((low + high) / 2, low, high)
    assert verdict in describe(Labeling(Y, Y, "blend", {"blend": estimate}, estimate, 9))


def test_the_input_is_never_the_output(tmp_path, capsys):
    path = save(tmp_path / "t.csv", 2)
    before = path.read_bytes()
    assert main(["label", str(path), "--label-column", "kind", "--out", str(path)]) == 2
    assert "never overwritten" in capsys.readouterr().err
    assert path.read_bytes() == before
