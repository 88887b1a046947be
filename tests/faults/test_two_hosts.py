"""Two real processes on 127.0.0.1, each with one device."""

import json
import signal
import socket

import pytest

from sslax.cli.main import main
from sslax.training.folder import saved_steps

LENGTH = "--steps 960 --eval_every 32"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def start_two(runs, name, words=(LENGTH, LENGTH), other="elsewhere"):
    """The second is given a folder that it must never make."""
    joining = f"--coordinator 127.0.0.1:{free_port()} --num-processes 2"
    return [
        runs.start(folder, f"{words[i]} {joining} --process-id {i}")
        for i, folder in enumerate([name, other])
    ]


def past(runs, name, step):
    return lambda: max(saved_steps(runs.root / name / "checkpoints"), default=0) > step


@pytest.fixture(scope="module")
def alone(runs):
    runs.finish(runs.start("alone", LENGTH))


def test_two_tasks_of_slurm_match_one_process_and_one_writes(runs, alone):
    port = free_port()
    env = {
        "SLURM_JOB_ID": "1",
        "SLURM_STEP_NODELIST": "127.0.0.1",
        "SLURM_NTASKS": "2",
        "SLURM_STEP_NUM_TASKS": "2",
        "SLURM_LOCALID": "0",
        "JAX_COORDINATOR_PORT": str(port),
        "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}",
    }
    tasks = [runs.start("two", f"{LENGTH} --baseline", env=env | {"SLURM_PROCID": i}) for i in "01"]
    first, second = map(runs.finish, tasks)
    assert "labels only" in first
    assert "test error" not in second
    assert json.loads((runs.root / "two/summary.json").read_text())["device"] == "2 × cpu"
    runs.assert_same("two", "alone", tolerance=1e-3)


def test_the_job_ends_when_one_process_does_and_resumes_on_any_devices(runs, alone):
    first, second = start_two(runs, "broken")
    runs.wait_for(first, past(runs, "broken", 0))
    second.kill()
    assert "another process has ended" in runs.finish(first, 1, timeout=90)

    first, second = start_two(runs, "broken")
    runs.wait_for(first, past(runs, "broken", saved_steps(runs.root / "broken/checkpoints")[0]))
    second.terminate()
    for process in (first, second):
        assert "stopped and saved" in runs.finish(process, 128 + signal.SIGTERM, timeout=90)

    for process in start_two(runs, "empty", other="broken"):
        assert "the first host; copy it there" in runs.finish(process, 2, timeout=90)

    runs.finish(runs.start("broken", LENGTH, devices=4))
    assert json.loads((runs.root / "broken/summary.json").read_text())["resumed_from_step"] > 32
    assert not (runs.root / "elsewhere").exists()
    runs.assert_same("broken", "alone", tolerance=1e-3)


def test_processes_with_different_settings_refuse_to_train(runs):
    for process in start_two(runs, "mixed", ["--seed 1", "--seed 2"]):
        assert "seed is 2 on process 1 and 1 on process 0" in runs.finish(process, 2, timeout=90)
    assert not (runs.root / "mixed").exists()


@pytest.mark.parametrize(
    "words",
    [
        "--coordinator 127.0.0.1:1",
        "--coordinator 127.0.0.1:1 --num-processes 2 --process-id 2",
        "--coordinator 127.0.0.1 --num-processes 2 --process-id 0",
    ],
)
def test_an_incomplete_cluster_is_refused(capsys, words):
    assert main(["train", "mixmatch_digits", *words.split()]) == 2
    assert "--coordinator" in capsys.readouterr().err
