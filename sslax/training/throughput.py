"""How fast a config trains, measured on random data of its shape."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from sslax.data.dataset import Dataset
from sslax.data.sources import stand_in
from sslax.data.split import DataConfig, Split, draw_split
from sslax.methods.base import Metrics, State
from sslax.training import cost, hosts
from sslax.training.assembly import build_program, describe_devices, precision, steps_per_dispatch
from sslax.training.config import Config


def random_data(config: Config) -> tuple[Dataset, Split]:
    """Data of the config's shape, with a tenth of its rows labeled."""
    dataset = stand_in(config.data)
    labels = max(len(dataset.x_train) // 10, len(np.unique(dataset.y_train)))
    return dataset, draw_split(dataset, DataConfig(labels=labels), config.seed)


def time_dispatches(
    advance: Callable[[State], tuple[State, Metrics]], state: State, seconds: float
) -> tuple[State, float]:
    """Dispatches as the loop does, at least three times, and returns the median time of one."""
    times: list[float] = []
    while len(times) < 3 or not hosts.on_any(sum(times) >= seconds):
        start = time.perf_counter()
        state, metrics = advance(state)
        jax.device_get(metrics)
        times.append(time.perf_counter() - start)
    return state, statistics.median(times)


def measure(config: Config, seconds: float = 5.0, trace: Path | None = None) -> dict[str, Any]:
    """Times the last stage's step for about `seconds`, and then profiles it into `trace`."""
    program = build_program(config, *random_data(config))
    start = time.perf_counter()
    state, count = program.init(), steps_per_dispatch(config, program)
    stage = program.method.stages[-1]
    advance = program.advancer(count, stage)
    compile_seconds = time.perf_counter() - start

    state, _ = jax.block_until_ready(advance(state))
    state, dispatch_seconds = time_dispatches(advance, state, seconds)
    step_seconds = dispatch_seconds / count
    flops = cost.flops(program.step_jaxpr(stage))
    result = {
        "device": describe_devices(program.devices),
        "precision": precision(config),
        "steps_per_dispatch": count,
        "compile_seconds": compile_seconds,
        "step_ms": 1000 * step_seconds,
        "images_per_second": program.rows_per_step(stage) / step_seconds,
        "flops_per_step": flops,
        "flops_per_second": flops / step_seconds,
        "peak_memory_bytes": _peak_memory(jax.local_devices()[0]),
    }
    if trace:
        with jax.profiler.trace(trace, create_perfetto_trace=True):
            time_dispatches(advance, state, 0)
    return result


def _peak_memory(device: jax.Device) -> int:
    """The accelerator's peak, or on a CPU the whole process's."""
    if stats := device.memory_stats():
        return stats["peak_bytes_in_use"]
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
