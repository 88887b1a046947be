"""A line for each evaluation and, on a terminal, a progress bar below them."""

import datetime
import warnings
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from sslax.training.metrics import Row


class ProgressBar:
    """Shows the step, images per second and the time left."""

    def __init__(self, title: str, steps: int, quiet: bool) -> None:
        self._steps = steps
        self._title, self._status = title, "compiling"
        columns = TextColumn(title), BarColumn(20), TextColumn("{task.description}")
        self._bar = Progress(
            *columns, console=Console(stderr=True, quiet=quiet), refresh_per_second=4
        )
        self._bar.live.transient = True
        self._task = self._bar.add_task(self._status, total=steps)

    def __enter__(self) -> Self:
        if self._bar.console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar.console.is_terminal:
            self._bar.stop()

    def advance(self, step: int, seconds_per_step: float, images_per_step: int) -> None:
        left = datetime.timedelta(seconds=round((self._steps - step) * seconds_per_step))
        rate = images_per_step / seconds_per_step
        self._status = f"{step:,}/{self._steps:,}  {rate:,.0f} images/s  {left} left"
        self._bar.update(self._task, completed=step, description=self._status)

    def report(self, row: Row, warning: str | None) -> None:
        scores = "".join(
            f"  {name.replace('_', ' ')} {format_score(name, value)}"
            for name, value in row.items()
            if name == "loss" or is_score(name)
        )
        self._bar.console.out(f"{self._title} {self._status}{scores}", highlight=False)
        if warning:
            warnings.warn(f"at step {row['step']:,}, {warning}", stacklevel=1)


def is_score(name: str) -> bool:
    """Whether a metric was measured on rows whose labels the model did not see."""
    return name.startswith(("validation_", "test_", "median_")) or name in (
        "unlabeled_error",
        "iou",
    )


def format_score(name: str, value: float) -> str:
    return f"{value:.2%}" if name.endswith("error") else f"{value:.4g}"
