"""Several configs on the same splits and seeds: their runs, their table and their plot."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import jax
import msgspec
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sslax.data.dataset import Dataset
from sslax.data.description import describe
from sslax.data.scaling import Scaling
from sslax.data.split import draw_split, held_out
from sslax.files import replacing
from sslax.training import cost, experiment, loop
from sslax.training.assembly import build_method, build_program, must_stream, resident
from sslax.training.config import Config
from sslax.training.folder import JOINT_MARKER, claim, read_json, write_json
from sslax.training.metrics import Row, read_history
from sslax.training.seeds import Seeds, of_seed

Together = Literal["auto", "yes", "no"]
Histories = Mapping[str, Sequence[list[Row]]]
"""For each config, each seed's rows of metrics."""

# A step with less arithmetic than this waits on an accelerator's launches, which seeds share.
SMALL_STEP_FLOPS = 5e10


def train_seeds(
    config: Config, dataset: Dataset, seeds: Sequence[int], folder: Path, together: Together
) -> list[list[Row]]:
    """Trains, resumes or recalls a config once for each seed, and returns their histories."""
    configs = [msgspec.structs.replace(config, seed=seed) for seed in seeds]
    joint = folder / f"seeds-{seeds[0]}-to-{seeds[-1]}"
    # Work that has begun goes on as it began.
    begun_alone = any((folder / f"seed-{seed}").exists() for seed in seeds)
    if joint.exists() or (
        not begun_alone and len(seeds) > 1 and _faster_together(config, dataset, together)
    ):
        history = _train_together(configs, dataset, joint)
        return [
            [of_seed(row, seed) | {"seconds": row["seconds"] / len(seeds)} for row in history]
            for seed in seeds
        ]
    for each in configs:
        experiment.run(each, dataset, folder / f"seed-{each.seed}", report=False)
    return [read_history(folder / f"seed-{seed}") for seed in seeds]


def _faster_together(config: Config, dataset: Dataset, together: Together) -> bool:
    if together != "auto" or jax.default_backend() == "cpu":
        return together == "yes"
    if must_stream(config, dataset):
        return False
    program = build_program(config, dataset, draw_split(dataset, config.data, config.seed))
    steps = [program.step_jaxpr(stage) for stage in program.method.stages]
    return max(map(cost.flops, steps)) < SMALL_STEP_FLOPS


def _train_together(configs: Sequence[Config], dataset: Dataset, folder: Path) -> list[Row]:
    splits = [draw_split(dataset, config.data, config.seed) for config in configs]
    method = build_method(configs[0], dataset, splits[0])
    with claim(folder, configs[0], describe(dataset), splits[0]):
        write_json(folder / JOINT_MARKER, {"seeds": [config.seed for config in configs]})
        if not read_json(folder / "summary.json"):
            residents = [
                resident(method, dataset, split, config.seed)
                for config, split in zip(configs, splits, strict=True)
            ]
            held_outs = [held_out(dataset, split) for split in splits]
            program = Seeds(method, residents, held_outs, Scaling.fit(dataset.x_train))
            last = loop.train(configs[0], program, folder).record.history[-1]
            write_json(folder / "summary.json", last)
    return read_history(folder)


def write_comparison(histories: Histories, folder: Path) -> str:
    """Writes `comparison.md`, `.json` and `.png`, and returns the table."""
    finals = {name: [history[-1] for history in runs] for name, runs in histories.items()}
    first = next(iter(finals.values()))[0]
    scores = [score for score in ("validation_error", "test_error") if score in first]
    titles = [f"{score.replace('_', ' ').capitalize()}, %" for score in scores]
    lines = [["Config", *titles, "Seconds"], ["---"] * (len(scores) + 2)]
    for name, rows in finals.items():
        errors = [_spread([100 * row[score] for row in rows]) for score in scores]
        lines.append([name, *errors, f"{statistics.mean(row['seconds'] for row in rows):,.1f}"])
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    with replacing(folder / "comparison.md") as partial:
        partial.write_text(table, "utf-8")
    write_json(folder / "comparison.json", {"runs": finals})
    with replacing(folder / "comparison.png") as partial:
        _plot(histories, scores[-1]).savefig(partial, dpi=120)
    return table


def _spread(values: Sequence[float]) -> str:
    deviation = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.2f}{deviation}"


def _plot(histories: Histories, score: str) -> Figure:
    figure = Figure((8, max(4.5, 0.2 * len(histories))), layout="constrained")
    axes = figure.subplots()
    for index, (name, runs) in enumerate(histories.items()):
        points = np.mean([[(row["seconds"], row[score]) for row in run] for run in runs], 0)
        style = ("-", "--", ":")[index // 10 % 3]
        axes.plot(*points.T, style, marker="o", markevery=[-1], label=name)
    axes.set(xlabel="seconds of training", ylabel=f"mean {score.replace('_', ' ')}")
    axes.set_yscale("symlog", linthresh=0.005)
    axes.set_yticks([0.01, 0.02, 0.05, 0.1, 0.2, 0.5])
    axes.autoscale(axis="y")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    for text in figure.legend(
        loc="outside right center", frameon=False, fontsize="small"
    ).get_texts():
        text.set_parse_math(False)
    return figure
