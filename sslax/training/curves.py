"""The learning-curve picture."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sslax.training.metrics import Row
from sslax.training.progress import is_score


def learning_curves(histories: Mapping[str, list[Row]]) -> Figure:
    """One panel for the loss and for each held-out score, with a line for each run."""
    first = next(iter(histories.values()))
    names = ["loss", *filter(is_score, first[0])]
    figure = Figure((4.5 * len(names), 3.4), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        for title, history in histories.items():
            points = [(row["step"], row[name]) for row in history if name in row]
            axes.plot(*zip(*points, strict=True), marker="." * (len(points) < 40), label=title)
        axes.set(xlabel="step", title=name.replace("_", " "))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
        if name.endswith("error"):
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.axes[-1].legend(frameon=False)
    return figure
