"""One calling convention for sslax's networks and for a user's Linen or NNX module."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from sslax.errors import InputError

Tree = dict[str, Any]

# The arguments by which modules ask for their mode, with the value that means training.
TRAINING_FLAGS = {"train": True, "training": True, "is_training": True, "deterministic": False}


class Functions(NamedTuple):
    """A network as two pure functions.

    Attributes:
        init: Maps (key, x) to (params, buffers).
        apply: Maps (params, buffers, x, key, groups) to (output, buffers). A key of None means
            evaluation. Row i is in BatchNorm group i mod `groups`, and the first group alone
            moves the buffers.
    """

    init: Callable[[PRNGKeyArray, Array], tuple[Tree, Tree]]
    apply: Callable[[Tree, Tree, Array, PRNGKeyArray | None, int], tuple[Array, Tree]]


def adapt(module: Any) -> Functions:
    if isinstance(module, nn.Module):
        return _from_linen(module)
    if any(kind.__module__.startswith("flax.nnx") for kind in type(module).__mro__):
        return _from_nnx(module)
    raise InputError(f"a model must be an instance of a Linen or NNX module, not {module!r}")


def _from_linen(module: nn.Module) -> Functions:
    def init(key: PRNGKeyArray, x: Array) -> tuple[Tree, Tree]:
        buffers = dict(module.init(key, x, **_mode(module, False)))
        return buffers.pop("params"), buffers

    def one_pass(params: Tree, buffers: Tree, x: Array, key: Any, **groups: Any) -> tuple[Any, Any]:
        training = key is not None
        return module.apply(
            {"params": params, **buffers},
            x,
            **_mode(module, training) | groups,
            rngs=key,
            mutable=list(buffers) if training else [],
        )

    if "groups" in inspect.signature(module.__call__).parameters:
        return Functions(init, lambda *args: one_pass(*args[:-1], groups=args[-1]))
    return Functions(init, _in_groups(one_pass))


def _from_nnx(module: Any) -> Functions:
    from flax import nnx  # Some releases of Flax and JAX can import only Linen.

    graph, *states = nnx.split(module, nnx.Param, nnx.RngState, ...)
    params, streams, buffers = states

    # Checkpoints take only strings as keys, and NNX numbers the layers in a list.
    def flatten(state: Any) -> Tree:
        return {"/".join(map(str, path)): leaf[...] for path, leaf in nnx.to_flat_state(state)}

    def fill(state: Any, flat: Tree) -> Any:
        return jax.tree.unflatten(
            jax.tree.structure(state), [flat[name] for name in flatten(state)]
        )

    def one_pass(moved: Tree, kept: Tree, x: Array, key: Any) -> tuple[Array, Tree]:
        model = nnx.merge(graph, fill(params, moved), streams, fill(buffers, kept), copy=True)
        if key is None:
            model.eval()
        else:
            model.train()
            for index, (_, leaf) in enumerate(nnx.to_flat_state(nnx.state(model, nnx.RngKey))):
                leaf[...] = jax.random.fold_in(key, index)
        output = model(x, **_mode(module, key is not None))
        return output, flatten(nnx.state(model, nnx.Not(nnx.Any(nnx.Param, nnx.RngState))))

    return Functions(lambda key, x: (flatten(params), flatten(buffers)), _in_groups(one_pass))


def _mode(module: Any, training: bool) -> dict[str, Any]:
    accepted = inspect.signature(module.__call__).parameters
    return {name: value == training for name, value in TRAINING_FLAGS.items() if name in accepted}


def _in_groups(one_pass: Callable) -> Callable:
    def apply(params: Tree, buffers: Tree, x: Array, key: Any, groups: int) -> tuple[Array, Tree]:
        if groups == 1 or not buffers:
            return one_pass(params, buffers, x, key)
        keys = jax.random.split(key, groups)
        passes = [one_pass(params, buffers, x[g::groups], keys[g]) for g in range(groups)]
        outputs = jnp.stack([output for output, _ in passes], 1)
        return outputs.reshape(-1, *outputs.shape[2:]), passes[0][1]

    return apply
