"""The progress bar. Where output is not a terminal, it prints a line per evaluation."""

import datetime
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from sslax.training.metrics import Row


class ProgressBar:
    """Shows the step, images per second, the time left and the latest scores."""

    def __init__(self, title: str, steps: int, images_per_step: int) -> None:
        self._steps, self._images_per_step = steps, images_per_step
        self._title, self._scores, self._status = title, "", "compiling"
        columns = TextColumn(title), BarColumn(20), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=Console(stderr=True), refresh_per_second=4)
        self._bar.live.transient = True
        self._task = self._bar.add_task(self._status, total=steps)

    def __enter__(self) -> Self:
        if self._bar.console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar.console.is_terminal:
            self._bar.stop()

    def advance(self, step: int, seconds_per_step: float) -> None:
        left = datetime.timedelta(seconds=round((self._steps - step) * seconds_per_step))
        rate = self._images_per_step / seconds_per_step
        self._status = f"{step:,}/{self._steps:,}  {rate:,.0f} images/s  {left} left"
        self._bar.update(self._task, completed=step, description=self._status + self._scores)

    def report(self, row: Row) -> None:
        self._scores = "".join(
            f"  {name.replace('_', ' ')} {format_score(name, value)}"
            for name, value in row.items()
            if name == "loss" or name.startswith(("validation_", "test_"))
        )
        if not self._bar.console.is_terminal:
            self._bar.console.print(f"{self._title} {self._status}{self._scores}", soft_wrap=True)


def format_score(name: str, value: float) -> str:
    return f"{value:.2%}" if name.endswith("error") else f"{value:.4g}"
