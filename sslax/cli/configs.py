"""From CONFIG and its overrides to a checked config of either kind, and its data."""

from pathlib import Path
from typing import Any


def resolve(name: str, overrides: dict[str, Any]) -> Any:
    """A config for the loop, or for an estimator."""
    from sslax.training.config import Config
    from sslax.training.tables import parse, read_table

    table = read_table(name, overrides)
    if "estimator" not in table:
        return parse(table, Config)

    from sslax.estimators.config import EstimatorConfig

    return parse(table, EstimatorConfig)


def load_data(name: str, overrides: dict[str, Any]) -> tuple[Any, Any]:
    """The config, fitted to a user's own data if it names some, and the dataset."""
    from sslax.data.dataset import UNLABELED
    from sslax.data.sources import load, own_path

    config = resolve(name, overrides)
    dataset = load(config.data)
    if own_path(config.data.source):
        # A config's label budget suits its own dataset. Data that takes that one's place keeps
        # every label, unless it is a fully labeled array, as benchmarks are.
        partly = dataset.encoding is not None or UNLABELED in dataset.y_train
        budget = {"data.labels": "all"} if partly and "data.source" in overrides else {}
        given = {key: getattr(config.data, key) for key in ("source", "source_b", "captions")}
        paths = {
            f"data.{key}": str(Path(v).expanduser().absolute()) for key, v in given.items() if v
        }
        config = resolve(name, budget | overrides | paths)
    if dataset.encoding and dataset.encoding["kind"] == "table":
        for column, reason in dataset.encoding["table"]["left_out"].items():
            print(f"left out the column {column!r}: {reason}")
    return config, dataset
