"""Pictures of what an autoencoder, a VAE or a GAN has learned."""

from collections.abc import Iterator

import jax
import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.special import ndtri

from sslax.data.dataset import UNLABELED, Dataset
from sslax.training.trained import Trained

COLUMNS = 16


def pictures(trained: Trained, dataset: Dataset) -> Iterator[tuple[str, Image.Image | Figure]]:
    """Yields each picture that the run's outputs allow, by name. Held-out rows are preferred."""
    x, y = (dataset.x_test, dataset.y_test) if len(dataset.x_test) else dataset[:2]
    rows = np.random.default_rng(0).permutation(len(x))[:2048]
    x, y, outputs = x[rows], y[rows], trained.outputs
    codes = None
    if "encode" in outputs:
        codes = trained.encode(x)
        yield "latent", _scatter(_plane(codes)[0], y, dataset.classes)
    elif "prior" in outputs:
        codes = trained.output("prior", jax.random.split(jax.random.key(1), 2 * COLUMNS))
    if codes is None or x.ndim != 4 or x.shape[3] not in (1, 3):
        return

    def sheet_of(examples: np.ndarray) -> Image.Image:
        return sheet(trained.data.to_pixels(examples))

    if len(filters := _filters(trained)):
        yield "filters", sheet(filters)
    if "sample" in outputs:
        yield "samples", sheet_of(trained.sample(8 * COLUMNS))
    if "decode" not in outputs:
        return
    ends = np.resize(codes, (2, 8, 1, codes.shape[1]))
    along = np.linspace(0, 1, COLUMNS)[:, None]
    paths = (1 - along) * ends[0] + along * ends[1]
    yield "interpolations", sheet_of(trained.decode(np.concatenate(paths)))
    if "encode" in outputs:
        shown = np.arange(4 * COLUMNS).reshape(4, 1, COLUMNS) % len(x)
        rebuilt = trained.decode(codes[shown.ravel()]).reshape(*shown.shape, *x.shape[1:])
        pairs = np.concatenate([x[shown], rebuilt], 1)
        yield "reconstructions", sheet_of(pairs.reshape(-1, *x.shape[1:]))
        quantiles = ndtri(np.linspace(0.01, 0.99, COLUMNS))
        grid = np.stack(np.meshgrid(quantiles, quantiles[::-1]), -1).reshape(-1, 2)
        yield "latent_plane", sheet_of(trained.decode(codes.mean(0) + grid @ _plane(codes)[1]))


def sheet(images: np.ndarray, columns: int = COLUMNS) -> Image.Image:
    """Tiles NHWC bytes, enlarged so that each is at least 48 pixels wide."""
    zoom = -(-48 // images.shape[2])
    tiles = images.repeat(zoom, 1).repeat(zoom, 2)
    margins = [(0, -len(tiles) % columns), (1, 1), (1, 1), (0, 0)]
    tiles = np.pad(tiles, margins, constant_values=255)
    tiled = np.vstack([np.hstack(row) for row in tiles.reshape(-1, columns, *tiles.shape[1:])])
    return Image.fromarray(tiled[..., 0] if tiled.shape[2] == 1 else tiled)


def _filters(trained: Trained) -> np.ndarray:
    """The first layer's weights as images, each with its own contrast around mid-grey."""
    groups, shape = trained.state.average, trained.data.shape
    first = groups.get("encoder") or groups.get("encoder0") or {}
    kernel = (first.get("Conv_0") or first.get("Dense_0") or {}).get("kernel", np.zeros((0, 0)))
    if kernel.shape[:-1] == (np.prod(shape),):
        kernel = kernel.reshape(*shape, -1)
    if kernel.ndim != 4 or kernel.shape[2] != shape[2]:
        return np.zeros(0)
    filters = np.moveaxis(kernel, 3, 0)[: 8 * COLUMNS]
    filters = filters - filters.mean((1, 2, 3), keepdims=True)
    peak = np.abs(filters).max((1, 2, 3), keepdims=True) + 1e-12
    return (127.5 * (1 + filters / peak)).astype(np.uint8)


def _plane(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The codes' first two principal components, and those axes scaled to one deviation."""
    centred = codes - codes.mean(0)
    _, spread, axes = np.linalg.svd(centred, full_matrices=False)
    axes, spread = (np.concatenate([part, 0 * part])[:2] for part in (axes, spread))
    return centred @ axes.T, axes * spread[:, None] / len(codes) ** 0.5


def _scatter(points: np.ndarray, y: np.ndarray, classes: tuple[str, ...]) -> Figure:
    figure = Figure((6, 5), layout="constrained")
    axes = figure.subplots()
    shown = np.unique(y[y != UNLABELED])[:10]
    axes.plot(*points[~np.isin(y, shown)].T, ".", markersize=3, color="0.7")
    dots = [axes.plot(*points[y == label].T, ".", markersize=4)[0] for label in shown]
    if dots:
        legend = figure.legend(
            dots,
            [classes[label][:30] for label in shown],
            loc="outside right center",
            markerscale=2,
            frameon=False,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)  # A class's name is text, dollar signs and all.
    axes.set(title="The codes' first two principal components")
    return figure
