"""The ways in which folders of images say which is which."""

import re
from pathlib import Path
from typing import NamedTuple

from sslax.data.dataset import UNLABELED
from sslax.data.images import is_hidden, list_images
from sslax.errors import InputError

_UNLABELED_FOLDERS = ("unlabeled", "unlabelled")

Examples = list[tuple[Path, int]]


class Layout(NamedTuple):
    """The folders read, their files with labels in the dataset's order, and the classes."""

    folders: tuple[Path, ...]
    train: Examples
    test: Examples
    classes: tuple[str, ...]


def class_folders(folder: Path) -> Layout:
    """A subfolder for each class, `unlabeled/` and an optional `test/`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; check the path")
    labeled, held_out, unlabeled = {}, {}, []
    for name, images in _subfolders(folder).items():
        if name.lower() in _UNLABELED_FOLDERS:
            unlabeled += images
        elif name.lower() == "test":
            held_out = _subfolders(folder / name)
            if len(images) > sum(map(len, held_out.values())):
                raise InputError(
                    f"{folder / name} holds images outside any class folder; move each into a "
                    "subfolder named for its class, or into unlabeled/"
                )
        elif name.lower() == "train" and len(_subfolders(folder / name)) > 1:
            raise InputError(f"{folder / name} holds class folders; move them up into {folder}")
        else:
            labeled[name] = images
    classes = tuple(labeled)
    if len(classes) < 2:
        raise InputError(
            f"{folder} needs a subfolder of images for each of at least two classes, beside "
            f"unlabeled/ and test/; found {', '.join(classes) or 'none'}"
        )
    for name in classes:
        inside = {path.relative_to(folder / name).parts[0] for path in labeled[name]}
        if copies := sorted(inside & set(classes) - {name}):
            raise InputError(
                f"{folder / name} would be a class, but it holds a folder for the class "
                f"{copies[0]!r}; rename it to test, or move it out of {folder}"
            )
    if strangers := sorted(held_out.keys() - labeled.keys()):
        raise InputError(
            f"the test class {strangers[0]!r} has no training images; add some in "
            f"{folder / strangers[0]}, or correct the name"
        )

    def examples(groups: dict[str, list[Path]]) -> Examples:
        return [(path, i) for i, name in enumerate(classes) for path in groups.get(name, ())]

    train = examples(labeled) + [(path, UNLABELED) for path in unlabeled]
    return Layout((folder,), train, examples(held_out), classes)


def domains(folder: Path) -> Layout | None:
    """CycleGAN's usual subfolders, if it has them: trainA, trainB, and optionally testA, testB."""
    found = {re.sub("[ _-]", "", path.name.lower()): path for path in folder.iterdir()}
    if not found.keys() >= {"traina", "trainb"}:
        return None
    train, test = (
        [
            (file, y)
            for y, d in enumerate("ab")
            if part + d in found
            for file in list_images(found[part + d])
        ]
        for part in ("train", "test")
    )
    return _both_domains(
        Layout((folder,), train, test, ("a", "b")), found["traina"], found["trainb"]
    )


def two_folders(a: Path, b: Path) -> Layout:
    """Each folder as a class, named after it."""
    if a.resolve().is_relative_to(b.resolve()) or b.resolve().is_relative_to(a.resolve()):
        raise InputError(f"{a} and {b} overlap; give two separate folders")
    names = a.resolve().name, b.resolve().name
    train = [(file, y) for y, folder in enumerate((a, b)) for file in list_images(folder)]
    return _both_domains(
        Layout((a, b), train, [], names if len(set(names)) == 2 else ("a", "b")), a, b
    )


def unlabeled(folder: Path, files: list[Path]) -> Layout:
    return Layout((folder,), [(file, UNLABELED) for file in files], [], ())


def _both_domains(layout: Layout, *folders: Path) -> Layout:
    if empty := {0, 1} - {y for _, y in layout.train}:
        raise InputError(f"{folders[min(empty)]} holds no images")
    return layout


def _subfolders(folder: Path) -> dict[str, list[Path]]:
    """The images in each subfolder that has any."""
    visible = (path for path in sorted(folder.iterdir()) if not is_hidden(path.name))
    return {
        path.name: images for path in visible if path.is_dir() and (images := list_images(path))
    }
