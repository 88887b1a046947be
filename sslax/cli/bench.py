"""Measure a config's throughput, on random data of its shape."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from sslax.cli.allocator import keep_freed_memory
from sslax.cli.cluster import declare_cluster, join_cluster
from sslax.cli.overrides import declare_config, parse_overrides


def declare(parser: argparse.ArgumentParser) -> None:
    declare_config(parser)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--seconds", type=float, default=5.0, help="how long to time (default: 5)")
    parser.add_argument("--trace", type=Path, metavar="DIR", help="write a profiler trace there")
    declare_cluster(parser)


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    from sslax.training import hosts
    from sslax.training.config import load_config
    from sslax.training.throughput import measure

    keep_freed_memory()
    join_cluster(args)
    figures = measure(load_config(args.config, parse_overrides(rest)), args.seconds, args.trace)
    if not hosts.leading():
        return
    if args.json:
        print(json.dumps(figures))
        return
    print(
        f"device       {figures['device']}, {figures['precision']}\n"
        f"compilation  {figures['compile_seconds']:.1f} s\n"
        f"step         {figures['step_ms']:,.3f} ms, {figures['steps_per_dispatch']} a dispatch\n"
        f"images       {figures['images_per_second']:,.0f} per second\n"
        f"arithmetic   {figures['flops_per_second'] / 1e9:,.1f} GFLOP/s\n"
        f"peak memory  {figures['peak_memory_bytes'] / 2**20:,.0f} MiB"
    )
