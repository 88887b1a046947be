"""Everything to learn from one GPU in eight minutes.

Checks the bf16 step against float32, then times sslax, each variant in `leads.py` and the
PyTorch rivals, and prints one table. `--rehearse` does the same at a size that suits a CPU.
"""

import argparse
import os
import sys
import tempfile
import time
import traceback

import jax
import msgspec
import numpy as np

from benchmarks.leads import LEADS
from benchmarks.step_speed import Timer, print_table, rival_timers, start_rivals
from sslax.data.dataset import Dataset
from sslax.data.split import Split
from sslax.training.assembly import build_program, steps_per_dispatch
from sslax.training.config import Config, load_config
from sslax.training.program import Program
from sslax.training.throughput import random_data

REHEARSAL = {
    "model.depth": 6,
    "model.stages": 1,
    "model.width": 0.5,
    "method.batch_size": 8,
    "loop.steps_per_dispatch": 2,
}


def first_step(
    config: Config, data: tuple[Dataset, Split], precision: str
) -> tuple[Program, float, np.ndarray]:
    """The loss and, through Adam's first moment, the gradient of the first step."""
    config = msgspec.structs.replace(config, precision=precision)
    program = build_program(config, *data, jax.devices()[:1])
    with jax.default_matmul_precision("highest" if precision == "float32" else None):
        state, metrics = jax.device_get(
            program.advancer(1, program.method.stages[0])(program.init())
        )
    moments = jax.tree.leaves(state.optimizers[0][0][0].mu)
    return program, metrics["loss"].item(), np.concatenate([leaf.ravel() for leaf in moments])


def check(config: Config, data: tuple[Dataset, Split]) -> tuple[Program, bool]:
    """Compares bf16 with float32, and a cold compilation with one from the cache."""
    program, loss, grad = first_step(config, data, "bfloat16")
    _, exact_loss, exact_grad = first_step(config, data, "float32")
    cosine = grad @ exact_grad / np.linalg.norm(grad) / np.linalg.norm(exact_grad)
    agrees = abs(loss / exact_loss - 1) < 0.02 and cosine > 0.9
    print(
        f"bf16 {'agrees' if agrees else 'DISAGREES'} with float32: loss {loss:.4f} against "
        f"{exact_loss:.4f}, cosine of the gradients {cosine:.4f}"
    )
    jax.clear_caches()
    cached = first_step(config, data, "bfloat16")[0].compile_seconds
    print(
        f"compilation: {program.compile_seconds:.1f} s, or {cached:.1f} s from the cache",
        flush=True,
    )
    return program, agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--minutes", type=float, default=8.0)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="leads whose names hold these words"
    )
    args = parser.parse_args()
    # The last 100 seconds are for timing, and for a compilation that runs over.
    deadline = time.monotonic() + 60 * args.minutes - 100
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The rivals share the GPU's memory.
    if jax.default_backend() != "gpu" and not args.rehearse:
        parser.error("JAX finds no GPU; use --rehearse to run on this machine")
    config = load_config("mixmatch_cifar10", REHEARSAL if args.rehearse else {})
    data, rivals = random_data(config), start_rivals(config, "gpu")
    try:
        with tempfile.TemporaryDirectory() as cache:
            jax.config.update("jax_compilation_cache_dir", cache)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
            program, agrees = check(config, data)
            count = steps_per_dispatch(config, program)
            timers: dict[str, Timer] = {}
            for name, lead in LEADS.items():
                if name != "sslax" and not any(word in name for word in args.only):
                    continue
                timers[name] = lambda seconds: None
                try:
                    if name == "sslax" or time.monotonic() < deadline:
                        timers[name] = lead.prepare(config, *data, count)
                except Exception:  # One variant that XLA refuses must not cost the others.
                    print(f"{name} failed:\n{traceback.format_exc(-1)}", file=sys.stderr)
            timers |= rival_timers(rivals, program, deadline)
            print_table(timers, seconds=0.2 if args.rehearse else 0.8, rounds=2)
    finally:
        for rival in rivals:
            rival.close()
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
