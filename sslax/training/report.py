"""A run's self-contained `report.html`."""

import base64
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from sslax.data.dataset import Dataset
from sslax.data.description import Description
from sslax.data.split import Split, held_out
from sslax.files import replacing
from sslax.training.folder import Summary
from sslax.training.progress import format_score, is_score

MAX_UNLABELED = 20_000
MAX_MATRIX_CLASSES = 30
DOUBTFUL = 24

Predict = Callable[[np.ndarray], np.ndarray]


def write_report(
    folder: Path,
    summary: Summary,
    data: Description,
    dataset: Dataset,
    split: Split,
    predict_proba: Predict | None,
    pictures: Sequence[Path] = (),
) -> None:
    """Writes the report. `predict_proba` is None for a run that does not classify."""
    context: dict[str, Any] = {
        "summary": summary,
        "classes": data.classes,
        "scores": [
            (name.replace("_", " "), *(_score(summary, key) for key in (name, f"baseline_{name}")))
            for name in filter(is_score, summary)
        ],
        "pictures": {path.stem.replace("_", " "): _address(path.read_bytes()) for path in pictures},
        "config": (folder / "config.toml").read_text("utf-8"),
        "classifies": predict_proba is not None,
    }
    if predict_proba:
        if sets := held_out(dataset, split):
            name, rows = list(sets.items())[-1]
            context["errors"] = {"set": name} | _errors(
                predict_proba(rows["x"]).argmax(1), rows["y"], len(data.classes)
            )
        if len(split.unlabeled):
            context["unlabeled"] = _unlabeled(data, dataset, split, predict_proba)
    loader = jinja2.PackageLoader("sslax.training", ".")
    page = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html.jinja")
    with replacing(folder / "report.html") as partial:
        partial.write_text(page.render(context), "utf-8")


def _errors(predicted: np.ndarray, y: np.ndarray, classes: int) -> dict[str, Any]:
    counts = np.bincount(y, minlength=classes)
    wrong = np.bincount(y, predicted != y, classes)
    found: dict[str, Any] = {"counts": counts, "rates": wrong / np.maximum(counts, 1)}
    if classes <= MAX_MATRIX_CLASSES:
        found["matrix"] = np.bincount(y * classes + predicted, minlength=classes**2).reshape(
            classes, -1
        )
    else:
        mistakes = np.stack([y, predicted], 1)[y != predicted]
        pairs, times = np.unique(mistakes, axis=0, return_counts=True)
        found["pairs"] = [(*pairs[i], times[i]) for i in np.argsort(-times, kind="stable")[:20]]
    return found


def _unlabeled(
    data: Description, dataset: Dataset, split: Split, predict_proba: Predict
) -> dict[str, Any]:
    rows = np.sort(np.random.default_rng(0).permutation(split.unlabeled)[:MAX_UNLABELED])
    probs = predict_proba(dataset.x_train[rows])
    predicted, labeled = (
        np.bincount(labels, minlength=len(data.classes)) / len(labels)
        for labels in (probs.argmax(1), dataset.y_train[split.labeled])
    )
    doubtful = [
        {
            "row": rows[i],
            "image": _thumbnail(data, dataset.x_train[rows[i]]),
            "guesses": [(data.classes[c], probs[i, c]) for c in np.argsort(-probs[i])[:2]],
        }
        for i in np.argsort(probs.max(1), kind="stable")[:DOUBTFUL]
    ]
    starved = [
        name for name, p, q in zip(data.classes, predicted, labeled, strict=True) if p < q / 10
    ]
    return {
        "count": len(rows),
        "predicted": predicted,
        "labeled": labeled,
        "starved": starved,
        "doubtful": doubtful,
    }


def _thumbnail(data: Description, example: np.ndarray) -> str | None:
    if example.ndim != 3 or example.shape[2] not in (1, 3):
        return None
    pixels = data.to_pixels(example)
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(
        png := io.BytesIO(), "png"
    )
    return _address(png.getvalue())


def _address(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _score(summary: Summary, name: str) -> str | None:
    return format_score(name, summary[name]) if name in summary else None
