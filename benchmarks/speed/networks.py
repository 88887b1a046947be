"""The loop's methods: a short run of a shipped config, at its own batch size or ten times that."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.case import Case
from benchmarks.speed.inputs import Inputs, images


def case(config: str, steps: int, rival: str | None = None, **settings: Any) -> Case:
    """`steps` is for the small size, and the large one takes a quarter as many."""
    coloured, domains = "pasted" in config, "cyclegan" in config
    settings = {key.replace("__", "."): value for key, value in settings.items()}

    def inputs(size: str) -> Inputs:
        given = images(size, (32, 32, 3) if coloured else (28, 28, 1), 2 if domains else 10)
        return given._replace(y=given.truth) if domains else given

    def captions(given: Inputs) -> np.ndarray | None:
        return np.strings.add("digit ", given.truth.astype(str)) if "text" in config else None

    def changes(given: Inputs) -> dict[str, Any]:
        from sslax.training.config import load_config

        large = given.size == "large"
        batch = load_config(config).method.batch_size * (10 if large else 1)
        length = steps // 4 if large else steps
        own = {"steps": length, "eval_every": length, "method.batch_size": batch}
        return settings | own | {"data.labels": "all", "loop.progress": False}

    def resolved(given: Inputs) -> tuple[Any, Any]:
        from sslax.data.annotations import annotate
        from sslax.data.dataset import from_arrays
        from sslax.training.config import load_config

        texts = {} if (found := captions(given)) is None else {"captions_train": found}
        return load_config(config, changes(given)), annotate(from_arrays(given.x, given.y), texts)

    def step_function(given: Inputs) -> Callable:
        import jax

        from sslax.data.split import draw_split
        from sslax.training.assembly import build_program, steps_per_dispatch

        run, dataset = resolved(given)
        program = build_program(run, dataset, draw_split(dataset, run.data, 0))

        def train() -> None:
            state, count = program.init(), steps_per_dispatch(run, program)
            for _ in range(run.steps // count):
                state, metrics = program.advancer(count, program.method.stages[-1])(state)
                jax.device_get(metrics)

        return train

    def fit(given: Inputs) -> Callable:
        from sslax import fit

        options = {"captions": captions(given), "settings": changes(given)}
        return lambda: fit(given.x, given.y, config, **options)

    def command(given: Inputs, folder: Path) -> list[str]:
        texts = {} if (found := captions(given)) is None else {"captions_train": found}
        np.savez(source := folder / "data.npz", x_train=given.x, y_train=given.y, **texts)
        words = [f"--{key}={value}" for key, value in changes(given).items()]
        return ["train", config, "--data.source", str(source), *words]

    def pytorch(given: Inputs) -> Callable:
        import torch._dynamo  # noqa: F401  # Its optimisers import this, which takes a second.

        from benchmarks.rivals import builder

        run, dataset = resolved(given._replace(y=given.truth))
        build = functools.cache(lambda: builder(run)(run, dataset, rival.split())[0])
        return lambda: [build()() for _ in range(run.steps)]

    ours = {"function": step_function, "fit": fit}
    return Case(inputs, ours, {"PyTorch": pytorch} if rival else {}, command)


CASES = {
    "mixmatch": case("mixmatch_mnist", 512, "tuned"),
    "fixmatch": case("fixmatch_mnist", 64),
    "autoencoder": case("sparse_ae_mnist", 1024, "fused"),
    "vae": case("vae_mnist", 512, "fused"),
    "m2": case("m2_mnist", 256, "fused"),
    "gan": case("gan_mnist", 256, "fused"),
    "cyclegan": case("attention_cyclegan_pasted", 32, "fused", method__attention_share=1),
    "text_synthesis": case("text_synthesis_pasted", 64, "fused"),
}
