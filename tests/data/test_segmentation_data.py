import numpy as np
import pytest
from PIL import Image

from sslax.data.annotations import annotate
from sslax.data.captions import spell, words_of
from sslax.data.dataset import from_arrays
from sslax.data.own_size import Rendered, enlarge, output_names
from sslax.data.pasted import COLOURS
from sslax.data.resizing import resize
from sslax.data.sources import load
from sslax.data.split import DataConfig
from sslax.errors import InputError


def paint(root, **shades):
    for name, shade in shades.items():
        (path := root / f"{name.replace('__', '/')}.png").parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (6, 4), (shade, 0, 0)).save(path)


def captions_of(dataset):
    rows = dataset.annotations["captions_train"]
    return [[spell(tokens, dataset.vocabulary) for tokens in row] for row in rows]


def test_the_composites_masks_captions_and_labels_agree_with_its_pixels():
    data = load(DataConfig("pasted_digits", label_column="texture"))
    assert data.classes == ("plain", "striped")
    named = []
    rows = data.x_train[:200], data.annotations["mask_train"], data.y_train, captions_of(data)
    for image, mask, y, (caption, _) in zip(*rows, strict=False):
        assert len(np.unique(image[mask], axis=0)) == 1 + y
        nearest = min(
            COLOURS, key=lambda name: np.square(image[mask].mean(0) - COLOURS[name]).sum()
        )
        named.append(caption == f"a {data.classes[y]} {nearest} digit")
    assert np.mean(named) > 0.95


def test_two_domains_come_from_folders_or_arrays(tmp_path):
    paint(tmp_path, trainA__1=10, trainA__2=20, Train_B__1=30, testB__1=40)
    usual = load(DataConfig(str(tmp_path)))
    x = usual.x_train
    assert (x[:, 0, 0, 0].tolist(), usual.y_train.tolist()) == ([10, 20, 30], [0, 0, 1])
    assert (usual.y_test.tolist(), usual.classes) == ([1], ("a", "b"))

    apart = load(DataConfig(str(tmp_path / "trainA"), str(tmp_path / "Train_B")))
    np.testing.assert_equal(apart[:2], usual[:2])
    assert apart.classes == ("trainA", "Train_B")
    np.savez(tmp_path / "d.npz", a_train=x[:2], b_train=x[2:], b_test=usual.x_test)
    np.testing.assert_equal(load(DataConfig(str(tmp_path / "d.npz")))[:5], usual[:5])
    with pytest.raises(InputError, match="overlap"):
        load(DataConfig(str(tmp_path), str(tmp_path / "trainA")))
    with pytest.raises(InputError, match="goes with a folder"):
        load(DataConfig("digits", str(tmp_path)))


@pytest.mark.parametrize(
    "text",
    [
        'image,caption\nb.png,Dark\nsub/a.png,"Red, very"\nb.png,black\n',
        "Birds\n\nText;File_Name\r\nDARK;B.PNG\r\n;\r\nred very.;sub\\a.png\r\nblack;./b.png\r\n",
        "\ufeffimage\tcaption\nb.png\tdark\na.png\tred very\nb.png\tblack",
    ],
)
def test_a_captions_file_as_people_save_it(tmp_path, text):
    paint(tmp_path, sub__a=10, b=20, uncaptioned=30)
    (tmp_path / "Captions.csv").write_bytes(text.encode())
    data = load(DataConfig(str(tmp_path)))
    assert data.x_train[:, 0, 0, 0].tolist() == [20, 10]
    assert captions_of(data) == [["dark", "black"], ["red very", "red very"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,caption\nc.png,red\n", "no such image"),
        ("image,caption\na.png,red\n", "2 images have that name"),
        ("image,caption\nx/a.png,...\n", "no words"),
        ("x/a.png,red\ny/a.png,dark\n", "needs a header"),
    ],
)
def test_a_faulty_captions_file_is_explained(tmp_path, text, message):
    paint(tmp_path, x__a=1, y__a=2)
    (tmp_path / "notes.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        load(DataConfig(str(tmp_path), captions=str(tmp_path / "notes.txt")))


def test_words_keep_their_accents_and_vowel_signs():
    assert words_of("Cafe\u0301_GRÜN, लाल पक्षी") == ["café", "grün", "लाल", "पक्षी"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"mask_train": np.ones((2, 3, 3))}, "has shape"),
        ({"mask_train": np.arange(32).reshape(2, 4, 4)}, "one value for the object"),
        ({"captions_train": ["a", ""]}, "row 1 has no caption"),
        ({"captions_train": [1, 2]}, "must hold text"),
    ],
)
def test_faulty_annotations_are_explained(arrays, message):
    with pytest.raises(InputError, match=message):
        annotate(from_arrays(np.zeros((2, 4, 4))), arrays)


def test_masks_shrink_with_their_images(tmp_path):
    mask = np.zeros((1, 8, 8), np.uint8)
    mask[:, :4] = 255
    np.savez(tmp_path / "d.npz", x=mask, mask=mask)
    data = load(DataConfig(str(tmp_path / "d.npz"), image_side=4))
    assert data.annotations["mask_train"][0, :, 0].tolist() == [True, True, False, False]
    np.testing.assert_array_equal(data.x_train[..., 0] > 127, data.annotations["mask_train"])


def test_a_file_keeps_its_own_detail_outside_the_mask(rng):
    original = rng.integers(0, 256, (20, 40, 3), np.uint8)
    small, mask = resize(original, 4, 4), np.float32([[1, 1, 0, 0]] * 4)
    result = enlarge(original, small, Rendered(mask, np.where(mask[..., None], 7, small)))
    np.testing.assert_allclose(result[:, :15], 7, atol=1e-3)
    np.testing.assert_allclose(result[:, 25:], original[:, 25:], atol=1e-3)


def test_no_output_takes_anothers_name(tmp_path):
    def names(*files):
        return [str(name) for name in output_names([tmp_path / f for f in files], tmp_path)]

    assert names("a.jpg", "b/a.png") == ["a.png", "b/a.png"]
    assert names("a.jpg", "A.png") == ["a.jpg.png", "A.png.png"]
