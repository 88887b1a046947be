import json
from pathlib import Path

import numpy as np
import pytest

from sslax.cli.main import main
from sslax.data.sources import digits

SMALL = ["mixmatch_digits", "--model.widths", "16", "--eval_every", "64"]


def test_a_users_partly_labeled_table_keeps_its_labels(tmp_path, monkeypatch, capsys):
    data = digits()
    y = np.where(np.arange(len(data.y_train)) < 77, data.y_train, -1)
    np.savez(tmp_path / "2024.npz", x_train=data.x_train.reshape(-1, 64) / 7, y_train=y)
    monkeypatch.chdir(tmp_path)
    command = ["train", *SMALL, "--steps", "8", "--data.source", "2024.npz"]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert "77 labeled and 1,270 unlabeled" in printed
    assert "no held-out error" in printed
    (folder,) = Path("runs").iterdir()
    assert "test_error" not in json.loads((folder / "summary.json").read_text())

    assert main(command) == 0
    assert capsys.readouterr() == (printed, "")
    assert main([*command, "--baseline"]) == 2
    assert "no rows to compare on" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--method.temperature", "-1"], "method.temperature = -1"),
        (["--method.K", "1"], "unknown config key 'method.K'"),
        (["--steps"], "steps = True"),
        (["stray"], "unexpected argument"),
        (["--data.source", "absent.npz"], "absent.npz"),
    ],
)
def test_mistakes_get_one_line(capsys, words, message):
    assert main(["train", "mixmatch_digits", *words]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_show_prints_the_resolved_config(capsys):
    words = ["--augment.flip", "False", "--method.lambda-u=1e2", "--data.labels", "all", "--show"]
    assert main(["train", "mixmatch_cifar10", *words]) == 0
    assert {"flip = false", "lambda_u = 100.0", 'labels = "all"'} <= set(
        capsys.readouterr().out.splitlines()
    )
