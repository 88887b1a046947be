"""Times a config's step in sslax, stock PyTorch and tuned PyTorch, taking turns in one run."""

import argparse
import statistics
import time
from collections.abc import Callable, Mapping

import jax

from benchmarks.rivals import STOCK, TUNED, Rival
from sslax.cli.allocator import keep_freed_memory
from sslax.cli.overrides import declare_config, parse_overrides
from sslax.training.assembly import build_program, describe_devices, steps_per_dispatch
from sslax.training.config import Config, load_config
from sslax.training.program import Program
from sslax.training.throughput import random_data, time_dispatches

Timer = Callable[[float], float | None]
"""Runs for about so many seconds, and returns milliseconds per step."""


def timer(program: Program, count: int, advance: Callable | None = None) -> Timer:
    advance = advance or program.advancer(count, program.method.stages[-1])
    state, _ = jax.block_until_ready(advance(program.init()))

    def step_ms(seconds: float) -> float:
        nonlocal state
        state, dispatch_seconds = time_dispatches(advance, state, seconds)
        return 1000 * dispatch_seconds / count

    return step_ms


def start_rivals(config: Config, backend: str) -> list[Rival]:
    if config.method.name != "mixmatch":
        return [Rival(config, "fused Adam")]
    return [Rival(config, options) for options in (STOCK, *TUNED[backend])]


def rival_timers(rivals: list[Rival], program: Program, deadline: float) -> dict[str, Timer]:
    """Waits for the rivals, and checks that their networks are the size of ours."""
    ours = sum(leaf.size for leaf in jax.tree.leaves(program.blank.params) if leaf.ndim)
    for rival in rivals:
        rival.wait_until_ready(deadline - time.monotonic())
        if rival.parameters not in (None, ours):
            raise RuntimeError(f"{rival.name} has {rival.parameters} parameters, not {ours}")
    return {rival.name: rival.step_ms for rival in rivals}


def print_table(timers: Mapping[str, Timer], seconds: float, rounds: int) -> None:
    """Prints each contender's median over rounds, and its ratio to the first one's."""
    turns = [[step_ms(seconds) for step_ms in timers.values()] for _ in range(rounds)]
    medians = [statistics.median(ms) if all(ms) else None for ms in zip(*turns, strict=True)]
    print(f"\njax {jax.__version__} on {describe_devices(jax.devices()[:1])}\n")
    print("| Contender | ms per step | Against the first |\n|---|---|---|")
    for name, ms in zip(timers, medians, strict=True):
        figures = f"{ms:,.2f} | {ms / medians[0]:.2f}×" if ms else "not measured | "
        print(f"| {name} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    declare_config(parser)
    parser.add_argument("--seconds", type=float, default=2.0, help="per contender and round")
    parser.add_argument("--rounds", type=int, default=3)
    args, rest = parser.parse_known_args()
    config = load_config(args.config, parse_overrides(rest))
    keep_freed_memory()  # As `sslax train` does.
    rivals = start_rivals(config, jax.default_backend())
    try:
        program = build_program(config, *random_data(config), jax.devices()[:1])
        timers = {"sslax": timer(program, steps_per_dispatch(config, program))}
        timers |= rival_timers(rivals, program, time.monotonic() + 1800)
        print_table(timers, args.seconds, args.rounds)
    finally:
        for rival in rivals:
            rival.close()


if __name__ == "__main__":
    main()
