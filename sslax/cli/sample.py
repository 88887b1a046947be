"""Draw new examples from a trained VAE or GAN."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from sslax.cli.runs import declare_run, refuse_extras
from sslax.errors import InputError
from sslax.files import replacing


def declare(parser: argparse.ArgumentParser) -> None:
    declare_run(parser)
    parser.add_argument(
        "--out", type=Path, metavar="FILE", required=True, help="a .png sheet, or an .npz with x"
    )
    parser.add_argument("--count", type=int, default=128, help="default: 128")
    parser.add_argument("--seed", type=int, default=0)


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    refuse_extras(rest)
    import math

    import numpy as np

    from sslax.data.limits import check_size
    from sslax.data.predictions import check_output
    from sslax.training.trained import load_run

    trained, suffix = load_run(args.run), args.out.suffix.lower()
    shape = trained.data.shape
    suffixes = (".png", ".npz") if len(shape) == 3 and shape[2] in (1, 3) else (".npz",)
    if suffix not in suffixes:
        raise InputError(f"--out must end in {' or '.join(suffixes)} for this run")
    if args.count < 1:
        raise InputError(f"--count must be at least 1, not {args.count}")
    check_size(f"{args.count:,} samples", 8 * args.count * math.prod(shape), "lower --count")
    check_output(args.out, None)
    x = trained.sample(args.count, args.seed)
    with replacing(args.out) as partial:
        if suffix == ".npz":
            np.savez(partial, x=x)
        else:
            from sslax.training.pictures import sheet

            sheet(trained.data.to_pixels(x), math.isqrt(2 * len(x) - 1)).save(partial)
    print(f"wrote {len(x):,} samples to {args.out}")
