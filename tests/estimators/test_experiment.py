import csv
import json

import numpy as np
import pytest

from sslax.cli.main import main
from sslax.data.sources import digits
from sslax.estimators.config import ESTIMATORS, EstimatorConfig
from sslax.training.config import load_config
from sslax.training.tables import parse, read_table, shipped


def test_every_shipped_config_is_valid_and_every_estimator_has_one():
    built = set()
    for name in shipped():
        if "estimator" in (table := read_table(name)):
            built.add(type(parse(table, EstimatorConfig).build()))
        else:
            load_config(name)
    assert built == set(ESTIMATORS.values()) - {ESTIMATORS["logistic"]}


def test_an_estimator_runs_from_a_config_and_predicts(tmp_path, capsys):
    run, data = tmp_path / "run", digits()
    command = [
        "train",
        "harmonic_digits",
        "--out",
        str(run),
        "--baseline",
        "--estimator.n_neighbors",
    ]
    assert main([*command, "0"]) == 2
    assert main([*command, "8"]) == 0
    summary = json.loads((run / "summary.json").read_text())
    assert (
        max(summary["test_error"], summary["unlabeled_error"])
        < 0.1
        < summary["baseline_test_error"]
    )
    assert 0 <= summary["compile_seconds"] < summary["fit_seconds"]
    assert main([*command, "8"]) == 0
    assert main([*command, "9"]) == 2
    assert "n_neighbors = 8, not 9" in capsys.readouterr().err

    np.save(tmp_path / "x.npy", data.x_test)
    assert (
        main(["predict", str(run), str(tmp_path / "x.npy"), "--out", str(tmp_path / "y.csv")]) == 0
    )
    predicted = [
        int(row["predicted"])
        for row in csv.DictReader((tmp_path / "y.csv").read_text().splitlines())
    ]
    assert np.mean(predicted != data.y_test) == pytest.approx(summary["test_error"])
