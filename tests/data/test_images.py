import numpy as np
import pytest
from PIL import Image

from sslax.data import images, images_folder
from sslax.data.image_layouts import class_folders
from sslax.data.images import list_images, open_image, read_images
from sslax.data.images_folder import image_dataset
from sslax.errors import InputError


def save(path, colour, mode="L", size=(8, 8), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path, **options)
    return path


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "cat/a.PNG", 10)
    save(tmp_path / "dog/deep/b.bmp", (20, 20, 20), "RGB", (30, 12))
    save(tmp_path / "Unlabelled/c.png", 30 * 257, "I;16", (6, 9))
    save(tmp_path / "test/dog/d.png", (0, 0, 0, 0), "RGBA")
    for stray in ("cat/._a.PNG", "cat/Thumbs.db", "notes.txt"):
        (tmp_path / stray).write_text("not an image")
    save(tmp_path / ".thumbnails/e.png", 0)
    return tmp_path


def test_a_mixed_folder(folder):
    x, y, x_test, y_test, classes, *_ = image_dataset(class_folders(folder))
    assert (x.shape, x.dtype, classes) == ((3, 8, 8, 1), np.uint8, ("cat", "dog"))
    assert (x.mean((1, 2, 3)).tolist(), y.tolist()) == ([10, 20, 30], [0, 1, -1])
    assert (x_test.min(), y_test.tolist()) == (255, [1])


@pytest.mark.parametrize("channels", [1, 3])
def test_prediction_sees_what_training_saw(tmp_path, rng, channels):
    for name in "ab":
        (tmp_path / name).mkdir()
        pixels = rng.integers(256, size=(40, 56, channels), dtype=np.uint8)
        Image.fromarray(pixels.squeeze()).save(tmp_path / name / "x.jpg")
    dataset = image_dataset(class_folders(tmp_path), 5)
    assert dataset.x_test.shape == (0, 5, 5, channels)
    again = read_images(list_images(tmp_path), (5, 5, channels))
    np.testing.assert_array_equal(again, dataset.x_train)


def test_exif_rotation(tmp_path):
    exif, upright = Image.Exif(), np.arange(6, dtype=np.uint8).reshape(2, 3)
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(open_image(tmp_path / "a.png"), upright)


def test_the_cache_is_used_until_a_file_changes(folder, monkeypatch):
    first = image_dataset(class_folders(folder))
    with monkeypatch.context() as patch:
        patch.delattr(images_folder, "read_images")
        assert image_dataset(class_folders(folder)).fingerprint() == first.fingerprint()
    save(folder / "cat/a.PNG", (255, 0, 0), "RGB")
    assert image_dataset(class_folders(folder)).x_train[0, 0, 0].tolist() == [255, 0, 0]


def test_a_broken_image_is_named(folder):
    path = save(folder / "cat/cut.jpg", 5, size=(200, 200))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"cut\.jpg is not a readable image"):
        image_dataset(class_folders(folder))


@pytest.mark.parametrize(
    ("extra", "cause"),
    [("test/x.png", "outside any class folder"), ("test/bird/x.png", "'bird' has no training")],
)
def test_a_wrong_layout_is_explained(folder, extra, cause):
    save(folder / extra, 0)
    with pytest.raises(InputError, match=cause):
        image_dataset(class_folders(folder))


def test_limits(folder, monkeypatch):
    with pytest.raises(InputError, match="above the limit of 1 TiB"):
        image_dataset(class_folders(folder), 1_000_000)
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    with pytest.raises(InputError, match=r"b\.bmp has more than the limit of 100 pixels"):
        image_dataset(class_folders(folder))


def test_a_link_to_a_parent_is_followed_once(tmp_path):
    path = save(tmp_path / "a/x.png", 0)
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert list_images(tmp_path) == [path]
