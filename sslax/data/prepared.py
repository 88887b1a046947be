"""Decodes any prepared TFDS dataset into .npy files, without TensorFlow."""

import itertools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from sslax.data.builders import PREFIX
from sslax.data.cache import writing_rows
from sslax.data.dataset import UNLABELED
from sslax.errors import InputError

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


def decode(builder: tfds.core.DatasetBuilder, folder: Path) -> None:
    """Writes `x_train`, `y_train`, `x_test`, `y_test` and `classes`, which is empty if unnamed."""
    info = builder.info
    x_key, y_key = info.supervised_keys or ("image", "label")
    if not {x_key, y_key} <= set(info.features) or "train" not in info.splits:
        raise InputError(
            f"{builder.name} has the features {list(info.features)} and the splits "
            f"{list(info.splits)}; it needs {x_key!r}, {y_key!r} and a 'train' split"
        )
    first = next(_examples(builder, "train"))
    x_first, y_first = np.asarray(first[x_key]), np.asarray(first[y_key])
    if x_first.dtype.kind not in "buif" or y_first.dtype.kind not in "buif":
        raise InputError(f"{builder.name} must hold numbers in {x_key!r} and {y_key!r}")

    def save(part: str, splits: list[str]) -> np.ndarray:
        starts = [0, *itertools.accumulate(info.splits[split].num_examples for split in splits)]
        y = np.empty((starts[-1], *y_first.shape), y_first.dtype)
        shape = (len(y), *x_first.shape)
        with writing_rows(folder / f"x_{part}.npy", shape, x_first.dtype) as write:
            for split, (start, end) in zip(splits, itertools.pairwise(starts), strict=True):
                for row, example in zip(range(start, end), _examples(builder, split), strict=True):
                    if (x := np.asarray(example[x_key])).shape != x_first.shape:
                        raise InputError(
                            f"{builder.name} holds examples of different shapes, "
                            f"such as {x_first.shape} and {x.shape}; use a folder of images"
                        )
                    row = start + int(example["index"]) if builder.name.startswith(PREFIX) else row
                    write(row, x)
                    y[row] = example[y_key]
        np.save(folder / f"y_{part}.npy", y)
        return y

    save("train", [split for split in TRAIN_SPLITS if split in info.splits])
    # Some sets publish their test split without labels.
    for splits in [*([split] for split in TEST_SPLITS if split in info.splits), []]:
        if (save("test", splits) != UNLABELED).all():
            break
    np.save(folder / "classes.npy", np.array(getattr(info.features[y_key], "names", ()), str))


def _examples(builder: tfds.core.DatasetBuilder, split: str) -> Iterator[dict[str, Any]]:
    info = builder.info
    if info.file_format not in (None, tfds.core.FileFormat.TFRECORD):
        source = builder.as_data_source(split)
        for start in range(0, len(source), 1024):
            yield from source.__getitems__(range(start, min(start + 1024, len(source))))
        return
    # TFDS reads its default format only through TensorFlow. A record is its length, a
    # checksum, the data and another checksum.
    for path in info.splits[split].filepaths:
        with path.open("rb") as shard:
            while header := shard.read(12):
                length, _ = struct.unpack("<QI", header)
                yield info.features.deserialize_example_np(shard.read(length + 4)[:-4])
