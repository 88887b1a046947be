"""From the name or path in `data.source` to a dataset."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sslax.data.annotations import annotate
from sslax.data.cache import cached
from sslax.data.catalog import CATALOG
from sslax.data.dataset import Dataset, against_the_rest, from_arrays
from sslax.data.npz import ARRAYS, read_npz
from sslax.data.pasted import pasted_digits
from sslax.data.resizing import at_side
from sslax.data.split import DataConfig
from sslax.errors import InputError
from sslax.files import stamp


def load(config: DataConfig) -> Dataset:
    """Loads the source, with two classes if `config.positive` names any."""
    dataset = _read(config)
    if config.image_side != "auto":
        dataset = at_side(dataset, config.image_side, config.source)
    return against_the_rest(dataset, config.positive) if config.positive else dataset


def own_path(source: str) -> Path | None:
    """The user's file or folder that `source` names, if it names one."""
    path = Path(source).expanduser()
    named = (
        source in ("digits", "pasted_digits", "", *CATALOG)
        or (path / "dataset_info.json").is_file()
    )
    return path if not named and (path.exists() or path.suffix.lower() == ".npz") else None


def _read(config: DataConfig) -> Dataset:
    source = config.source
    if (config.source_b or config.captions) and not Path(source).expanduser().is_dir():
        key = "source_b" if config.source_b else "captions"
        raise InputError(f"data.{key} goes with a folder of images in data.source, not {source!r}")
    if source == "digits":
        return digits()
    if source == "pasted_digits":
        return pasted_digits(digits, config.label_column or "digit")
    if path := own_path(source):
        return _read_own(path, config)

    if source in CATALOG:
        return _from_tfds(source, CATALOG[source].files, functools.partial(_prepare, source))

    from sslax.data import prepared  # Importing TFDS takes seconds.

    if builder := prepared.find(str(Path(source).expanduser())):
        info = Path(builder.data_dir, "dataset_info.json").resolve()
        return _from_tfds(info, stamp(info), functools.partial(prepared.decode, builder))
    raise InputError(
        f"data.source {source!r} is not a file, a folder, a prepared TFDS dataset "
        f"or one of digits, pasted_digits, {', '.join(CATALOG)}"
    )


def _prepare(name: str, folder: Path) -> None:
    from sslax.data import builders, prepared

    prepared.decode(builders.prepare(name, CATALOG[name]), folder)


def _from_tfds(source: object, version: object, decode: Callable[[Path], None]) -> Dataset:
    *examples, classes = cached(source, version, ARRAYS, decode).values()
    return from_arrays(*examples, classes=classes if len(classes) else None)  # type: ignore[misc]


def _read_own(path: Path, config: DataConfig) -> Dataset:
    if path.suffix.lower() == ".npz":
        return read_npz(path)
    if path.is_dir():
        return _read_images(path, config)._replace(encoding={"kind": "images"})

    from sslax.data.table import encode_table, fit_encoding, read_table, table_dataset

    if config.label_column:
        dataset, encoding = table_dataset(path, config.label_column)
    else:
        encoding = fit_encoding(table := read_table(path))
        dataset = from_arrays(encode_table(table, encoding))
    return dataset._replace(encoding={"kind": "table", "table": encoding})


def _read_images(folder: Path, config: DataConfig) -> Dataset:
    from sslax.data import image_layouts as layouts
    from sslax.data.captions_file import find_captions, read_captions
    from sslax.data.images_folder import image_dataset

    side = None if config.image_side == "auto" else config.image_side
    if config.source_b:
        return image_dataset(layouts.two_folders(folder, Path(config.source_b).expanduser()), side)
    if path := Path(config.captions).expanduser() if config.captions else find_captions(folder):
        files, captions = read_captions(path, folder)
        dataset = image_dataset(layouts.unlabeled(folder, files), side)
        return annotate(dataset, {"captions_train": captions})
    return image_dataset(layouts.domains(folder) or layouts.class_folders(folder), side)


def digits() -> Dataset:
    """scikit-learn's 8 × 8 digits (Alpaydin and Kaynak, UCI), with a fixed quarter held out."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    x, y = bunch.images.astype(np.uint8), bunch.target
    # RandomState's stream is frozen across NumPy's releases.
    test, train = np.split(np.random.RandomState(0).permutation(len(x)), [450])
    return from_arrays(x[train], y[train], x[test], y[test])


def stand_in(config: DataConfig, rows: int = 10_000) -> Dataset:
    """Random data shaped like the source. A set in the catalog is not downloaded."""
    shape: tuple[int, ...]
    vocabulary: tuple[str, ...] = ()
    if config.source in CATALOG:
        shape, num_classes = CATALOG[config.source][:2]
        shape = shape if config.image_side == "auto" else (*[config.image_side] * 2, shape[2])
        dtype = np.dtype(np.uint8)
    else:
        real = load(config)
        shape, num_classes, dtype = real.x_train.shape[1:], len(real.classes), real.x_train.dtype
        rows, vocabulary = min(rows, len(real.x_train)), real.vocabulary
    x = np.random.default_rng(0).integers(0, 256, (rows, *shape), np.uint8).astype(dtype)
    dataset = from_arrays(x, np.arange(rows) % (2 if config.positive else max(num_classes, 2)))
    return annotate(dataset, {"captions_train": np.resize(vocabulary, rows)} if vocabulary else {})
