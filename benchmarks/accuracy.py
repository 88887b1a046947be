"""Runs `sslax train` once per seed, each in a fresh process with an empty compilation cache."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def train(arguments: list[str], seed: int) -> dict[str, float]:
    """The run's held-out scores, and its wall time from start to exit."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        command = [
            sys.executable,
            "-m",
            "sslax",
            "train",
            *arguments,
            f"--seed={seed}",
            f"--out={folder}",
        ]
        env = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path(scratch, "cache"))}
        start = time.perf_counter()
        finished = subprocess.run(command, env=env, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if finished.returncode:
            sys.exit(finished.stderr)
        summary = json.loads((folder / "summary.json").read_text())
    scores = {
        name: value for name, value in summary.items() if "test_" in name or "validation_" in name
    }
    return scores | {"seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other arguments go to `sslax train`.", allow_abbrev=False
    )
    parser.add_argument("--seeds", type=int, default=3)
    args, arguments = parser.parse_known_args()
    runs = []
    for seed in range(args.seeds):
        runs.append(train(arguments, seed))
        print(
            f"seed {seed}:",
            *(f"{name} {value:.4f}" for name, value in runs[-1].items()),
            flush=True,
        )
    for name in runs[0]:
        values = [run[name] for run in runs]
        print(f"{name}: {statistics.mean(values):.4f} ± {statistics.pstdev(values):.4f}")


if __name__ == "__main__":
    main()
