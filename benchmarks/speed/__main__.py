"""Times every feature through every interface, beside the best peer that is installed.

Each contender has a fresh process and an empty cache. A Python interface is called again for its
warm time, and its imports are not timed. A command runs twice with one cache, and all of it is
timed. A ratio is the peer's time over ours: for a command, the peer's first call and imports.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.speed import classical, networks
from benchmarks.speed.inputs import ROWS

CASES = classical.CASES | networks.CASES
SLOW = 20  # A first call of more seconds than this is not repeated.


class Timing(NamedTuple):
    first: float
    warm: float
    gigabytes: float
    imports: float = 0.0
    accuracy: float | None = None


def child(feature: str, size: str, name: str, out: str) -> None:
    case = CASES[feature]
    given, marks = case.inputs(size), [time.perf_counter()]
    call = {**case.ours, **case.peers}[name](given)
    marks.append(time.perf_counter())
    result = call()
    marks.append(time.perf_counter())
    while marks[2] - marks[1] < SLOW and marks[-1] - marks[2] < 0.3:
        call()
        marks.append(time.perf_counter())
    imports, first, *warm = np.diff(marks)
    classes = isinstance(result, np.ndarray) and result.shape == given.truth.shape
    accuracy = float((result == given.truth).mean()) if classes else None
    Path(out).write_text(json.dumps([first, np.median(warm or first), imports, accuracy]))


def spawn(words: list[str], cache: Path, limit: float) -> tuple[float, float] | None:
    """A process's seconds and peak gigabytes, or None if it fails or runs out of time."""
    # These variables pin OpenBLAS to slower kernels, or would share a compilation cache.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("OPENBLAS_", "JAX_COMPIL"))}
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", *words], env=env | {"SSLAX_CACHE": cache}, stdout=log, stderr=log
        )
        (timer := threading.Timer(limit, process.kill)).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
        if status:
            log.seek(0)
            cause = f"over {limit:g} s" if seconds >= limit else log.read()[-300:]
            print(f"{' '.join(words[:5])}: {cause}", file=sys.stderr)
            return None
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def measure(feature: str, size: str, name: str, limit: float) -> Timing | None:
    with tempfile.TemporaryDirectory() as temporary:
        folder, case = Path(temporary), CASES[feature]
        if name != "command":
            words = ["benchmarks.speed", "--child", feature, size, name, f"{folder}/figures"]
            if not (used := spawn(words, folder, limit)):
                return None
            first, warm, imports, accuracy = json.loads((folder / "figures").read_text())
            return Timing(first, warm, used[1], imports, accuracy)
        words = ["sslax", *case.command(case.inputs(size), folder), "--out"]
        cold = spawn([*words, f"{folder}/first.csv"], folder, limit)
        warm = cold and spawn([*words, f"{folder}/second.csv"], folder, limit)
        return warm and Timing(cold[0], warm[0], cold[1])


def cell(timing: Timing | None) -> str:
    if not timing:
        return "no figure"
    accuracy = "" if timing.accuracy is None else f", {timing.accuracy:.0%}"
    return f"{timing.first:.3g} / {timing.warm:.2g}, {timing.gigabytes:.1f}{accuracy}"


def row(feature: str, size: str, limit: float, interfaces: list[str]) -> list[str]:
    case = CASES[feature]
    names = [name for name in [*case.ours, *["command"] * bool(case.command)] if name in interfaces]
    ours = {name: measure(feature, size, name, limit) for name in names}
    peers = {name: measure(feature, size, name, limit) for name in case.peers}
    best = min(peers, key=lambda name: peers[name].warm if peers[name] else np.inf, default=None)

    def against(name: str) -> str:
        timing, peer = ours[name], peers.get(best)
        if not (timing and peer):
            return cell(timing)
        theirs = [peer.first + peer.imports] * 2 if name == "command" else peer[:2]
        return (
            f"{cell(timing)} (**{theirs[0] / timing.first:.2g}× / {theirs[1] / timing.warm:.2g}×**)"
        )

    columns = [["function"], ["estimator", "fit"], ["command"]]
    cells = ["".join(against(name) for name in column if name in ours) for column in columns]
    return [feature, size, *cells, f"{best}: {cell(peers[best])}" if best else ""]


def main() -> None:
    interfaces = ["function", "estimator", "fit", "command"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--sizes", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--interfaces", nargs="+", choices=interfaces, default=interfaces)
    parser.add_argument("--limit", type=float, default=90, help="seconds for each process")
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        return child(*args.child)
    print("Each cell: first / warm seconds, peak GB, any accuracy, and the ratios to the peer.\n")
    print(
        "| Feature | Size | Function | Estimator or `fit` | Command | Peer |\n" + "|---" * 6 + "|"
    )
    for feature in args.features:
        for size in args.sizes:
            print("|", " | ".join(row(feature, size, args.limit, args.interfaces)), "|", flush=True)


if __name__ == "__main__":
    main()
