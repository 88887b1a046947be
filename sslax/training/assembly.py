"""From a config and a dataset to a program, with the choices that depend on the hardware."""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from sslax.data.dataset import Dataset
from sslax.data.pools import pools
from sslax.data.sampling import MAX_DRAWS
from sslax.data.scaling import Scaling
from sslax.data.split import Split, visible_labels
from sslax.errors import InputError
from sslax.methods.base import Method, Parts
from sslax.training import cost
from sslax.training.config import Config
from sslax.training.program import Program, Resident

STEPS_PER_DISPATCH = 64


def precision(config: Config) -> str:
    """The dtype of activations: by default bf16 on accelerators and float32 on CPUs."""
    if config.precision != "auto":
        return config.precision
    return "float32" if jax.default_backend() == "cpu" else "bfloat16"


def build_parts(config: Config, shape: tuple[int, ...], num_classes: int) -> Parts:
    dtype = jnp.dtype(precision(config))
    return Parts(
        network=functools.partial(config.model.build, shape, dtype=dtype),
        optimizer=config.optimizer.build(config.steps),
        ema_decay=config.optimizer.ema_decay,
        augment=config.augment,
        num_classes=num_classes,
        dtype=dtype,
    )


def build_method(config: Config, dataset: Dataset, split: Split) -> Method:
    """Builds the config's method, and refuses one that the data or the devices cannot serve."""
    method = config.method.build(
        build_parts(config, dataset.x_train.shape[1:], len(dataset.classes))
    )
    pools(dataset, split, method.streams)
    devices = jax.device_count()
    for name, size in method.streams.items():
        if size % devices:
            raise InputError(
                f"a batch of {size} {name} rows does not divide among {devices} devices; "
                f"make it a multiple of {devices}"
            )
        if config.steps * size > MAX_DRAWS:
            raise InputError(f"steps times the batch size must not exceed {MAX_DRAWS:,}")
    return method


def build_program(
    config: Config,
    dataset: Dataset,
    split: Split,
    devices: Sequence[jax.Device] | None = None,
    method: Method | None = None,
) -> Program:
    """Builds the config's method, unless given another, and puts its data on the devices."""
    x = dataset.x_train
    method = method or build_method(config, dataset, split)
    rows = pools(dataset, split, method.streams)
    data = Resident(x, visible_labels(dataset, split), rows, np.uint32(config.seed))
    return Program(method, data, Scaling.fit(x), devices)


def steps_per_dispatch(config: Config, program: Program) -> int:
    """How many steps one call to the devices takes."""
    if config.loop.steps_per_dispatch != "auto":
        return config.loop.steps_per_dispatch
    # XLA's CPU convolutions are many times slower inside a loop.
    if jax.default_backend() == "cpu" and cost.has_convolution(program.step_jaxpr):
        return 1
    # Every other length is another compilation, so prefer one that divides the run.
    period = math.gcd(config.steps, min(config.eval_every, config.steps))
    lengths = range(STEPS_PER_DISPATCH, STEPS_PER_DISPATCH // 8 - 1, -1)
    return next((length for length in lengths if period % length == 0), STEPS_PER_DISPATCH)


def describe_devices(devices: Sequence[jax.Device]) -> str:
    kind = devices[0].device_kind
    return kind if len(devices) == 1 else f"{len(devices)} × {kind}"
