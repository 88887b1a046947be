"""A captions file: a table with a column of image names and a column of text."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np

from sslax.data.images import list_images
from sslax.data.table import TABLE_SUFFIXES, Table, read_table
from sslax.data.table.cells import fold
from sslax.errors import InputError

NAME_COLUMNS = ("image", "file", "file_name", "filename", "path")
TEXT_COLUMNS = ("caption", "text")
MAX_CAPTIONS = 100


def find_captions(folder: Path) -> Path | None:
    """The folder's captions.csv, or its like."""
    tables = [path for path in sorted(folder.iterdir()) if path.suffix.lower() in TABLE_SUFFIXES]
    found = [path for path in tables if path.stem.lower() == "captions"]
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None


def read_captions(path: Path, folder: Path) -> tuple[list[Path], np.ndarray]:
    """The images that the file names, in order of their paths, and a row of captions for each.

    An image is named by its path from the folder, or by its file name if no other has that.
    """
    table = read_table(path, "caption")
    names, texts = (_column(table, titles) for titles in (NAME_COLUMNS, TEXT_COLUMNS))
    exact, loose = {}, defaultdict(set)
    for image in list_images(folder):
        exact[place := image.relative_to(folder).as_posix()] = {image}
        for name in (place, image.name):
            loose[fold(name)].add(image)
    captions = defaultdict(list)
    for name, text in zip(names, texts, strict=True):
        place = PurePosixPath(name.replace("\\", "/")).as_posix()
        matches = exact.get(place) or loose[fold(place)]
        if len(matches) != 1:
            found = f"{len(matches)} images have that name" if matches else "there is no such image"
            raise InputError(f"{path} names {name!r}, but {found} in {folder}")
        if not any(map(str.isalnum, text)):
            raise InputError(
                f"{path} has a row for {name!r} with no words; fill it in or remove it"
            )
        captions[min(matches)].append(text[:1000])
    files = sorted(captions)
    if (most := max(map(len, captions.values()))) > MAX_CAPTIONS:
        raise InputError(f"{path} gives an image {most:,} captions; the limit is {MAX_CAPTIONS}")
    rows = [captions[file] + [""] * (most - len(captions[file])) for file in files]
    return files, np.array(rows, object)


def _column(table: Table, titles: tuple[str, ...]) -> list[str]:
    header = [fold(name) for name in table.cells.column_names]
    if not (present := [title for title in titles if title in header]):
        raise InputError(
            f"{table.path} needs a header with the columns image and caption; "
            f"it has {', '.join(map(repr, table.cells.column_names[:8]))}"
        )
    return table.text(*table.find(present[0])).to_pylist()
