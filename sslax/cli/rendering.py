"""What `segment`, `translate` and `edit` share: images in, and one image out for each."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sslax.cli.runs import declare_run
from sslax.errors import InputError
from sslax.files import replacing, replacing_folder


def declare_images(parser: argparse.ArgumentParser) -> None:
    declare_run(parser)
    parser.add_argument(
        "input",
        type=Path,
        metavar="INPUT",
        help="an image, a folder of them, or an .npz or .npy file",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        help="a new folder; or a .png file for one image, or an .npz file for an array",
    )


def declare_class(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("--class", dest="label", metavar="NAME", help=meaning)


def render(args: argparse.Namespace, output: str, model: Callable[[Any, Any], Any]) -> None:
    """Runs `model`, from a trained run and a batch to a `Rendered`, over the input."""
    import numpy as np

    from sslax.data.own_size import Rendered, output_names, render_files
    from sslax.data.predictions import check_output
    from sslax.data.queries import image_queries, is_array, read_queries
    from sslax.training.trained import load_run

    trained, source, out = load_run(args.run), args.input, args.out
    trained.require(output)
    data = trained.data

    def on_pixels(pixels: np.ndarray) -> Rendered:
        masks, images = model(trained, data.from_pixels(pixels))
        return Rendered(masks, None if images is None else data.to_pixels(images))

    if is_array(source):
        if out.suffix.lower() != ".npz":
            raise InputError("the input is an array, so --out must end in .npz")
        check_output(out, source if source.exists() else None)
        masks, images = model(trained, x := read_queries(source, data).x)
        arrays = {"mask": masks} if images is None else {"x": data.as_stored(images)}
        with replacing(out) as partial:
            np.savez(partial, **arrays)
        count = len(x)
    elif out.suffix.lower() == ".png" and not source.is_dir():
        check_output(out, files := image_queries(source))
        with replacing(out) as partial:
            render_files(files, [partial], data.shape, on_pixels)
        count = 1
    else:
        if out.suffix.lower() in (".png", ".jpg", ".jpeg", ".npz"):
            raise InputError(f"--out must be a folder, or a .png file for one image; not {out}")
        count = len(files := image_queries(source))
        with replacing_folder(out) as partial:
            targets = [partial / name for name in output_names(files, source)]
            render_files(files, targets, data.shape, on_pixels)
    print(f"wrote {count:,} {'mask' if output == 'mask' else 'image'}{'s' * (count > 1)} to {out}")
