"""Counts the collectives in a config's step, compiled for several devices, and predicts their time.

The devices are simulated, and the step is partitioned as for an accelerator, in bf16. The
prediction is the ring model's, for links of the given bandwidth and a fixed cost for each call.
"""

import argparse
import collections
import math
import re

import jax

from sslax.cli.overrides import declare_config, parse_overrides
from sslax.training.assembly import build_program
from sslax.training.config import load_config
from sslax.training.throughput import random_data

# The share of its result that each device sends, as the number of devices grows.
TRAFFIC = {"all-reduce": 2, "all-gather": 1, "all-to-all": 1, "collective-permute": 1}


def collectives(text: str) -> dict[str, list[int]]:
    """The bytes in the result of each collective of a compiled program, by kind."""
    found = collections.defaultdict(list)
    for result, kind in re.findall(rf" = (.*?) ({'|'.join(TRAFFIC)})(?:-start)?\(", text):
        arrays = re.findall(r"(?:pred|[a-z]+(\d+))\[([\d,]*)\]", result)
        found[kind].append(
            sum(
                int(bits or 8) // 8 * math.prod(map(int, re.findall(r"\d+", shape)))
                for bits, shape in arrays
            )
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    declare_config(parser)
    parser.add_argument("--devices", type=int, nargs="+", default=[8, 64])
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[300, 40], help="a second")
    parser.add_argument("--microseconds", type=float, nargs="+", default=[10, 40], help="a call")
    args, rest = parser.parse_known_args()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", max(args.devices))
    config = load_config(args.config, {"precision": "bfloat16"} | parse_overrides(rest))
    for count, speed, latency in zip(args.devices, args.gigabytes, args.microseconds, strict=True):
        program = build_program(config, *random_data(config), jax.devices()[:count])
        compiled = program.compile_steps(1, program.method.stages[-1], program.data)
        found = collectives(compiled.as_text())
        print(f"{count} devices")
        for kind, sizes in found.items():
            print(f"  {len(sizes)} × {kind}: {sum(sizes):,} bytes, the largest {max(sizes):,}")
        sent = sum(TRAFFIC[kind] * sum(sizes) for kind, sizes in found.items()) * (1 - 1 / count)
        waiting, sending = sum(map(len, found.values())) * latency / 1e3, sent / speed / 1e6
        print(f"  predicted: {waiting:.2f} ms for the calls and {sending:.2f} ms for the bytes")


if __name__ == "__main__":
    main()
