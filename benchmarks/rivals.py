"""PyTorch contenders, each in a process of its own that prepares and then times on request."""

import json
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from sslax.cli.allocator import keep_freed_memory
from sslax.data.sources import stand_in
from sslax.training.config import Config

STOCK = "stock"
TUNED = {
    "cpu": ["tuned", "tuned bf16", "tuned one-pass compile", "tuned one-pass compile bf16"],
    "gpu": ["tuned compile bf16", "tuned one-pass compile bf16 graph"],
}


class Rival:
    """A contender that failed or ran out of time reports no figure, and prints its log's end."""

    def __init__(self, config: Config, options: str) -> None:
        self.name, self.parameters = f"PyTorch, {options}", None
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        # These two variables pin OpenBLAS to slower kernels.
        env = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
        self._process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.rivals", msgspec.json.encode(config), options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=Path(__file__).parents[1],
            env=env | {"JAX_PLATFORMS": "cpu"},
            text=True,
        )

    def wait_until_ready(self, timeout: float) -> None:
        self.parameters = self._answer(timeout)

    def step_ms(self, seconds: float) -> float | None:
        if self._process.poll() is not None:
            return None
        print(seconds, file=self._process.stdin, flush=True)
        return self._answer(60 + 10 * seconds)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _answer(self, timeout: float) -> float | None:
        output = self._process.stdout
        if select.select([output], [], [], max(timeout, 0))[0] and (line := output.readline()):
            return json.loads(line)
        self.close()
        self._log.seek(0)
        print(f"{self.name} failed or timed out:\n{self._log.read()[-1500:]}", file=sys.stderr)
        return None


def builder(config: Config) -> Callable:
    """From the config, a dataset and options to a step in PyTorch, and its parameter count."""
    from benchmarks import torch_generative, torch_mixmatch, torch_segmentation

    if config.method.name == "mixmatch":
        return lambda config, data, options: torch_mixmatch.build_step(config, *data[:2], options)
    known = config.method.name in torch_segmentation.TRAINERS
    module = torch_segmentation if known else torch_generative
    return lambda config, data, options: module.build_step(config, data)


def serve(config: Config, options: list[str]) -> None:
    # Anything that a compiler prints goes to the log, not among the answers.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    import torch

    if options != [STOCK]:
        keep_freed_memory()
    step, parameters = builder(config)(config, stand_in(config.data), options)

    def step_ms(seconds: float) -> float:
        start, steps = time.perf_counter(), 0
        while steps < 3 or time.perf_counter() - start < seconds:
            step()
            steps += 1
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return 1000 * (time.perf_counter() - start) / steps

    step_ms(0)
    print(parameters, file=answers)
    for line in sys.stdin:
        step_ms(float(line) / 8)  # Drains the batches that a DataLoader fetched while it waited.
        print(step_ms(float(line)), file=answers)


if __name__ == "__main__":
    serve(msgspec.json.decode(sys.argv[1], type=Config), sys.argv[2].split())
