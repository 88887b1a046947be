"""Download, preparation and reading, on small files in the real formats, served locally."""

import functools
import gzip
import hashlib
import http.server
import io
import shutil
import struct
import sys
import tarfile
import threading
import zipfile

import numpy as np
import pytest
import scipy.io
import tensorflow_datasets as tfds
from PIL import Image

from sslax.data import catalog, prepared, sources
from sslax.data.split import DataConfig
from sslax.errors import InputError
from sslax.files import cache_dir


def idx(x, y):
    files = {}
    for prefix, rows in [("train", slice(10)), ("t10k", slice(10, None))]:
        header = struct.pack(">IIII", 2051, len(x[rows]), 28, 28)
        files[f"{prefix}-images-idx3-ubyte.gz"] = gzip.compress(header + x[rows].tobytes())
        header = struct.pack(">II", 2049, len(y[rows]))
        files[f"{prefix}-labels-idx1-ubyte.gz"] = gzip.compress(header + y[rows].tobytes())
    return files


def tar(folder, members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(f"{folder}/{name}")
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def names(count):
    return "".join(f"class{i}\n" for i in range(count)).encode() + b"\n"


def records(x, y, coarse=b""):
    planes = (b"".join(image[..., c].tobytes() for c in range(3)) for image in x)
    return [coarse + bytes([label]) + pixels for label, pixels in zip(y, planes, strict=True)]


def cifar10(x, y):
    rows = records(x, y)
    members = {f"data_batch_{i + 1}.bin": rows[2 * i] + rows[2 * i + 1] for i in range(5)}
    members |= {"test_batch.bin": b"".join(rows[10:]), "batches.meta.txt": names(10)}
    return {"cifar-10-binary.tar.gz": tar("cifar-10-batches-bin", members)}


def cifar100(x, y):
    rows = records(x, y, coarse=b"\x13")
    members = {"train.bin": b"".join(rows[:10]), "test.bin": b"".join(rows[10:])}
    members |= {"coarse_label_names.txt": names(20), "fine_label_names.txt": names(100)}
    return {"cifar-100-binary.tar.gz": tar("cifar-100-binary", members)}


def svhn(x, y, **splits):
    files = {}
    for split, rows in ({"train": slice(10), "test": slice(10, None)} | splits).items():
        labels = np.where(y[rows] == 0, 10, y[rows])[:, None]
        scipy.io.savemat(buffer := io.BytesIO(), {"X": np.stack(x[rows], 3), "y": labels})
        files[f"{split}_32x32.mat"] = buffer.getvalue()
    return files


def stl10(x, y):
    def pixels(images):
        return b"".join(image[..., c].tobytes("F") for image in images for c in range(3))

    members = {"train_X.bin": pixels(x[:6]), "train_y.bin": (y[:6] + 1).tobytes()}
    members |= {"test_X.bin": pixels(x[10:]), "test_y.bin": (y[10:] + 1).tobytes()}
    members |= {"unlabeled_X.bin": pixels(x[6:10]), "class_names.txt": names(10)}
    return {"stl10_binary.tar.gz": tar("stl10_binary", members)}


def horse2zebra(x, y):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for row in reversed(range(len(x))):
            folder = ("train" if row < 10 else "test") + "AB"[y[row]]
            Image.fromarray(x[row]).save(file := io.BytesIO(), "png")  # Lossless, unlike its name.
            archive.writestr(f"horse2zebra/{folder}/n{row:02}.jpg", file.getvalue())
    return {"horse2zebra.zip": buffer.getvalue()}


WRITERS = {
    "horse2zebra": horse2zebra,
    "mnist": idx,
    "fashion_mnist": idx,
    "cifar10": cifar10,
    "cifar100": cifar100,
    "svhn": svhn,
    "svhn_extra": functools.partial(svhn, train=slice(6), extra=slice(6, 10)),
    "stl10": stl10,
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder served on 127.0.0.1, and its address."""
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setenv("SSLAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (folder := tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def publish(site, rng, monkeypatch):
    def publish(name):
        real, (folder, address) = catalog.CATALOG[name], site
        x = rng.integers(0, 256, (13, *real.shape), np.uint8)
        y = (np.arange(13) * 7 % real.num_classes).astype(np.uint8)
        files = WRITERS[name](x, y)
        assert files.keys() == real.files.keys()
        for file, data in files.items():
            (folder / file).write_bytes(data)
        sums = {file: (len(data), hashlib.sha256(data).hexdigest()) for file, data in files.items()}
        monkeypatch.setitem(catalog.CATALOG, name, real._replace(site=address, files=sums))
        return x, y.astype(int)

    return publish


@pytest.mark.parametrize("name", catalog.CATALOG)
def test_every_published_set(publish, name):
    x, y = publish(name)
    if name == "stl10":
        y[6:10] = -1
    if name == "horse2zebra":
        order = np.lexsort([y, np.arange(13) >= 10])
        x, y = x[order], y[order]
    data = sources.load(DataConfig(name))
    np.testing.assert_array_equal(np.concatenate([data.x_train, data.x_test]), x, strict=True)
    assert (data.y_train.tolist(), data.y_test.tolist()) == (y[:10].tolist(), y[10:].tolist())
    assert len(data.classes) == catalog.CATALOG[name].num_classes
    assert data.classes[1] in ("1", "Trouser", "class1", "zebra")
    assert "tensorflow" not in sys.modules


def test_a_second_load_needs_no_server_and_no_decoding(publish, site, monkeypatch):
    publish("cifar10")
    first = sources.load(DataConfig("cifar10"))
    shutil.rmtree(site[0])
    for cached in cache_dir().rglob("x_train.npy"):
        cached.write_bytes(cached.read_bytes()[:1000])
    assert sources.load(DataConfig("cifar10")).fingerprint() == first.fingerprint()
    monkeypatch.delattr(prepared, "decode")
    assert sources.load(DataConfig("cifar10")).fingerprint() == first.fingerprint()


@pytest.mark.parametrize("fault", ["could not download", "is damaged"])
def test_a_failed_download_says_how_to_supply_the_file(publish, site, fault):
    x, _ = publish("mnist")
    served = site[0] / "t10k-images-idx3-ubyte.gz"
    data = served.read_bytes()
    served.unlink() if fault == "could not download" else served.write_bytes(data[:-9])
    with pytest.raises(InputError, match=fault) as caught:
        sources.load(DataConfig("mnist"))
    assert site[1] + served.name in str(caught.value)

    by_hand = type(served)(str(caught.value).split("save it as ")[1].split(" and run")[0])
    by_hand.write_bytes(data)
    np.testing.assert_array_equal(sources.load(DataConfig("mnist")).x_test, x[10:])


@pytest.mark.parametrize("file_format", ["array_record", "tfrecord"])
def test_a_dataset_prepared_by_someone_else(site, tmp_path, rng, file_format):
    x = rng.integers(0, 256, (3, 4, 5, 3), np.uint8)
    features = tfds.features.FeaturesDict(
        {"photo": tfds.features.Image(), "kind": tfds.features.ClassLabel(names=["a", "b", "c"])}
    )
    examples = []
    for label, image in enumerate(x):
        Image.fromarray(image).save(buffer := io.BytesIO(), "png")
        examples.append(features.serialize_example({"photo": buffer.getvalue(), "kind": label}))
    (folder := tmp_path / "tfds/pets/1.0.0").mkdir(parents=True)
    shard = folder / f"pets-train.{file_format}-00000-of-00001"
    if file_format == "tfrecord":
        from tensorboardX.record_writer import RecordWriter as Writer
    else:
        from array_record.python.array_record_module import ArrayRecordWriter

        Writer = functools.partial(ArrayRecordWriter, options="group_size:1")
    writer = Writer(str(shard))
    for example in examples:
        writer.write(example)
    writer.close()
    tfds.folder_dataset.write_metadata(
        data_dir=folder,
        features=features,
        split_infos=[tfds.core.SplitInfo("train", [3], 0)],
        supervised_keys=("photo", "kind"),
        check_data=False,
    )
    for source in ("pets", str(folder)):
        data = sources.load(DataConfig(source))
        np.testing.assert_array_equal(data.x_train, x)
        assert (data.y_train.tolist(), data.classes) == ([0, 1, 2], ("a", "b", "c"))


@pytest.mark.parametrize("source", ["minst", "./no/such folder", ""])
def test_an_unknown_source_lists_the_known_ones(site, source):
    with pytest.raises(InputError, match="fashion_mnist"):
        sources.load(DataConfig(source))
