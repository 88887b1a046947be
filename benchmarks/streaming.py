"""Times a config's step with its data resident and streamed, taking turns in one run.

With --rows, it also streams that many images from the cache, and reports the memory in use.
"""

import argparse
import math
import os
import tempfile
from pathlib import Path

import numpy as np
import psutil

from benchmarks.step_speed import print_table, timer
from sslax.cli.allocator import keep_freed_memory
from sslax.cli.overrides import declare_config, parse_overrides
from sslax.data.blocks import blocks
from sslax.data.cache import cached, writing_rows
from sslax.data.dataset import Dataset, from_arrays
from sslax.data.split import DataConfig, draw_split
from sslax.training.assembly import build_program, steps_per_dispatch
from sslax.training.config import load_config
from sslax.training.throughput import random_data


def on_disk(rows: int, like: Dataset) -> Dataset:
    shape = (rows, *like.x_train.shape[1:])

    def fill(folder: Path) -> None:
        with writing_rows(folder / "x.npy", shape, np.uint8) as write:
            for block in blocks(shape):
                write(block.start, like.x_train.take(range(rows)[block], 0, mode="wrap"))

    return from_arrays(cached("random", shape, ["x"], fill)["x"], np.resize(like.y_train, rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    declare_config(parser)
    parser.add_argument("--rows", type=int, default=0)
    args, rest = parser.parse_known_args()
    keep_freed_memory()
    timers, overrides = {}, parse_overrides(rest)
    dataset, split = random_data(load_config(args.config, overrides))
    cases = {"resident": (False, dataset, split), "streamed": (True, dataset, split)}
    with tempfile.TemporaryDirectory() as os.environ["SSLAX_CACHE"]:
        if args.rows:
            large = on_disk(args.rows, dataset)
            title = f"streamed from {math.prod(large.x_train.shape) / 2**30:.1f} GiB on disk"
            cases[title] = "auto", large, draw_split(large, DataConfig(labels=4000), 0)
        for name, (stream, *data) in cases.items():
            config = load_config(args.config, overrides | {"loop.stream": stream})
            program = build_program(config, *data)
            timers[name] = timer(program, steps_per_dispatch(config, program))
        print_table(timers, seconds=1.0, rounds=3)
    used = psutil.Process().memory_info()
    own = used.rss - getattr(used, "shared", 0)
    print(f"\nmemory, besides the pages of files that the system may drop: {own / 2**30:.2f} GiB")


if __name__ == "__main__":
    main()
