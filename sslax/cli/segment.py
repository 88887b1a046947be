"""Write a mask for each image, from a CycleGAN, text synthesis or a convolutional classifier."""

import argparse
from collections.abc import Sequence

from sslax.cli.rendering import declare_class, declare_images, render
from sslax.cli.runs import refuse_extras


def declare(parser: argparse.ArgumentParser) -> None:
    declare_images(parser)
    declare_class(
        parser,
        "the class to map (default: the predicted one), or for CycleGAN the images' domain "
        "(default: the first)",
    )
    parser.epilog = "A mask runs from black to white, and the object is where it is 128 or more."


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    refuse_extras(rest)
    render(args, "mask", lambda trained, x: (trained.mask(x, args.label), None))
