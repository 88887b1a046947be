"""The standard image sets: where each is published, and in what form."""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

from sslax.data import formats


class Published(NamedTuple):
    """A dataset that can be downloaded.

    Attributes:
        shape: Of one image.
        num_classes: The number of classes.
        read: Parses the downloaded files.
        site: The address that each file's name is appended to.
        files: The size in bytes and the SHA-256 of each file, by name.
    """

    shape: tuple[int, int, int]
    num_classes: int
    read: Callable[[formats.Files], formats.Contents]
    site: str
    files: Mapping[str, tuple[int, str]]


_CLOTHES = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
    "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip

_MNIST = Published(
    (28, 28, 1),
    10,
    formats.read_idx,
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
    {
        "t10k-images-idx3-ubyte.gz": (
            1_648_877,
            "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        ),
        "t10k-labels-idx1-ubyte.gz": (
            4_542,
            "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        ),
        "train-images-idx3-ubyte.gz": (
            9_912_422,
            "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        ),
        "train-labels-idx1-ubyte.gz": (
            28_881,
            "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        ),
    },
)
_FASHION_MNIST = Published(
    (28, 28, 1),
    10,
    functools.partial(formats.read_idx, classes=_CLOTHES),
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    {
        "t10k-images-idx3-ubyte.gz": (
            4_422_102,
            "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        ),
        "t10k-labels-idx1-ubyte.gz": (
            5_148,
            "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        ),
        "train-images-idx3-ubyte.gz": (
            26_421_880,
            "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        ),
        "train-labels-idx1-ubyte.gz": (
            29_515,
            "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        ),
    },
)
_CIFAR10 = Published(
    (32, 32, 3),
    10,
    formats.read_cifar10,
    "https://www.cs.toronto.edu/~kriz/",
    {
        "cifar-10-binary.tar.gz": (
            170_052_171,
            "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
        ),
    },
)
_CIFAR100 = Published(
    (32, 32, 3),
    100,
    formats.read_cifar100,
    "https://www.cs.toronto.edu/~kriz/",
    {
        "cifar-100-binary.tar.gz": (
            168_513_733,
            "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
        ),
    },
)
_SVHN = Published(
    (32, 32, 3),
    10,
    formats.read_svhn,
    "http://ufldl.stanford.edu/housenumbers/",
    {
        "test_32x32.mat": (
            64_275_384,
            "cdce80dfb2a2c4c6160906d0bd7c68ec5a99d7ca4831afa54f09182025b6a75b",
        ),
        "train_32x32.mat": (
            182_040_794,
            "435e94d69a87fde4fd4d7f3dd208dfc32cb6ae8af2240d066de1df7508d083b8",
        ),
    },
)
_SVHN_EXTRA = {
    "extra_32x32.mat": (
        1_329_278_602,
        "a133a4beb38a00fcdda90c9489e0c04f900b660ce8a316a5e854838379a71eb3",
    ),
}
_STL10 = Published(
    (96, 96, 3),
    10,
    formats.read_stl10,
    "http://ai.stanford.edu/~acoates/stl10/",
    {
        "stl10_binary.tar.gz": (
            2_640_397_119,
            "f31fd99273a1acb8609c8db427cebb1de3f71de77758cdc0e22956e1289b9866",
        ),
    },
)
_HORSE2ZEBRA = Published(
    (256, 256, 3),
    2,
    formats.read_horse2zebra,
    "https://efrosgans.eecs.berkeley.edu/cyclegan/datasets/",
    {
        "horse2zebra.zip": (
            116_867_962,
            "a74d9d392eecca9966b51287a76ca126af473d9de4f3e8fc0e9cda08fa1730a1",
        ),
    },
)

CATALOG = {
    "mnist": _MNIST,
    "fashion_mnist": _FASHION_MNIST,
    "cifar10": _CIFAR10,
    "cifar100": _CIFAR100,
    "svhn": _SVHN,
    "svhn_extra": _SVHN._replace(files={**_SVHN.files, **_SVHN_EXTRA}),
    "stl10": _STL10,
    "horse2zebra": _HORSE2ZEBRA,
}
