"""Translate images from one domain of a CycleGAN to the other."""

import argparse
from collections.abc import Sequence
from typing import Any

from sslax.cli.rendering import declare_class, declare_images, render
from sslax.cli.runs import refuse_extras


def declare(parser: argparse.ArgumentParser) -> None:
    declare_images(parser)
    declare_class(parser, "the domain that the images are from (default: the first)")


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    refuse_extras(rest)
    import numpy as np

    def translate(trained: Any, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        attends = "mask" in trained.outputs
        masks = trained.mask(x, args.label) if attends else np.ones(x.shape[:3])
        return masks, trained.translate(x, args.label)

    render(args, "translate", translate)
