"""Edit images to fit a caption, with a run of text synthesis."""

import argparse
from collections.abc import Sequence

from sslax.cli.rendering import declare_images, render
from sslax.cli.runs import refuse_extras


def declare(parser: argparse.ArgumentParser) -> None:
    declare_images(parser)
    parser.add_argument("--caption", required=True, help='such as "a plain red digit"')


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    refuse_extras(rest)
    render(args, "edit", lambda trained, x: (None, trained.edit(x, args.caption)))
