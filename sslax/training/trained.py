"""A trained model: its outputs, for inputs in the training data's own units."""

import functools
import operator
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np
from numpy.typing import ArrayLike

from sslax.data.description import Description
from sslax.errors import InputError
from sslax.methods.base import Method, State
from sslax.training.assembly import Own, build_parts
from sslax.training.config import Config
from sslax.training.folder import JOINT_MARKER, Summary, read_description, read_json, read_settings
from sslax.training.program import rows_at_once
from sslax.training.tables import parse

# The network that a single module replaces, where a method has several.
MAIN_NETWORKS = {
    "autoencoder": "encoder",
    "vae": "encoder",
    "m2": "encoder",
    "gan": "discriminator",
    "text_synthesis": "generator",
}


class Trained:
    """What `fit` and `load_run` return. Inputs are prepared exactly as in training.

    Attributes:
        config: The run's settings.
        data: The description of its dataset.
        state: `state.average` holds the parameters that the outputs use.
        summary: The run's results, as in `summary.json`. Empty if it has not finished.
        modules: The user's own networks, if any.
    """

    def __init__(
        self,
        config: Config,
        data: Description,
        state: State,
        summary: Summary,
        modules: Mapping[str, Any],
    ) -> None:
        self.config, self.data, self.summary, self.modules = config, data, summary, modules
        self.state = jax.device_get(state._replace(optimizers=()))

    def __reduce__(self) -> tuple:
        return Trained, (self.config, self.data, self.state, self.summary, self.modules)

    def predict_proba(self, x: ArrayLike) -> np.ndarray:
        """The probability of each of `data.classes`, for each example."""
        return self._on_examples("predict", x)

    def predict(self, x: ArrayLike) -> np.ndarray:
        """Each example's most probable class."""
        return self.data.labels[self.predict_proba(x).argmax(1)]

    def encode(self, x: ArrayLike) -> np.ndarray:
        """An autoencoder's code, or a VAE's posterior mean."""
        return self._on_examples("encode", x)

    def decode(self, codes: ArrayLike) -> np.ndarray:
        """The examples that codes stand for."""
        return self.data.scaling.undo(self.output("decode", np.asarray(codes, np.float32)))

    def anomaly_score(self, x: ArrayLike) -> np.ndarray:
        """An autoencoder's reconstruction error, or a VAE's negative bound. Higher is stranger."""
        return self._on_examples("anomaly", x)

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """New examples from a VAE or a GAN."""
        keys = jax.random.split(jax.random.key(seed), count)
        return self.data.scaling.undo(self.output("sample", keys))

    def mask(self, x: ArrayLike, label: ArrayLike | None = None) -> np.ndarray:
        """Each pixel's share in the object, from 0 to 1. The object is where it is at least 0.5.

        Args:
            x: Images.
            label: One class for all images, or one for each. A classifier maps that class, and
                by default the one it predicts. For CycleGAN it is the images' domain, and by
                default the first.
        """
        return self._on_examples("mask", x, self.data.class_numbers(label))

    def translate(self, x: ArrayLike, label: ArrayLike | None = None) -> np.ndarray:
        """CycleGAN's translation of images from the domain `label`, or the first, to the other."""
        translated = self._on_examples("translate", x, self.data.class_numbers(label))
        return self.data.scaling.undo(translated)

    def edit(self, x: ArrayLike, caption: ArrayLike) -> np.ndarray:
        """Images changed to fit one caption, or one each."""
        self.require("edit")
        return self.data.scaling.undo(self._on_examples("edit", x, self.data.tokens(caption)))

    def export(self, folder: str | Path) -> None:
        """Writes the weights, and programs that run without sslax."""
        from sslax.training.export import export

        export(self, Path(folder))

    def build(self, precision: str | None = None) -> Method:
        config = msgspec.structs.replace(self.config, precision=precision or self.config.precision)
        data, own = self.data, Own(self.modules)
        parts = build_parts(config, data.shape, len(data.classes), None, own, len(data.vocabulary))
        return config.method.build(parts)

    @functools.cached_property
    def outputs(self) -> dict[str, Any]:
        """The method's outputs, compiled, as functions of a batch in the network's units."""
        state = jax.device_put(self.state)
        return {
            name: functools.partial(jax.jit(f), state) for name, f in self.build().outputs.items()
        }

    def output(self, name: str, rows: Any, prepare: Callable = lambda batch: batch) -> np.ndarray:
        """Runs one of `outputs` over any number of rows, in batches of one size."""
        self.require(name)
        if not (count := len(jax.tree.leaves(rows)[0])):
            raise InputError("the input has no rows")
        size = rows_at_once(self.data.shape)
        size = min(size, 8) if count <= 8 else size
        batches = (
            jax.tree.map(operator.itemgetter(np.arange(start, start + size) % count), rows)
            for start in range(0, count, size)
        )
        return np.concatenate(
            [np.asarray(self.outputs[name](prepare(batch))) for batch in batches]
        )[:count]

    def require(self, name: str) -> None:
        """Refuses to go on without this output."""
        if name not in self.outputs:
            action = {"anomaly": "score anomalies", "mask": "segment"}.get(name, name)
            raise InputError(
                f"this {self.config.method.name} run cannot {action}; "
                f"its outputs are {', '.join(self.outputs)}"
            )

    def _on_examples(self, name: str, x: ArrayLike, given: np.ndarray | None = None) -> np.ndarray:
        """Runs an output on examples, with a row of `given` for each or one row for all."""
        scaling, x = self.data.scaling, self.data.check(x)

        def prepare(batch: np.ndarray) -> np.ndarray:
            return scaling.unpack(scaling.pack(batch))

        if given is None:
            return self.output(name, x, prepare)
        if len(given) not in (1, len(x)):
            raise InputError(f"give one label or caption, or {len(x):,}; not {len(given):,}")
        rows = x, np.broadcast_to(given, (len(x), *given.shape[1:]))
        return self.output(name, rows, lambda batch: (prepare(batch[0]), batch[1]))


def as_modules(model: Any, config: Config) -> dict[str, Any]:
    """A user's module, or several by name, as a mapping."""
    if model is None or isinstance(model, Mapping):
        return dict(model or {})
    return {MAIN_NETWORKS.get(config.method.name, "model"): model}


def load_run(folder: str | Path, model: Any = None) -> Trained:
    """Opens a run folder at its newest checkpoint.

    Args:
        folder: As given to `sslax train --out` or to `fit`.
        model: The module, or modules by name, that the run was given in `fit`.
    """
    from sslax.training.checkpoints import read_weights  # Importing Orbax takes a second.

    folder = Path(folder)
    data = read_description(folder)
    table = read_settings(folder)
    if "estimator" in table:
        raise InputError(f"{folder} holds the run of an estimator, which has no network")
    config = parse(table, Config)
    modules = as_modules(model, config)
    if missing := set(data.own_networks) - modules.keys():
        raise InputError(
            f"{folder} was trained with your own {min(missing)}; open it from Python, "
            "with sslax.load_run(folder, model=...)"
        )
    summary = read_json(folder / "summary.json") or {}
    if (folder / JOINT_MARKER).exists():
        raise InputError(f"{folder} holds several seeds; train one with `sslax train` to use it")
    state = read_weights(folder / "checkpoints")
    if state.step < config.steps:
        unfinished = f"{folder} is unfinished: using step {int(state.step):,} of {config.steps:,}"
        warnings.warn(unfinished, stacklevel=2)
    return Trained(config, data, state, summary, modules)
