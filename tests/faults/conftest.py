"""Real processes, which train one small config in a folder of their own."""

import os
import subprocess
import sys
import time
from pathlib import Path

import chex
import pytest

from sslax.training.checkpoints import read_weights
from sslax.training.metrics import read_history

TRAIN = Path(__file__).parents[2] / "train.py"
# Adam would blow up the rounding that differs between numbers of devices.
CONFIG = "mixmatch_digits --model.widths 16 --optimizer.name sgd --method.batch_size 8"


class Runs:
    def __init__(self, root):
        self.root, self.started = root, []

    def start(self, name, words, devices=1, env=None, launcher=()):
        flags = (
            f"--xla_backend_optimization_level=0 --xla_force_host_platform_device_count={devices}"
        )
        process = subprocess.Popen(
            [*launcher, sys.executable, TRAIN, *f"{CONFIG} {words} --out {name}".split()],
            cwd=self.root,
            env=os.environ | {"XLA_FLAGS": flags} | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.started.append(process)
        return process

    @staticmethod
    def finish(process, status=0, timeout=300):
        printed = process.communicate(timeout=timeout)[0]
        assert process.returncode == status, printed
        return printed

    @staticmethod
    def wait_for(process, condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert process.poll() is None, process.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.002)

    def assert_same(self, *names, tolerance=0):
        folders = [self.root / name for name in names]
        logs = ([row | {"seconds": 0} for row in read_history(folder)] for folder in folders)
        chex.assert_trees_all_close(*logs, rtol=tolerance, atol=tolerance)
        states = (read_weights(folder / "checkpoints") for folder in folders)
        chex.assert_trees_all_close(*states, rtol=tolerance, atol=tolerance)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    yield (runs := Runs(tmp_path_factory.mktemp("runs")))
    for process in runs.started:
        process.kill()
        process.wait()
