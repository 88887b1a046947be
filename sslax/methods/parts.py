"""What a method is built from, besides its own config."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import DTypeLike
from jaxtyping import Array, PRNGKeyArray

from sslax.errors import InputError
from sslax.methods.base import State, across_devices
from sslax.models.adapters import Functions, Tree, adapt
from sslax.models.config import ModelConfig, Shape, UNetConfig
from sslax.precision import widen


def one(*shape: int, dtype: DTypeLike = jnp.float32) -> jax.ShapeDtypeStruct:
    """A batch of one example."""
    return jax.ShapeDtypeStruct((1, *shape), dtype)


class Network(NamedTuple):
    """A network whose parameters and buffers are in the state, under its name.

    Attributes:
        takes: The shapes and dtypes of a batch of one.
        gives: The shape of one example's output, with None for a side of any length.
    """

    name: str
    functions: Functions
    takes: Any
    gives: tuple[int | None, ...]

    def train(self, state: State, x: Any, key: PRNGKeyArray, groups: int = 1) -> tuple[Array, Tree]:
        """Runs the live parameters in training mode, and returns the output and new buffers."""
        output, buffers = self._apply(state.params, state, across_devices(x), key, groups)
        return output, {self.name: buffers}

    def run(self, state: State, x: Any, key: PRNGKeyArray | None) -> tuple[Array, Tree]:
        """`train` if there is a key, and otherwise `evaluate`."""
        return (self.evaluate(state, x), {}) if key is None else self.train(state, x, key)

    def evaluate(self, state: State, x: Any) -> Array:
        """Runs the averaged parameters with the running statistics."""
        return self._apply(state.average, state, x, None, 1)[0]

    def _apply(self, params: Tree, state: State, *args: Any) -> tuple[Array, Tree]:
        output, buffers = self.functions.apply(params[self.name], state.buffers[self.name], *args)
        sides = itertools.zip_longest(output.shape[1:], self.gives, fillvalue=0)
        if any(wanted not in (found, None) for found, wanted in sides):
            raise InputError(
                f"the {self.name} must give each example an output of shape {self.gives}, "
                f"not {output.shape[1:]}"
            )
        return widen(output), buffers

    def init(self, key: PRNGKeyArray) -> tuple[Tree, Tree]:
        return self.functions.init(key, jax.tree.map(jnp.zeros_like, self.takes))


class Parts(NamedTuple):
    """The data's description and the config's other tables, ready for use.

    Attributes:
        shape: Of one example. Images have three axes, and values from -1 to 1.
        num_classes: The number of classes in the dataset.
        words: The size of its captions' vocabulary, or 0 if it has none.
        rows: The number of rows in each pool.
        steps: The length of the run.
        model: The networks' kind and size.
        modules: A user's own Flax modules, by the name of the network that each replaces.
        dtype: Of activations.
        optimizer: Makes the optimiser for a stage of so many steps.
        ema_decay: The decay of the parameters' moving average.
        augment: Maps a key and a batch of inputs to an augmented batch.
        strong_augment: The same, for the strong view of the methods that have one.
    """

    shape: Shape
    num_classes: int
    words: int
    rows: Mapping[str, int]
    steps: int
    model: ModelConfig
    modules: Mapping[str, Any]
    dtype: DTypeLike
    optimizer: Callable[[int], optax.GradientTransformation]
    ema_decay: float
    augment: Callable[[PRNGKeyArray, Array], Array]
    strong_augment: Callable[[PRNGKeyArray, Array], Array]

    @property
    def images(self) -> bool:
        return len(self.shape) == 3

    def network(self, name: str, outputs: int) -> Network:
        """A network from examples to `outputs` numbers."""
        module = self.modules.get(name) or self.model.build(self.shape, outputs, self.dtype)
        return Network(name, adapt(module), one(*self.shape), (outputs,))

    def decoder(self, name: str, latent: int) -> Network:
        """A network from codes of `latent` numbers to examples."""
        module = self.modules.get(name) or self.model.build_decoder(self.shape, self.dtype)
        return Network(name, adapt(module), one(latent), self.shape)

    def translator(
        self, name: str, channels: int, smooth: bool = False, normalize: bool = False, code: int = 0
    ) -> Network:
        """A network from images, each with a code if `code` is its length, to images."""
        module = self._unet().build_translator(channels, smooth, normalize, self.dtype)
        takes = (one(*self.shape), one(code)) if code else one(*self.shape)
        return self.wrap(name, module, takes, (*self.shape[:2], channels))

    def critic(self, name: str, outputs: int, normalize: bool = False) -> Network:
        """A network from images to `outputs` numbers for each of their patches."""
        module = self._unet().build_critic(outputs, normalize, self.dtype)
        return self.wrap(name, module, one(*self.shape), (None, None, outputs))

    def wrap(self, name: str, module: Any, takes: Any, gives: tuple[int | None, ...]) -> Network:
        """The user's module of this name, or else `module`."""
        return Network(name, adapt(self.modules.get(name) or module), takes, gives)

    def _unet(self) -> UNetConfig:
        if not self.images:
            raise InputError(f"this method needs images, but each example has shape {self.shape}")
        if not isinstance(self.model, UNetConfig):
            raise InputError("this method maps images to images; use --model.name unet")
        return self.model

    def to_unit(self, x: Array) -> Array:
        """Maps images to [0, 1], and leaves feature vectors as they are."""
        return ((x + 1) / 2).clip(0, 1) if self.images else x

    def from_unit(self, x: Array) -> Array:
        return 2 * x - 1 if self.images else x
