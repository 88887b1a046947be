"""Variants of the compiled step. Each differs from sslax's own in one way."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any
from unittest import mock

import flax.linen as nn
import jax
import jax.numpy as jnp
import msgspec
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from benchmarks.step_speed import Timer, timer
from sslax.data.dataset import Dataset
from sslax.data.split import Split
from sslax.methods.base import Method
from sslax.methods.optimizer import kernels
from sslax.models import norm
from sslax.training.assembly import Own, build_method, build_program
from sslax.training.config import Config


@dataclasses.dataclass
class Lead:
    precision: str = "bfloat16"
    count: int | None = None
    unroll: int = 1
    jit_options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    network: Callable[[nn.Module], Any] = lambda network: network
    method: Callable[[Method], Method] = lambda method: method
    flat: bool = False
    patch: Callable[[], Any] = contextlib.nullcontext

    def prepare(self, config: Config, dataset: Dataset, split: Split, count: int) -> Timer:
        config = msgspec.structs.replace(config, precision=self.precision)
        shape, classes = dataset.x_train.shape[1:], len(dataset.classes)
        network = self.network(config.model.build(shape, classes, jnp.dtype(self.precision)))
        own = flattened(network, config, dataset) if self.flat else Own({"model": network})
        method = self.method(build_method(config, dataset, split, own))
        program = build_program(config, dataset, split, jax.devices()[:1], method)
        count = self.count or count
        with self.patch(), jax.set_mesh(program.mesh):
            steps = program.jit_steps(count, method.stages[0], self.unroll, **self.jit_options)
            compiled = steps.lower(program.blank, program.data).compile()
        return timer(program, count, lambda state: compiled(state, program.data))


class SeparatePasses(nn.Module):
    inner: nn.Module

    def __call__(self, x: jax.Array, train: bool = False, groups: int = 1) -> jax.Array:
        passes = [self.inner(x[group::groups], train) for group in range(groups)]
        return jnp.stack(passes, 1).reshape(len(x), -1)


class PaddedStem(nn.Module):
    inner: nn.Module

    def __call__(self, x: jax.Array, train: bool = False, groups: int = 1) -> jax.Array:
        return self.inner(jnp.pad(x, [(0, 0)] * 3 + [(0, -x.shape[-1] % 8)]), train, groups)


def drawing_in_the_step(method: Method) -> Method:
    (stage,) = method.stages
    inside = stage._replace(
        step=lambda state, batch, key: stage.step(state, batch, method.draw(key))
    )
    return method._replace(draw=lambda key: key, stages=(inside,))


def flattened(network: nn.Module, config: Config, dataset: Dataset) -> Own:
    """Keeps the parameters as one vector, so that Adam, decay and the average are one kernel."""
    shapes = jax.eval_shape(network.init, jax.random.key(0), np.float32(dataset.x_train[:1]))
    params = jax.tree.map(lambda leaf: np.ones(leaf.shape, leaf.dtype), shapes["params"])
    decays, unravel = ravel_pytree(jax.tree.map(np.multiply, params, kernels(params)))
    decays = np.asarray(decays, bool)

    class Flat(nn.Module):
        def __call__(self, x: jax.Array, train: bool = False, groups: int = 1) -> None:
            """Tells sslax which arguments `apply` takes."""

        @nn.nowrap
        def init(self, *args: Any, **options: Any) -> dict[str, Any]:
            variables = network.init(*args, **options)
            return variables | {"params": ravel_pytree(variables["params"])[0]}

        @nn.nowrap
        def apply(self, variables: dict[str, Any], *args: Any, **options: Any) -> Any:
            return network.apply(
                variables | {"params": unravel(variables["params"])}, *args, **options
            )

    rate = config.optimizer.weight_decay
    optimizer = optax.chain(
        optax.scale_by_adam(),
        optax.stateless_with_tree_map(lambda change, flat: change + rate * decays * flat),
        optax.scale_by_learning_rate(config.optimizer.learning_rate),
    )
    return Own({"model": Flat()}, optimizer)


def command_buffers(*kinds: str) -> dict[str, Any]:
    """Puts more kinds of operation into CUDA graphs, beside XLA's usual ones."""
    usual = ["FUSION", "CUBLAS", "CUBLASLT", "CUDNN", "CUSTOM_CALL"]
    return {"compiler_options": {"xla_gpu_enable_command_buffer": ",".join([*usual, *kinds])}}


# The likeliest gains come first, because a run that is short of time skips the rest.
LEADS = {
    "sslax": Lead(),
    "convolutions in CUDA graphs": Lead(jit_options=command_buffers("CONVOLUTION")),
    "convolutions and loop in CUDA graphs": Lead(
        jit_options=command_buffers("CONVOLUTION", "WHILE")
    ),
    "one flat parameter vector": Lead(flat=True),
    "stem's input padded to 8 channels": Lead(network=PaddedStem),
    "BatchNorm by autodiff": Lead(
        patch=lambda: mock.patch.object(norm, "activate_batch", norm.activate)
    ),
    "one step per dispatch": Lead(count=1),
    "one step per dispatch, no donation": Lead(count=1, jit_options={"donate_argnums": ()}),
    "pairing drawn inside the step": Lead(method=drawing_in_the_step),
    "float32": Lead(precision="float32"),
    "separate passes": Lead(network=SeparatePasses),
    "scan unrolled by 2": Lead(unroll=2),
}
