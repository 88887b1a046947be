"""Sheets of input, mask and output, for the runs that segment, translate or edit."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from sslax.data.captions import spell
from sslax.data.dataset import Dataset
from sslax.losses.masks import THRESHOLD
from sslax.training.pictures import COLUMNS, sheet
from sslax.training.trained import Trained

EDITS = 4


def mask_sheets(trained: Trained, dataset: Dataset) -> Iterator[tuple[str, Image.Image]]:
    """Yields the sheets that the run's outputs allow, by name. Held-out rows are preferred."""
    outputs, pixels = trained.outputs, trained.data.to_pixels
    if not outputs.keys() & {"mask", "translate"} or trained.data.shape[2] not in (1, 3):
        return
    x, y = (dataset.x_test, dataset.y_test) if len(dataset.x_test) else dataset[:2]
    rng = np.random.default_rng(0)
    order = rng.permutation(len(x))

    def band(x: np.ndarray, label: str | None) -> list[np.ndarray]:
        rows = [pixels(x)]
        if "mask" in outputs:
            mask = trained.mask(x, label)[..., None]
            rows.append(np.broadcast_to(np.rint(255 * mask).astype(np.uint8), x.shape))
        if "translate" in outputs:
            return [*rows, pixels(trained.translate(x, label))]
        return [*rows, np.where(mask >= THRESHOLD, rows[0], np.uint8(255))]

    groups: dict[str | None, np.ndarray] = {None: order}
    if "translate" in outputs:
        groups = {name: order[y[order] == place] for place, name in enumerate(dataset.classes)}
        groups = {name: rows for name, rows in groups.items() if len(rows)} or {None: order}
    bands = [
        row
        for label, rows in groups.items()
        for part in np.resize(rows, (2 // len(groups), COLUMNS))
        for row in band(x[part], label)
    ]
    yield "masks" if "mask" in outputs else "translations", sheet(np.concatenate(bands))
    if "edit" in outputs:
        shown, tokens = x[np.resize(order, COLUMNS)], dataset.annotations["captions_train"]
        captions = [spell(row[0], dataset.vocabulary) for row in rng.choice(tokens, EDITS)]
        edits = {caption: trained.edit(shown, caption) for caption in captions}
        yield "edits", titled({title: pixels(x) for title, x in ({"": shown} | edits).items()})


def titled(rows: dict[str, np.ndarray]) -> Image.Image:
    """Rows of images, each under its title."""
    strips = []
    for title, images in rows.items():
        tiles = sheet(images, len(images)).convert("RGB")
        strip = Image.new("RGB", (tiles.width, tiles.height + 18 * bool(title)), "white")
        strip.paste(tiles, (0, strip.height - tiles.height))
        ImageDraw.Draw(strip).text((2, 2), title, "black", font_size=13)
        strips.append(np.asarray(strip))
    return Image.fromarray(np.vstack(strips))
