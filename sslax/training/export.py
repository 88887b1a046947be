"""A trained model as files that need no sslax."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict
from jaxtyping import Array

from sslax.data.captions import MAX_WORDS
from sslax.files import replacing_folder
from sslax.training.folder import FORMAT_VERSION
from sslax.training.trained import Trained

PLATFORMS = ("cpu", "cuda", "rocm", "tpu")
# The shape of an example's second input: its class's number, or its caption's words.
SECOND_INPUTS = {"mask": (), "translate": (), "edit": (MAX_WORDS,)}


def export(trained: Trained, folder: Path) -> None:
    """Writes `model.safetensors`, `config.json` and a `NAME.jax` program for each output.

    A program takes a float32 batch of any size, in the training data's own units; "decode"
    takes codes, and those in `SECOND_INPUTS` take a second array. It holds the weights, and
    computes in float32.
    """
    state, data = trained.state, trained.data
    # Only training needs past fakes, and they are near copies of training images.
    buffers = {name: kept for name, kept in state.buffers.items() if not name.startswith("fakes")}
    weights = flatten_dict({"params": state.average, "buffers": buffers}, sep="/")
    # safetensors stores wrong values for an array that is not C-contiguous.
    weights = {name: np.array(value, order="C") for name, value in weights.items()}
    described = {"format_version": FORMAT_VERSION, "config": trained.config, "data": data}
    with replacing_folder(folder) as partial:
        safetensors.numpy.save_file(weights, partial / "model.safetensors")
        (partial / "config.json").write_text(json.dumps(msgspec.to_builtins(described), indent=2))
        for name, program in _programs(trained).items():
            (partial / f"{name}.jax").write_bytes(program.serialize())


def _programs(trained: Trained) -> dict[str, jax.export.Exported]:
    outputs, state = trained.build("float32").outputs, trained.state
    offset, scale = (np.float32(part) for part in trained.data.scaling)
    (batch,) = jax.export.symbolic_shape("batch")

    def lower(name: str, shape: tuple[int, ...]) -> jax.export.Exported:
        def program(x: Array, *second: Array) -> Array:
            x = x if name == "decode" else (x - offset) / scale
            output = outputs[name](state, (x, *second) if second else x)
            return output * scale + offset if name in ("decode", "translate", "edit") else output

        specs = [jax.ShapeDtypeStruct((batch, *shape), jnp.float32)]
        if name in SECOND_INPUTS:
            specs.append(jax.ShapeDtypeStruct((batch, *SECOND_INPUTS[name]), jnp.int32))
        return jax.export.export(jax.jit(program), platforms=PLATFORMS)(*specs)

    names = [name for name in ("predict", "encode", "anomaly", *SECOND_INPUTS) if name in outputs]
    programs = {name: lower(name, trained.data.shape) for name in names}
    if "decode" in outputs:
        if "encode" in programs:
            codes = programs["encode"].out_avals[0]
        else:
            codes = jax.eval_shape(outputs["prior"], state, jax.random.key(0)[None])
        programs["decode"] = lower("decode", codes.shape[1:])
    return programs
