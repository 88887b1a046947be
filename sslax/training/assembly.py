"""From a config and a dataset to a program, with the choices that depend on the hardware."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sslax.data.dataset import Dataset
from sslax.data.limits import LARGE_BYTES
from sslax.data.pools import check_pools, pools
from sslax.data.sampling import MAX_DRAWS
from sslax.data.scaling import Scaling
from sslax.data.split import Split, held_out, visible_labels
from sslax.errors import InputError
from sslax.methods.base import Method
from sslax.methods.parts import Parts
from sslax.methods.weak_strong import WeakStrong
from sslax.training import cost, hosts, memory
from sslax.training.config import Config
from sslax.training.program import Program, Resident
from sslax.training.streamed import Streamed

STEPS_PER_DISPATCH = 64
DISPATCH_BYTES = 2**28  # Of examples, which a device holds for all of a dispatch's steps.


class Own(NamedTuple):
    """A user's Flax modules, by the network that each replaces, and Optax optimiser."""

    modules: Mapping[str, Any] = {}
    optimizer: optax.GradientTransformation | None = None


NOTHING = Own()


def precision(config: Config) -> str:
    """The dtype of activations: by default bf16 on accelerators and float32 on CPUs."""
    if config.precision != "auto":
        return config.precision
    return "float32" if jax.default_backend() == "cpu" else "bfloat16"


def build_parts(
    config: Config,
    shape: tuple[int, ...],
    num_classes: int,
    rows: Mapping[str, int] | None = None,
    own: Own = NOTHING,
    words: int = 0,
) -> Parts:
    return Parts(
        shape=shape,
        num_classes=num_classes,
        words=words,
        rows=rows or {},
        steps=config.steps,
        model=config.model,
        modules=own.modules,
        dtype=jnp.dtype(precision(config)),
        optimizer=lambda steps: own.optimizer or config.optimizer.build(steps),
        ema_decay=config.optimizer.ema_decay,
        augment=config.augment,
        strong_augment=config.strong_augment,
    )


def build_method(config: Config, dataset: Dataset, split: Split, own: Own = NOTHING) -> Method:
    """Builds the config's method, and refuses one that the data or the devices cannot serve."""
    rows = pools(dataset, split)
    sizes = {name: len(pool) for name, pool in rows.items()}
    shape, words = dataset.x_train.shape[1:], len(dataset.vocabulary)
    parts = build_parts(config, shape, len(dataset.classes), sizes, own, words)
    method = config.method.build(parts)
    check_pools(dataset, rows, method.streams)
    config.augment.check(parts.shape)
    if isinstance(config.method, WeakStrong):
        config.strong_augment.check(parts.shape)
    devices = jax.device_count()
    for name, size in method.streams.items():
        if size % devices:
            raise InputError(
                f"a batch of {size} rows from {name!r} does not divide among {devices} devices; "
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
    scaling: Scaling | None = None,
) -> Program:
    """Builds the config's method and fits the scaling, unless given them, and places the data."""
    method = method or build_method(config, dataset, split)
    data, scaling = (
        resident(method, dataset, split, config.seed),
        scaling or Scaling.fit(dataset.x_train),
    )
    kind = Streamed if must_stream(config, dataset) else Program
    return kind(method, data, held_out(dataset, split), scaling, devices)


def must_stream(config: Config, dataset: Dataset) -> bool:
    """Whether the examples stay off the devices: if they are large, or shared out among hosts."""
    if config.loop.stream != "auto":
        return bool(config.loop.stream)
    device, x = jax.local_devices()[0], dataset.x_train
    # A CPU gains nothing from a second copy.
    room = LARGE_BYTES if device.platform == "cpu" else memory.room_for_data(device)
    return hosts.several() or x.size * (1 if x.dtype == np.uint8 else 4) > room


def resident(method: Method, dataset: Dataset, split: Split, seed: int) -> Resident:
    """What a method may see of a dataset."""
    rows = {name: pool for name, pool in pools(dataset, split).items() if name in method.streams}
    y, captions = visible_labels(dataset, split), dataset.annotations.get("captions_train")
    return Resident(dataset.x_train, y, captions, rows, np.uint32(seed))


def steps_per_dispatch(config: Config, program: Program) -> int:
    """How many steps one call to the devices takes."""
    if config.loop.steps_per_dispatch != "auto":
        return config.loop.steps_per_dispatch
    stages = program.method.stages
    # XLA's CPU convolutions are many times slower inside a loop.
    if jax.default_backend() == "cpu" and any(
        cost.has_convolution(program.step_jaxpr(stage)) for stage in stages
    ):
        return 1
    step_bytes = sum(
        rows["x"].size * rows["x"].dtype.itemsize for rows in program.drawn[0].values()
    )
    longest = min(max(DISPATCH_BYTES * len(program.devices) // step_bytes, 1), STEPS_PER_DISPATCH)
    # Every other length is another compilation, so prefer one that divides the run.
    period = math.gcd(min(config.eval_every, config.steps), *(stage.end for stage in stages))
    lengths = range(longest, (longest - 1) // 8, -1)
    return next((length for length in lengths if period % length == 0), longest)


def describe_devices(devices: Sequence[jax.Device]) -> str:
    kind = devices[0].device_kind
    return kind if len(devices) == 1 else f"{len(devices)} × {kind}"
