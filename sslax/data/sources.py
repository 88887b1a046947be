"""From the name or path in `data.source` to a dataset."""

from pathlib import Path

import numpy as np

from sslax.data.catalog import CATALOG
from sslax.data.dataset import Dataset, from_arrays
from sslax.data.npz import read_npz
from sslax.errors import InputError


def load(source: str) -> Dataset:
    """Loads "digits", a set in the catalog, an .npz file or a prepared TFDS dataset."""
    if source == "digits":
        return digits()
    path = Path(source).expanduser()
    if source not in CATALOG and (path.is_file() or path.suffix.lower() == ".npz"):
        return read_npz(path)

    from sslax.data import builders, prepared  # Importing TFDS takes seconds.

    if source in CATALOG:
        return prepared.read(builders.prepare(source, CATALOG[source]))
    if builder := prepared.find(str(path)):
        return prepared.read(builder)
    raise InputError(
        f"data.source {source!r} is not an .npz file, a prepared TFDS dataset "
        f"or one of digits, {', '.join(CATALOG)}"
    )


def digits() -> Dataset:
    """scikit-learn's 8 × 8 digits (Alpaydin and Kaynak, UCI), with a fixed quarter held out."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    x, y = bunch.images.astype(np.uint8), bunch.target
    # RandomState's stream is frozen across NumPy's releases.
    test, train = np.split(np.random.RandomState(0).permutation(len(x)), [450])
    return from_arrays(x[train], y[train], x[test], y[test])


def stand_in(source: str, rows: int = 10_000) -> Dataset:
    """Random data shaped like `source`. A set in the catalog is not downloaded."""
    if source in CATALOG:
        shape, num_classes = CATALOG[source][:2]
        dtype = np.dtype(np.uint8)
    else:
        real = load(source)
        shape, num_classes, dtype = real.x_train.shape[1:], len(real.classes), real.x_train.dtype
        rows = min(rows, len(real.x_train))
    x = np.random.default_rng(0).integers(0, 256, (rows, *shape), np.uint8).astype(dtype)
    return from_arrays(x, np.arange(rows) % max(num_classes, 2))
