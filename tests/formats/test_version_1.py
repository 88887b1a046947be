"""Files in format version 1, which every release must open. Never make them again."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file

import sslax
from sslax.cli.main import main
from sslax.data.sources import digits

STORED = Path(__file__).parent / "version_1"
EXPECTED = json.loads((STORED / "expected.json").read_text())
X = digits().x_test[:2]


def test_a_run_gives_what_it_gave():
    trained = sslax.load_run(STORED / "run")
    np.testing.assert_allclose(trained.predict_proba(X), EXPECTED["predict"], atol=1e-5)
    np.testing.assert_allclose(trained.mask(X)[0], EXPECTED["mask"], atol=1e-3)
    exported = load_file(STORED / "export/model.safetensors")["params/model/Dense_0/kernel"]
    np.testing.assert_array_equal(exported, trained.state.average["model"]["Dense_0"]["kernel"])


def test_an_unfinished_run_resumes_to_the_same_end(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    shutil.rmtree(run / "checkpoints/16")
    (run / "summary.json").unlink()
    assert main(["train", str(run / "config.toml"), "--out", str(run)]) == 0
    trained = sslax.load_run(run)
    assert trained.summary["resumed_from_step"] == 8
    np.testing.assert_allclose(trained.predict_proba(X), EXPECTED["predict"], atol=1e-4)


@pytest.mark.parametrize("name", ["run", "estimator"])
def test_a_finished_run_is_recalled_and_predicts(tmp_path, capsys, name):
    run = shutil.copytree(STORED / name, tmp_path / name)
    assert main(["train", str(run / "config.toml"), "--out", str(run)]) == 0
    summary = json.loads((STORED / name / "summary.json").read_text())
    assert f"test error: {summary['test_error']:.2%}" in capsys.readouterr().out

    np.save(tmp_path / "x.npy", digits().x_test)
    assert (
        main(["predict", str(run), str(tmp_path / "x.npy"), "--out", str(tmp_path / "y.csv")]) == 0
    )
    predicted = np.genfromtxt(tmp_path / "y.csv", delimiter=",", names=True)["predicted"]
    assert np.mean(predicted != digits().y_test) == pytest.approx(summary["test_error"], abs=0.005)


def test_an_export_runs():
    program = jax.export.deserialize(bytearray((STORED / "export/predict.jax").read_bytes()))
    np.testing.assert_allclose(program.call(np.float32(X)), EXPECTED["predict"], atol=1e-5)
