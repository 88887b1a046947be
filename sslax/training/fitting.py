"""Training from Python, on arrays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import optax
from numpy.typing import ArrayLike

from sslax.data.annotations import annotate
from sslax.data.dataset import against_the_rest, from_arrays
from sslax.training import experiment
from sslax.training.assembly import Own
from sslax.training.config import load_config
from sslax.training.trained import Trained, as_modules

STARTING_POINTS: dict[str | None, str] = {
    "pu": "nnpu_table",
    "autoencoder": "ae_mnist",
    "stacked_autoencoder": "stacked_ae_mnist",
    "vae": "vae_mnist",
    "m2": "m2_mnist",
    "gan": "gan_mnist",
    "cyclegan": "attention_cyclegan_pasted",
    "text_synthesis": "text_synthesis_pasted",
}


def fit(
    x: ArrayLike,
    y: ArrayLike | None = None,
    config: str | Path | None = None,
    *,
    method: str | None = None,
    captions: ArrayLike | None = None,
    model: Any = None,
    optimizer: optax.GradientTransformation | None = None,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    test: tuple[ArrayLike, ArrayLike | None] | None = None,
    baseline: bool = False,
    out: str | Path | None = None,
) -> Trained:
    """Trains any of the loop's methods on arrays.

    Args:
        x: Feature vectors or images.
        y: Their labels, with -1 for an unlabeled row. All are used, unless `settings` has
            "data.labels".
        config: A file or a shipped config to start from. By default it is "mixmatch_table", an
            MLP with noise for augmentation, or the method's entry in `STARTING_POINTS`.
        method: The name of a method to use in place of the config's.
        captions: For text synthesis, a caption or a row of captions for each image.
        model: A Linen or NNX module to train in place of the config's network, or several by
            name, such as {"encoder": ..., "decoder": ...}. It takes a scaled batch and, if
            it has such an argument, `train`, `training`, `is_training` or `deterministic`.
        optimizer: To use in place of the config's.
        steps: The length of the run.
        settings: Changes to the config, by dotted key.
        test: Examples and labels to evaluate on.
        baseline: Whether also to train on the labels alone, for `summary`.
        out: A folder to keep the run in, and to resume it from.
    """
    changes = {"data.source": "arrays", "data.labels": "all"} | dict(settings or {})
    changes |= {
        key: value
        for key, value in [("method.name", method), ("steps", steps)]
        if value is not None
    }
    resolved = load_config(config or STARTING_POINTS.get(method, "mixmatch_table"), changes)
    dataset = from_arrays(x, y, *test or (None, None))
    if captions is not None:
        dataset = annotate(dataset, {"captions_train": captions})
    if resolved.data.positive:
        dataset = against_the_rest(dataset, resolved.data.positive)
    own = Own(as_modules(model, resolved), optimizer)
    return experiment.run(resolved, dataset, None if out is None else Path(out), baseline, own)
