"""Readers for the files in which the standard image sets are published.

Each takes the downloaded files, by name, and returns class names and (images, labels) by split.
"""

import gzip
import re
import tarfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from sslax.data.dataset import UNLABELED

Files = Mapping[str, Path]
Contents = tuple[Sequence[str], dict[str, tuple[np.ndarray, np.ndarray]]]

DIGITS = tuple("0123456789")


def read_idx(files: Files, classes: Sequence[str] = DIGITS) -> Contents:
    """MNIST and Fashion-MNIST."""

    def body(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress(files[name].read_bytes()), np.uint8, offset=header)

    return classes, {
        split: (
            body(f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1),
            body(f"{prefix}-labels-idx1-ubyte.gz", 8),
        )
        for split, prefix in [("train", "train"), ("test", "t10k")]
    }


def read_cifar10(files: Files) -> Contents:
    members = _untar(files)
    train = np.concatenate([members[f"data_batch_{part}.bin"] for part in range(1, 6)])
    splits = {"train": _cifar(train, 1), "test": _cifar(members["test_batch.bin"], 1)}
    return _names(members["batches.meta.txt"]), splits


def read_cifar100(files: Files) -> Contents:
    members = _untar(files)
    splits = {split: _cifar(members[f"{split}.bin"], 2) for split in ("train", "test")}
    return _names(members["fine_label_names.txt"]), splits


def read_svhn(files: Files) -> Contents:
    import scipy.io

    def load(path: Path) -> tuple[np.ndarray, np.ndarray]:
        contents = scipy.io.loadmat(path, appendmat=False)
        return np.moveaxis(contents["X"], 3, 0), contents["y"].ravel() % 10  # 10 is the digit 0.

    return DIGITS, {name.removesuffix("_32x32.mat"): load(path) for name, path in files.items()}


def read_stl10(files: Files) -> Contents:
    members = _untar(files)

    def images(split: str) -> np.ndarray:
        return members[f"{split}_X.bin"].reshape(-1, 3, 96, 96).transpose(0, 3, 2, 1)

    splits = {split: (images(split), members[f"{split}_y.bin"] - 1) for split in ("train", "test")}
    unlabeled = images("unlabeled")
    splits["unlabelled"] = unlabeled, np.full(len(unlabeled), UNLABELED)
    return _names(members["class_names.txt"]), splits


def read_horse2zebra(files: Files) -> Contents:
    """The horses, then the zebras, of each split."""
    (path,) = files.values()
    splits: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    with zipfile.ZipFile(path) as archive:
        for split in ("train", "test"):
            members = sorted(
                filter(re.compile(rf".*/{split}[AB]/[^.].*\.jpg").fullmatch, archive.namelist())
            )
            images = [np.asarray(Image.open(archive.open(name)).convert("RGB")) for name in members]
            splits[split] = (
                np.stack(images),
                np.array([f"/{split}B/" in name for name in members], int),
            )
    return ("horse", "zebra"), splits


def _cifar(data: np.ndarray, label_bytes: int) -> tuple[np.ndarray, np.ndarray]:
    records = data.reshape(-1, label_bytes + 3 * 32 * 32)
    images = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return images, records[:, label_bytes - 1]


def _untar(files: Files) -> dict[str, np.ndarray]:
    (path,) = files.values()
    with tarfile.open(path) as archive:
        return {
            PurePosixPath(member.name).name: np.frombuffer(stream.read(), np.uint8)
            for member in archive
            if (stream := archive.extractfile(member))
        }


def _names(text: np.ndarray) -> list[str]:
    return text.tobytes().decode().split()
