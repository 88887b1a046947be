"""A run's measurements: `metrics.jsonl`, and TensorBoard events on request."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sslax.errors import InputError
from sslax.files import replacing

Row = dict[str, float]


@dataclasses.dataclass
class Record:
    """What a checkpoint keeps besides the state, so that resuming leaves no seam in the log.

    Attributes:
        history: One row for each evaluation so far.
        totals: Each metric's sum over the steps since then.
        seconds: The time spent in training steps.
    """

    history: list[Row] = dataclasses.field(default_factory=list)
    totals: Row = dataclasses.field(default_factory=dict)
    seconds: float = 0.0

    def add(self, metrics: Mapping[str, np.ndarray], seconds: float) -> None:
        """Takes in the metrics of consecutive steps."""
        self.seconds += seconds
        for name, values in metrics.items():
            # One by one, so that the sum does not depend on how steps were grouped.
            running = np.concatenate([[self.totals.get(name, 0.0)], values], dtype=float).cumsum()
            self.totals[name] = float(running[-1])

    def close_row(self, step: int, scores: Row) -> Row:
        """Averages the metrics since the last row, and adds them to the history with `scores`."""
        count = step - (self.history[-1]["step"] if self.history else 0)
        means = {name: total / count for name, total in self.totals.items()}
        self.history.append({"step": step, **means, **scores, "seconds": self.seconds})
        self.totals = {}
        return self.history[-1]


class Log:
    """Appends rows to a run's log, after resetting it to the history of its checkpoint."""

    def __init__(self, folder: Path, history: list[Row], tensorboard: bool) -> None:
        self._path = folder / "metrics.jsonl"
        with replacing(self._path) as partial:
            partial.write_text("".join(map(_line, history)))
        self._board = None
        if tensorboard:
            try:
                from tensorboardX import SummaryWriter
            except ImportError as error:
                raise InputError("loop.tensorboard needs the extra `tensorboard`") from error
            resumed_at = int(history[-1]["step"]) + 1 if history else 0
            self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=resumed_at)

    def append(self, row: Row) -> None:
        with self._path.open("a") as file:
            file.write(_line(row))
        if self._board:
            for name in row.keys() - {"step"}:
                self._board.add_scalar(name, row[name], row["step"])

    def close(self) -> None:
        if self._board:
            self._board.close()


def read_history(folder: Path) -> list[Row]:
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def _line(row: Row) -> str:
    return json.dumps(row, sort_keys=True) + "\n"
