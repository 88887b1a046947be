import json
import os
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sslax.data.sources import digits
from sslax.data.split import draw_split
from sslax.errors import DivergenceError, InputError, Interrupted
from sslax.methods.base import Stage
from sslax.training import assembly, experiment, loop
from sslax.training.checkpoints import Checkpoints
from sslax.training.config import load_config
from sslax.training.metrics import Record, read_history
from sslax.training.program import Program
from sslax.training.trained import load_run

SMALL = {"steps": 64, "eval_every": 32, "model.widths": [32], "loop.steps_per_dispatch": 8}
DIGITS = digits()


def small(**overrides):
    return load_config("mixmatch_digits", SMALL | overrides)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    config = small(**{"loop.tensorboard": True, "data.validation": 100})
    return config, folder, experiment.run(config, DIGITS, folder, baseline=True).summary


def test_a_run_folder_is_complete(finished):
    config, folder, summary = finished
    assert json.loads((folder / "summary.json").read_text()) == summary
    assert (summary["format_version"], summary["steps"], summary["resumed_from_step"]) == (1, 64, 0)
    assert min(summary["step_ms"], summary["compile_seconds"]) > 0
    assert max(summary["test_error"], summary["baseline_test_error"]) < 0.6
    assert [row["step"] for row in read_history(folder)] == [32, 64]
    assert read_history(folder)[-1]["validation_error"] == summary["validation_error"]
    assert load_config(folder / "config.toml") == config
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert b"test_error" in next((folder / "tensorboard").iterdir()).read_bytes()
    ours, theirs = (
        np.load(path / "split.npz")["labeled"] for path in (folder, folder / "baseline")
    )
    assert ours.tolist() == theirs.tolist()
    assert np.bincount(DIGITS.y_train[ours]).tolist() == [4] * 10


def test_the_reported_error_is_the_final_models(finished):
    config, folder, summary = finished
    program = assembly.build_program(config, DIGITS, draw_split(DIGITS, config.data, 0))
    with Checkpoints(folder / "checkpoints") as checkpoints:
        state, _ = checkpoints.restore(program.blank)
    first, last = state.average["model"].values()
    hidden = np.maximum(
        (DIGITS.x_test.reshape(-1, 64) / 8 - 1) @ first["kernel"] + first["bias"], 0
    )
    predicted = (hidden @ last["kernel"] + last["bias"]).argmax(1)
    assert summary["test_error"] == np.mean(predicted != DIGITS.y_test)
    assert (np.asarray(program.data.y) >= 0).sum() == 40


def test_repeating_a_finished_run_changes_nothing(finished):
    config, folder, summary = finished
    before = contents(folder)
    assert experiment.run(config, DIGITS, folder, baseline=True).summary == summary
    assert contents(folder) == before


def test_nothing_else_overwrites_a_run(finished):
    config, folder, _ = finished
    before = contents(folder)
    with pytest.raises(InputError, match="seed = 0, not 1"):
        experiment.run(small(seed=1), DIGITS, folder)
    with pytest.raises(InputError, match="different data"):
        experiment.run(config, DIGITS._replace(x_train=DIGITS.x_train[::-1]), folder)
    assert contents(folder) == before


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "config.toml").write_text("mine")
    with pytest.raises(InputError, match="other files"):
        experiment.run(small(), DIGITS, tmp_path)
    assert contents(tmp_path) == {tmp_path / "config.toml": b"mine"}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"method.batch_size": 6}, "does not divide among 4 devices"),
        ({"steps": 2**30}, "must not exceed"),
        ({"data.labels": 5000}, "only 1,347 have labels"),
        ({"model.name": "convnet"}, "needs images"),
    ],
)
def test_impossible_runs_are_refused_before_any_work(tmp_path, monkeypatch, overrides, message):
    monkeypatch.delattr(Program, "_compile")
    table = DIGITS._replace(x_train=DIGITS.x_train.reshape(-1, 64))
    with pytest.raises(InputError, match=message):
        experiment.run(small(**overrides), table, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_run_resumes_without_a_seam(finished, tmp_path, monkeypatch, number):
    config, unbroken, _ = finished
    add, calls = Record.add, []

    def add_then_signal(*args):
        add(*args)
        calls.append(1)
        if len(calls) == 5:
            os.kill(os.getpid(), number)

    monkeypatch.setattr(Record, "add", add_then_signal)
    with pytest.raises(Interrupted, match="saved at step 40") as caught:
        experiment.run(config, DIGITS, tmp_path)
    assert caught.value.signal_number == number
    with pytest.warns(UserWarning, match="using step 40 of 64"):
        load_run(tmp_path)
    assert experiment.run(config, DIGITS, tmp_path).summary["resumed_from_step"] == 40
    for ours, theirs in zip(read_history(tmp_path), read_history(unbroken), strict=True):
        assert ours | {"seconds": 0} == theirs | {"seconds": 0}


@pytest.mark.parametrize(("what", "at"), [("loss", 43), ("state", 64)])
def test_divergence_names_the_step_and_keeps_the_last_good_checkpoint(tmp_path, what, at):
    config = small(**{"method.name": "supervised"})
    split = draw_split(DIGITS, config.data, 0)
    method = assembly.build_method(config, DIGITS, split)

    def failing(*args):
        state, metrics = method.stages[0].step(*args)
        factor = jnp.where(state.step == at, jnp.nan, 1)
        if what == "loss":
            return state, {"loss": metrics["loss"] * factor}
        return state._replace(params=jax.tree.map(lambda p: p * factor, state.params)), metrics

    program = assembly.build_program(
        config, DIGITS, split, method=method._replace(stages=(Stage("train", 64, failing),))
    )
    with pytest.raises(DivergenceError, match=f"{what} is not finite at step {at}; .* step 32 is"):
        loop.train(config, program, tmp_path)
    with Checkpoints(tmp_path / "checkpoints") as checkpoints:
        assert checkpoints.restore(program.blank)[0].step == 32
