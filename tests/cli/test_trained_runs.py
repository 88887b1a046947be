import csv
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import sslax
from sslax.cli.main import main
from sslax.data.sources import digits

DIGITS = digits()
NAMES = ["<script>alert(1)", "=1+1", "two"]

STANDALONE = """
import pathlib, sys
import jax, numpy as np
folder = pathlib.Path(sys.argv[1])
program = jax.export.deserialize(bytearray((folder / sys.argv[2]).read_bytes()))
x = np.load(folder / "x.npy")
np.save(folder / "y.npy", np.concatenate([program.call(x[:1]), program.call(x[1:])]))
assert not {"sslax", "flax"} & set(sys.modules)
"""


def sslax_command(*words):
    assert main([str(word) for word in words]) == 0


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def run_exported(folder, name, x):
    np.save(folder / "x.npy", np.float32(x))
    subprocess.run([sys.executable, "-c", STANDALONE, folder, name], check=True)
    return np.load(folder / "y.npy")


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """A folder of three digits in mixed sizes, its run, and the unlabeled images' classes."""
    root, truth = tmp_path_factory.mktemp("images"), {}
    for i in np.flatnonzero(DIGITS.y_train < 3)[:120]:
        name = NAMES[DIGITS.y_train[i]]
        path = root / "data" / (name if i < 60 else "unlabeled") / f"{i:04}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(DIGITS.x_train[i, ..., 0] * 15).resize((8 + i % 9,) * 2).save(path)
        truth[str(path)] = name
    small = [
        "--data.image_side",
        8,
        "--model.widths",
        8,
        "--steps",
        100,
        "--augment.pad",
        0,
        "--augment.flip",
        "false",
    ]
    small += ["--optimizer.learning_rate", 0.02, "--method.batch_size", 16]
    sslax_command(
        "train", "mixmatch_images", "--data.source", root / "data", "--out", root / "run", *small
    )
    return root / "data", root / "run", truth


def test_predict_on_a_folder_and_on_one_image(images, tmp_path, capsys):
    data, run, truth = images
    sslax_command("predict", run, data / "unlabeled", "--out", tmp_path / "out.csv")
    rows = rows_of(tmp_path / "out.csv")
    assert {row["predicted"] for row in rows} == {NAMES[0], "'=1+1", "two"}
    assert np.mean([row["predicted"].lstrip("'") == truth[row["file"]] for row in rows]) > 0.75
    capsys.readouterr()
    sslax_command("predict", run, rows[3]["file"])
    _, label, confidence = capsys.readouterr().out.split("\t")
    assert label == rows[3]["predicted"].lstrip("'")
    assert float(confidence) == pytest.approx(float(rows[3]["confidence"]), abs=1e-3)


def test_the_report_stands_alone_and_keeps_names_as_text(images):
    _, run, _ = images
    page = (run / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert "no held-out error" in page
    assert {source[:5] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}
    assert "test_error" not in json.loads((run / "summary.json").read_text())


def test_an_export_runs_without_sslax(images, tmp_path, rng):
    _, run, _ = images
    sslax_command("export", run, "--out", tmp_path / "export")
    trained, x = sslax.load_run(run), rng.integers(0, 256, (6, 8, 8, 1), np.uint8)
    found = run_exported(tmp_path / "export", "predict.jax", x)
    np.testing.assert_allclose(found, trained.predict_proba(x), atol=1e-5)
    weights = safetensors.numpy.load_file(tmp_path / "export/model.safetensors")
    kernel = trained.state.average["model"]["Conv_0"]["kernel"]
    np.testing.assert_array_equal(weights["params/model/Conv_0/kernel"], kernel)
    assert json.loads((tmp_path / "export/config.json").read_text())["data"]["classes"] == NAMES
    assert main(["export", str(run), "--out", str(tmp_path)]) == 2


def test_a_table_trains_and_predicts_with_its_columns_in_another_order(tmp_path, rng):
    kinds = rng.integers(0, 2, 80)
    rows = [
        (f"{1000 + 50 * kind + rng.normal(0, 5):.1f}", "xyz"[i % 3], "ab"[kind] * (i < 12))
        for i, kind in enumerate(kinds)
    ]
    (tmp_path / "a.csv").write_text("\n".join(map(",".join, [("size", "site", "kind"), *rows])))
    (tmp_path / "b.csv").write_text("site,size\nnew,1052\nx,999\n")
    source = ["--data.source", tmp_path / "a.csv", "--data.label_column", "kind"]
    sslax_command(
        "train",
        "mixmatch_digits",
        *source,
        "--steps",
        128,
        "--model.widths",
        16,
        "--optimizer.learning_rate",
        0.02,
        "--out",
        tmp_path / "run",
    )
    sslax_command("predict", tmp_path / "run", tmp_path / "b.csv", "--out", tmp_path / "c.csv")
    assert [list(row.values())[:3] for row in rows_of(tmp_path / "c.csv")] == [
        ["new", "1052", "b"],
        ["x", "999", "a"],
    ]


def test_a_vae_encodes_scores_samples_and_exports(tmp_path, rng):
    run = tmp_path / "run"
    small = [
        "--model.widths",
        64,
        "--method.latent",
        8,
        "--optimizer.learning_rate",
        0.01,
        "--steps",
        512,
    ]
    sslax_command("train", "vae_mnist", "--data.source", "digits", *small, "--out", run)
    pictures = {
        "curves",
        "latent",
        "latent_plane",
        "filters",
        "samples",
        "interpolations",
        "reconstructions",
    }
    assert {path.stem for path in run.glob("*.png")} == pictures

    sslax_command("encode", run, "digits", "--out", tmp_path / "codes.npz")
    sslax_command(
        "train",
        "harmonic_digits",
        "--data.source",
        tmp_path / "codes.npz",
        "--out",
        tmp_path / "graph",
    )
    assert json.loads((tmp_path / "graph/summary.json").read_text())["test_error"] < 0.5

    np.savez(
        tmp_path / "odd.npz",
        x=np.concatenate([DIGITS.x_test[:20], rng.integers(0, 17, (1, 8, 8, 1))]),
    )
    sslax_command("score", run, tmp_path / "odd.npz", "--out", tmp_path / "scores.csv")
    assert (
        np.argmax([float(row["anomaly_score"]) for row in rows_of(tmp_path / "scores.csv")]) == 20
    )

    sslax_command("sample", run, "--count", 300, "--out", tmp_path / "new.npz")
    assert np.abs(np.load(tmp_path / "new.npz")["x"].mean(0) - DIGITS.x_train.mean(0)).max() < 1.5

    sslax_command("export", run)
    codes = np.load(tmp_path / "codes.npz")["x_test"][:5]
    np.testing.assert_allclose(
        run_exported(run / "export", "decode.jax", codes),
        sslax.load_run(run).decode(codes),
        atol=1e-3,
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["predict", "{tmp}", "{tmp}/x.npy"], "not a run folder"),
        (["predict", "{run}", "{tmp}/x.npy"], r"has shape \(2, 5\)"),
        (["predict", "{run}", "{tmp}/absent.png"], "does not exist"),
        (["sample", "{run}", "--out", "{tmp}/a.png"], "cannot sample"),
    ],
)
def test_mistakes_get_one_line(images, tmp_path, capsys, words, message):
    np.save(tmp_path / "x.npy", np.zeros((2, 5)))
    assert main([word.format(tmp=tmp_path, run=images[1]) for word in words]) == 2
    assert re.fullmatch(f"sslax: error: .*{message}.*\n", capsys.readouterr().err)
