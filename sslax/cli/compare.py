"""Train several configs on the same splits and seeds, beside the labels alone."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sslax.cli.allocator import keep_freed_memory
from sslax.cli.configs import load_data, resolve
from sslax.cli.overrides import parse_overrides
from sslax.errors import InputError

LABELS_ONLY = "labels_only"


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("configs", nargs="+", metavar="CONFIG", help="TOML files or shipped configs")
    add(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="for the runs, the table and the plot",
    )
    add(
        "--seeds",
        type=int,
        default=3,
        help="how many, counting from the first config's (default: 3)",
    )
    add("--together", choices=["auto", "yes", "no"], default="auto", help="train seeds by vmap")
    parser.epilog = (
        "All use the first config's [data], and the labels-only run uses its network. After the "
        "configs, --KEY VALUE sets a key in each. Run again, the same command resumes."
    )


def run(args: argparse.Namespace, rest: Sequence[str]) -> None:
    import msgspec

    from sslax.data.split import draw_split, require_held_out
    from sslax.training.assembly import build_method
    from sslax.training.comparison import train_seeds, write_comparison
    from sslax.training.experiment import labels_only

    keep_freed_memory()
    names, overrides = [Path(name).stem for name in args.configs], parse_overrides(rest)
    if len({*names, LABELS_ONLY}) <= len(names):
        raise InputError(f"each config needs a name of its own, other than {LABELS_ONLY}")
    if args.seeds < 1:
        raise InputError(f"--seeds must be at least 1, not {args.seeds}")
    configs = {
        name: resolve(path, _for(path, overrides))
        for name, path in zip(names, args.configs, strict=True)
    }
    first, dataset = load_data(args.configs[0], _for(args.configs[0], overrides))
    split = draw_split(dataset, first.data, first.seed)
    require_held_out(dataset, split)
    configs = {
        name: msgspec.structs.replace(config, data=first.data) for name, config in configs.items()
    }
    trained = {name: config for name, config in configs.items() if hasattr(config, "method")}
    for name, config in trained.items():
        if "predict" not in build_method(config, dataset, split).outputs:
            raise InputError(f"{name} is not a classifier, so it has no error to compare")
    reference = next(iter(trained.values()), None)
    alone = (
        labels_only(reference)
        if reference
        else resolve("harmonic_digits", {"estimator.name": "logistic"})
    )
    configs = {LABELS_ONLY: msgspec.structs.replace(alone, data=first.data)} | configs

    seeds, histories = range(first.seed, first.seed + args.seeds), {}
    for name, config in configs.items():
        if hasattr(config, "method"):
            histories[name] = train_seeds(config, dataset, seeds, args.out / name, args.together)
        else:
            histories[name] = [_fit(config, dataset, seed, args.out / name) for seed in seeds]
    print(write_comparison(histories, args.out), f"plot: {args.out / 'comparison.png'}", sep="\n")


def _for(name: str, overrides: dict[str, Any]) -> dict[str, Any]:
    """Estimators take none of the loop's keys, and the loop none of theirs."""
    from sslax.training.tables import read_table

    fitted = "estimator" in read_table(name)
    return {
        key: value
        for key, value in overrides.items()
        if key.startswith(("seed", "data.")) or key.startswith("estimator.") == fitted
    }


def _fit(config: Any, dataset: Any, seed: int, folder: Path) -> list:
    import msgspec

    from sslax.estimators import experiment
    from sslax.training.metrics import read_history

    experiment.run(msgspec.structs.replace(config, seed=seed), dataset, folder / f"seed-{seed}")
    return read_history(folder / f"seed-{seed}")
