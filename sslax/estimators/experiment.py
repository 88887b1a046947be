"""The run of an estimator, in the same kind of folder as a run of the loop."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from sslax.data.dataset import UNLABELED, Dataset
from sslax.data.description import Description, describe
from sslax.data.predictions import write_predictions
from sslax.data.sources import load
from sslax.data.split import Split, draw_split, held_out, require_held_out, visible_labels
from sslax.errors import InputError
from sslax.estimators.config import EstimatorConfig
from sslax.training.folder import (
    Summary,
    begin_summary,
    claim,
    read_description,
    read_json,
    read_settings,
    read_split,
    write_json,
)
from sslax.training.metrics import Log
from sslax.training.report import write_report
from sslax.training.tables import parse

Predict = Callable[[np.ndarray], np.ndarray]


def run(config: EstimatorConfig, dataset: Dataset, folder: Path, baseline: bool = False) -> Summary:
    """Fits the estimator, unless the folder holds its result, and returns the summary.

    `baseline` also fits the same estimator to the labeled rows alone.
    """
    split, data = draw_split(dataset, config.data, config.seed), describe(dataset)
    if baseline:
        require_held_out(dataset, split)
    with claim(folder, config, data, split) as split:
        saved = read_json(folder / "summary.json")
        if saved and (not baseline or any(name.startswith("baseline_") for name in saved)):
            return saved
        start = time.perf_counter()
        with _compilations() as compilations:
            model, rows = _fit(config, dataset, split)
        seconds = time.perf_counter() - start
        predict = _predictor(model, data)

        scores = _errors(predict, dataset, split)
        # Rows whose labels the split hid from the estimator.
        if (hidden := np.isin(rows, split.unlabeled) & (dataset.y_train[rows] != UNLABELED)).any():
            scores["unlabeled_error"] = float(
                np.mean((model.transduction_ != dataset.y_train[rows])[hidden])
            )
        if baseline:
            alone, _ = _fit(config, dataset, split._replace(unlabeled=split.unlabeled[:0]))
            errors = _errors(_predictor(alone, data), dataset, split)
            scores |= {f"baseline_{name}": error for name, error in errors.items()}
        steps = int(np.max(getattr(model, "n_iter_", 1), initial=1))
        summary = begin_summary(config.estimator.name, split) | {  # type: ignore[attr-defined]
            "steps": steps,
            "resumed_from_step": 0,
            "fit_seconds": seconds,
            "step_ms": 1000 * (seconds - sum(compilations)) / steps,
            "compile_seconds": sum(compilations),
            "device": jax.devices()[0].device_kind,
            **scores,
        }
        Log(folder, [{"step": steps, "seconds": seconds, **scores}], tensorboard=False).close()
        predicted = np.array(data.classes)[model.transduction_]
        write_predictions(folder / "transduction.csv", None, {"row": rows, "predicted": predicted})
        write_report(folder, summary, data, dataset, split, predict)
        write_json(folder / "summary.json", summary)
    return summary


def refit(folder: Path) -> Predict:
    """Fits a run's estimator again. Its model is its training data, which the folder lacks."""
    config = parse(read_settings(folder), EstimatorConfig)
    dataset, data = load(config.data), read_description(folder)
    if dataset.fingerprint() != data.fingerprint:
        raise InputError(f"{config.data.source} has changed since {folder} was fitted to it")
    return _predictor(_fit(config, dataset, read_split(folder))[0], data)


def _fit(config: EstimatorConfig, dataset: Dataset, split: Split) -> tuple[Any, np.ndarray]:
    rows = np.union1d(split.labeled, split.unlabeled)
    x, y = dataset.x_train[rows].reshape(len(rows), -1), visible_labels(dataset, split)[rows]
    try:
        return config.build().fit(x, y), rows
    except ValueError as error:
        raise InputError(" ".join(str(error).split())) from error


@contextmanager
def _compilations() -> Iterator[list[float]]:
    """Yields a list that receives the seconds of each lowering and compilation."""
    durations: list[float] = []

    def listen(event: str, duration_secs: float, **kwargs: str | int) -> None:
        if event.endswith(("/jaxpr_to_mlir_module_duration", "/backend_compile_duration")):
            durations.append(duration_secs)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield durations
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def _predictor(model: Any, data: Description) -> Predict:
    def predict_proba(x: np.ndarray) -> np.ndarray:
        probs = np.zeros((len(x), len(data.classes)))
        probs[:, model.classes_] = model.predict_proba(data.check(x).reshape(len(x), -1))
        return probs

    return predict_proba


def _errors(predict: Predict, dataset: Dataset, split: Split) -> dict[str, float]:
    return {
        f"{name}_error": float(np.mean(predict(rows["x"]).argmax(1) != rows["y"]))
        for name, rows in held_out(dataset, split).items()
    }
