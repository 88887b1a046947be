import json
import shutil

import numpy as np
import pytest

from sslax.cli.main import main

SMALL = ["--steps", "32", "--eval_every", "16", "--model.widths", "16", "--data.validation", "100"]


def compare(folder, *words):
    assert main(["compare", *words, "--seeds", "2", "--out", str(folder)]) == 0
    return json.loads((folder / "comparison.json").read_text())["runs"]


def test_seeds_together_match_seeds_alone_and_resume(tmp_path, capsys):
    def run(together):
        return compare(tmp_path / together, "flexmatch_digits", *SMALL, "--together", together)

    alone, together = run("no"), run("yes")
    assert (tmp_path / "yes/flexmatch_digits/seeds-0-to-1").is_dir()
    assert main(["export", str(tmp_path / "yes/flexmatch_digits/seeds-0-to-1")]) == 2
    for name in ("labels_only", "flexmatch_digits"):
        assert alone[name][0]["loss"] != alone[name][1]["loss"]
        for ours, theirs in zip(together[name], alone[name], strict=True):
            for score in ("loss", "validation_error", "test_error"):
                assert ours[score] == pytest.approx(theirs[score], rel=0.02)
    errors = [100 * row["test_error"] for row in together["labels_only"]]
    assert f"| {np.mean(errors):.2f} ± {np.std(errors, ddof=1):.2f} |" in capsys.readouterr().out

    (tmp_path / "yes/flexmatch_digits/seeds-0-to-1/summary.json").unlink()
    shutil.rmtree(tmp_path / "yes/flexmatch_digits/seeds-0-to-1/checkpoints/32")
    resumed = run("yes")
    assert resumed["labels_only"] == together["labels_only"]
    assert resumed["flexmatch_digits"][1]["loss"] == together["flexmatch_digits"][1]["loss"]


def test_estimators_share_the_splits(tmp_path):
    runs = compare(tmp_path, "harmonic_digits", "--steps", "8")
    assert runs["harmonic_digits"][0]["test_error"] < runs["labels_only"][0]["test_error"]
    ours, theirs = (np.load(tmp_path / name / "seed-1/split.npz")["labeled"] for name in runs)
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("other", "message"),
    [("vae_mnist", "not a classifier"), ("mixmatch_digits", "name of its own")],
)
def test_mistakes_come_before_any_training(tmp_path, capsys, other, message):
    assert main(["compare", "mixmatch_digits", other, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
