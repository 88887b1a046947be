"""A whole run: its folder, its training, its labels-only baseline and its summary."""

import statistics
from pathlib import Path

import msgspec

from sslax.data.dataset import Dataset
from sslax.data.scaling import Scaling
from sslax.data.split import Split, draw_split, held_out
from sslax.errors import InputError
from sslax.files import replacing
from sslax.methods.base import Method
from sslax.methods.supervised import Supervised
from sslax.training import loop
from sslax.training.assembly import build_method, build_program, describe_devices, precision
from sslax.training.config import Config
from sslax.training.folder import FORMAT_VERSION, Summary, claim, read_json, write_json
from sslax.training.metrics import read_history


def run(config: Config, dataset: Dataset, folder: Path, baseline: bool = False) -> Summary:
    """Trains, resumes or recalls the run in `folder`, and returns its summary.

    Args:
        config: The settings. A folder that holds a run with other settings is refused.
        dataset: What `config.data.source` names.
        folder: Where the run is kept.
        baseline: Whether also to train the same network on the same labels alone, in the
            subfolder `baseline`.
    """
    split = draw_split(dataset, config.data, config.seed)
    if baseline and not held_out(dataset, split):
        raise InputError("--baseline needs rows to compare on: add x_test, or set data.validation")
    return _run(config, dataset, split, folder, baseline)


def describe_data(dataset: Dataset) -> Summary:
    """What a run keeps about its dataset."""
    scaling = Scaling.fit(dataset.x_train)
    return {
        "fingerprint": dataset.fingerprint(),
        "shape": dataset.x_train.shape[1:],
        "classes": dataset.classes,
        **{name: values.tolist() for name, values in scaling._asdict().items()},
    }


def _run(config: Config, dataset: Dataset, split: Split, folder: Path, baseline: bool) -> Summary:
    # A config that cannot be built is refused here, before it has claimed the folder.
    method = build_method(config, dataset, split)
    with claim(folder, config, describe_data(dataset), split) as split:
        saved = read_json(folder / "summary.json")
        summary = saved or _train(config, method, dataset, split, folder)
        if summary != saved:
            _conclude(folder, summary)
        if baseline:
            labels_only = Supervised(config.method.batch_size)
            other = msgspec.structs.replace(config, method=labels_only)
            scores = _run(other, dataset, split, folder / "baseline", baseline=False)
            compared = summary | {
                f"baseline_{name}": scores[name]
                for name in ("validation_error", "test_error")
                if name in scores
            }
            if compared != summary:
                _conclude(folder, summary := compared)
    return summary


def _train(config: Config, method: Method, dataset: Dataset, split: Split, folder: Path) -> Summary:
    program = build_program(config, dataset, split, method=method)
    _, record, resumed_from_step = loop.train(config, program, held_out(dataset, split), folder)
    last = record.history[-1]
    summary = {
        "format_version": FORMAT_VERSION,
        "method": config.method.__struct_config__.tag,
        "steps": config.steps,
        "resumed_from_step": resumed_from_step,
        "step_ms": 1000 * record.seconds / config.steps,
        "compile_seconds": program.compile_seconds,
        "device": describe_devices(program.devices),
        "precision": precision(config),
        "labeled": len(split.labeled),
        "unlabeled": len(split.unlabeled),
        **{name: last[name] for name in last if name.startswith(("validation_", "test_"))},
    }
    # The paper's figure. In a short run the last 20 evaluations would reach back too far.
    if "test_error" in last and len(record.history) >= 100:
        errors = [row["test_error"] for row in record.history[-20:]]
        summary["median_test_error"] = statistics.median(errors)
    return summary


def _conclude(folder: Path, summary: Summary) -> None:
    from sslax.training.curves import learning_curves  # Importing Matplotlib takes a second.

    histories = {summary["method"]: read_history(folder)}
    if any(name.startswith("baseline_") for name in summary):
        histories["labels only"] = read_history(folder / "baseline")
    with replacing(folder / "curves.png") as partial:
        learning_curves(histories).savefig(partial, dpi=120)
    write_json(folder / "summary.json", summary)
