"""TFDS builders for the catalog. The stock ones need TensorFlow to prepare their data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import checksums, download_manager

from sslax.data.catalog import Published
from sslax.errors import InputError

PREFIX = "sslax_"


def prepare(name: str, published: Published) -> tfds.core.DatasetBuilder:
    """Downloads and prepares a dataset in the TFDS folder, unless it is there already."""

    class Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
        VERSION = tfds.core.Version("1.0.0")
        url_infos = {  # noqa: RUF012
            published.site + file: checksums.UrlInfo(tfds.core.utils.Size(size), sha256, file)
            for file, (size, sha256) in published.files.items()
        }

        def _info(self) -> tfds.core.DatasetInfo:
            features = {
                "image": tfds.features.Tensor(
                    shape=published.shape, dtype=np.uint8, encoding="bytes"
                ),
                "label": tfds.features.ClassLabel(num_classes=published.num_classes),
                "index": np.int64,  # Preparation shuffles the rows.
            }
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, manager: tfds.download.DownloadManager) -> dict[str, Iterator]:
            files = {
                file: _fetch(manager, published.site, file, by_hand) for file in published.files
            }
            classes, splits = published.read(files)
            self.info.features["label"].names = classes
            return {split: self._generate_examples(*rows) for split, rows in splits.items()}

        def _generate_examples(
            self, images: np.ndarray, labels: np.ndarray
        ) -> Iterator[tuple[int, dict[str, Any]]]:
            for index, (image, label) in enumerate(zip(images, labels, strict=True)):
                yield index, {"image": image, "label": int(label), "index": index}

    Builder.name = PREFIX + name
    builder = Builder(file_format="array_record")
    by_hand = Path(builder.data_dir_root, "downloads", "manual", name)
    config = tfds.download.DownloadConfig(manual_dir=by_hand, try_download_gcs=False)
    builder.download_and_prepare(download_config=config)
    return builder


def _fetch(manager: tfds.download.DownloadManager, site: str, file: str, by_hand: Path) -> Path:
    by_hand.mkdir(parents=True, exist_ok=True)
    remedy = f"Download {site}{file} yourself, save it as {by_hand / file} and run this again."
    try:
        return Path(manager.download(site + file))
    except download_manager.NonMatchingChecksumError as error:
        raise InputError(f"{file} is damaged: its checksum is wrong. {remedy}") from error
    except (OSError, tfds.download.DownloadError) as error:
        raise InputError(f"could not download {file} ({type(error).__name__}). {remedy}") from error
