"""What a finished run leaves for people to look at: its pictures and its report."""

from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from sslax.data.dataset import Dataset
from sslax.data.split import Split
from sslax.files import replacing
from sslax.training.curves import learning_curves
from sslax.training.mask_sheets import mask_sheets
from sslax.training.metrics import read_history
from sslax.training.pictures import pictures
from sslax.training.report import write_report
from sslax.training.trained import Trained


def conclude(folder: Path, trained: Trained, dataset: Dataset, split: Split) -> None:
    histories = {trained.config.method.name: read_history(folder)}
    if any(name.startswith("baseline_") for name in trained.summary):
        histories["labels only"] = read_history(folder / "baseline")
    drawn = {"curves": learning_curves(histories)} | dict(pictures(trained, dataset))
    drawn |= dict(mask_sheets(trained, dataset))
    paths = [_save(picture, folder / f"{name}.png") for name, picture in drawn.items()]
    predict = trained.predict_proba if "predict" in trained.outputs else None
    write_report(folder, trained.summary, trained.data, dataset, split, predict, paths)


def _save(picture: Figure | Image.Image, path: Path) -> Path:
    with replacing(path) as partial:
        picture.savefig(partial, dpi=120) if isinstance(picture, Figure) else picture.save(partial)
    return path
