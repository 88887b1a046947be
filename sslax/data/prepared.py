"""Reading any prepared TFDS dataset into memory, without TensorFlow."""

import hashlib
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from sslax.data.dataset import UNLABELED, Dataset, from_arrays
from sslax.data.npz import read_npz, write_npz
from sslax.errors import InputError
from sslax.files import cache_dir, replacing

TRAIN_SPLITS = ("train", "extra", "unlabelled", "unlabeled")
TEST_SPLITS = ("test", "validation")


def find(name: str) -> tfds.core.DatasetBuilder | None:
    """The prepared dataset in the folder `name`, or of that name in the TFDS folder."""
    if Path(name, "dataset_info.json").is_file():
        return tfds.builder_from_directory(name)
    try:
        return tfds.core.read_only_builder.builder_from_files(name)
    except (ValueError, tfds.core.registered.DatasetNotFoundError):
        return None


def read(builder: tfds.core.DatasetBuilder) -> Dataset:
    """Decodes a prepared dataset, once: later calls read a cache."""
    info = Path(builder.data_dir, "dataset_info.json").resolve()
    identity = hashlib.sha256(f"{info} {info.stat().st_mtime_ns}".encode()).hexdigest()[:16]
    cached = cache_dir() / "datasets" / f"{builder.name}-{identity}.npz"
    if cached.exists():
        try:
            return read_npz(cached)
        except InputError:
            cached.unlink()
    dataset = _decode(builder)
    cached.parent.mkdir(parents=True, exist_ok=True)
    with replacing(cached) as partial:
        write_npz(partial, dataset)
    return dataset


def _decode(builder: tfds.core.DatasetBuilder) -> Dataset:
    info = builder.info
    x_key, y_key = info.supervised_keys or ("image", "label")
    if not {x_key, y_key} <= set(info.features) or "train" not in info.splits:
        raise InputError(
            f"{builder.name} has the features {list(info.features)} and the splits "
            f"{list(info.splits)}; it needs {x_key!r}, {y_key!r} and a 'train' split"
        )

    def load(splits: list[str]) -> tuple[np.ndarray, np.ndarray]:
        rows = []
        for split in splits:
            rows += sorted(_examples(builder, split), key=lambda row: row.get("index", 0))
        if len(shapes := {np.shape(row[x_key]) for row in rows}) > 1:
            raise InputError(f"{builder.name} holds examples of {len(shapes)} different shapes")
        return np.array([row[x_key] for row in rows]), np.array([row[y_key] for row in rows])

    x_train, y_train = load([split for split in TRAIN_SPLITS if split in info.splits])
    # Some sets publish their test split without labels.
    candidates = (load([split]) for split in TEST_SPLITS if split in info.splits)
    x_test, y_test = next(((x, y) for x, y in candidates if (y != UNLABELED).all()), (None, None))
    return from_arrays(
        x_train, y_train, x_test, y_test, getattr(info.features[y_key], "names", None)
    )


def _examples(builder: tfds.core.DatasetBuilder, split: str) -> Iterator[dict[str, Any]]:
    info = builder.info
    if info.file_format not in (None, tfds.core.FileFormat.TFRECORD):
        source = builder.as_data_source(split)
        for start in range(0, len(source), 4096):
            yield from source.__getitems__(range(start, min(start + 4096, len(source))))
        return
    # TFDS reads its default format only through TensorFlow. A record is its length, a
    # checksum, the data and another checksum.
    for path in info.splits[split].filepaths:
        with path.open("rb") as shard:
            while header := shard.read(12):
                length, _ = struct.unpack("<QI", header)
                yield info.features.deserialize_example_np(shard.read(length + 4)[:-4])
