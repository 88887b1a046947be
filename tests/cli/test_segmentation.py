import json

import jax
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

import sslax
from sslax.cli.main import main

TINY = ["--model.widths", "4", "--model.blocks", "0", "--model.discriminator_widths", "8"]
TINY += ["--method.edge_rounds", "0"]


@pytest.fixture(scope="module")
def squares(tmp_path_factory):
    """Red or blue squares on grey noise."""
    root, rng = tmp_path_factory.mktemp("squares"), np.random.default_rng(0)
    x, y = rng.integers(100, 156, (80, 8, 8, 3), np.uint8), np.arange(80) % 2
    mask = np.zeros(x.shape[:3], bool)
    for row, (top, left) in enumerate(rng.integers(0, 5, (80, 2))):
        mask[row, top : top + 4, left : left + 4] = True
        x[row, mask[row]] = [255, 0, 0] if y[row] else [0, 0, 255]
    names = np.array(["blue", "red"])
    train = {"x_train": x[:64], "y_train": names[y[:64]], "captions_train": names[y[:64]]}
    np.savez(root / "data.npz", **train, x_test=x[64:], y_test=names[y[64:]], mask_test=mask[64:])
    (root / "in/deep").mkdir(parents=True)
    Image.fromarray(x[64]).save(root / "in/same.png")
    Image.fromarray(x[64]).resize((50, 30)).convert("L").save(root / "in/deep/wide.jpg")
    return root, x[64:], mask[64:]


def train(root, config, *words):
    command = ["train", config, "--data.source", root / "data.npz", "--out", root / config, *words]
    assert main(list(map(str, command))) == 0
    assert Image.open(root / config / "masks.png").width == 16 * 50
    return root / config


def render(*words):
    return main([*map(str, words[:-1]), "--out", str(words[-1])])


def exported(run, name, *inputs):
    if not (run / "export").exists():
        sslax.load_run(run).export(run / "export")
    program = jax.export.deserialize(bytearray((run / f"export/{name}.jax").read_bytes()))
    return program.call(np.float32(inputs[0]), np.int32(inputs[1]))


def test_cyclegan_segments_translates_and_reports_a_collapse(squares, tmp_path, capsys):
    root, x, _ = squares
    empty = ["--method.sparsity_weight", 1000, "--method.least_coverage", 0]
    with pytest.warns(UserWarning, match="at step .*collapsed to all 0"):
        run = train(
            root,
            "attention_cyclegan_pasted",
            *TINY,
            *empty,
            "--steps",
            80,
            "--eval_every",
            20,
            "--method.attention_share",
            1,
            "--optimizer.learning_rate",
            0.02,
        )
    assert "collapsed" in capsys.readouterr().out
    assert "collapsed" in (run / "report.html").read_text()
    trained = sslax.load_run(run)

    assert render("translate", run, root / "in", "--class", "red", tmp_path / "out") == 0
    expected = trained.translate(x, "red")
    np.testing.assert_allclose(Image.open(tmp_path / "out/same.png"), expected[0], atol=0.51)
    assert Image.open(tmp_path / "out/deep/wide.png").size == (50, 30)
    np.testing.assert_allclose(exported(run, "translate", x, np.ones(16)), expected, atol=1e-2)
    assert render("segment", run, root / "data.npz", tmp_path / "m.npz") == 0
    np.testing.assert_array_equal(np.load(tmp_path / "m.npz")["mask"], trained.mask(x, "blue"))

    for words, message in [
        (["segment", run, root / "in", tmp_path / "out"], "not empty"),
        (["segment", run, root / "in", tmp_path / "a.png"], "must be a folder"),
        (["segment", run, root / "in/same.png", root / "in/same.png"], "never overwritten"),
        (["segment", run, root / "in", "--class", "green", tmp_path / "b"], "it has blue, red"),
        (["edit", run, root / "in", "--caption", "red", tmp_path / "b"], "cannot edit"),
    ]:
        assert render(*words) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "b").exists()


def test_text_synthesis_learns_to_recolour_and_so_to_segment(squares, tmp_path, capsys):
    root, x, truth = squares
    settings = ["--steps", 640, "--model.widths", 8, "--optimizer.learning_rate", 0.005]
    run = train(root, "text_synthesis_pasted", *TINY, *settings)
    trained = sslax.load_run(run)
    iou = json.loads((run / "summary.json").read_text())["iou"]
    assert iou == pytest.approx(float(sslax.iou(trained.mask(x), truth).mean()), abs=0.01)
    assert iou > 0.6
    trained.export(tmp_path / "shared")
    assert not any("fakes" in name for name in load_file(tmp_path / "shared/model.safetensors"))
    red, blue = (trained.edit(x, colour) for colour in ("Red!", "blue"))
    assert (red - blue)[truth].mean(0) @ [1, 0, -1] > 50
    tokens = trained.data.tokens(["red"] * 16)
    np.testing.assert_allclose(exported(run, "edit", x, tokens), red, atol=1e-2)

    with pytest.warns(UserWarning, match="never saw: deep"):
        assert (
            render("edit", run, root / "in/same.png", "--caption", "deep red", tmp_path / "a.png")
            == 0
        )
    np.testing.assert_allclose(Image.open(tmp_path / "a.png"), red[0], atol=0.51)
    assert render("edit", run, root / "in", "--caption", "mauve", tmp_path / "b") == 2
    assert "none of the words in 'mauve'" in capsys.readouterr().err


def test_a_classifiers_map_finds_what_decides_the_class(squares, tmp_path):
    root, x, _ = squares
    run = train(root, "cam_pasted", "--steps", 64, "--model.depth", 6, "--model.stages", 1)
    trained = sslax.load_run(run)
    assert trained.summary["test_peak_in_box"] > 0.8
    assert render("segment", run, root / "in", tmp_path / "out") == 0
    written = Image.open(tmp_path / "out/same.png")
    np.testing.assert_allclose(written, 255 * trained.mask(x)[0], atol=0.51)
    np.testing.assert_allclose(exported(run, "mask", x, -np.ones(16)), trained.mask(x), atol=1e-4)
