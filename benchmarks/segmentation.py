"""Trains the segmentation configs, and scores their masks beside trivial answers.

DATA holds horse2zebra.npz (a_train, b_train), weizmann_horses.npz (x, mask) and cub20.npz (x,
captions, bbox). Every mask is cut at 0.5. Finished runs in OUT are reused.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import sslax
from sslax.data.pasted import COLOURS
from sslax.data.resizing import resize
from sslax.data.sources import load
from sslax.data.split import DataConfig
from sslax.models.edges import follow_edges
from sslax.training.mask_sheets import titled


def train(args: argparse.Namespace, config: str, seed: int, *settings: object) -> sslax.Trained:
    folder, before = args.out / f"{config}-{seed}", os.times().children_user
    command = ["train", config, "--out", folder, "--seed", seed, *settings]
    subprocess.run([sys.executable, "-m", "sslax", *map(str, command)], check=True)
    print(f"{config}, seed {seed}: {os.times().children_user - before:.0f} processor seconds")
    return sslax.load_run(folder)


def mean_iou(mask: np.ndarray, truth: np.ndarray, threshold: float = 0.5) -> float:
    return float(sslax.iou(np.broadcast_to(mask, truth.shape), truth, threshold).mean())


def trivial(args: argparse.Namespace) -> None:
    """Answers for `pasted_digits` that are fitted to the true masks of its training images."""
    data = load(DataConfig("pasted_digits"))
    x, masks, truth = data.x_train, data.annotations["mask_train"], data.annotations["mask_test"]

    def best(scorers: list[Callable], thresholds: np.ndarray) -> float:
        tried = [
            (mean_iou(scores, masks[:500], threshold), threshold, score)
            for score in scorers
            for scores in [score(x[:500])]
            for threshold in thresholds
        ]
        _, threshold, score = max(tried, key=lambda each: each[0])
        return mean_iou(score(data.x_test), truth, threshold)

    def cell(images: np.ndarray) -> np.ndarray:
        return (images // 16) @ np.array([256, 16, 1])

    cells = cell(x[500:]).ravel()
    table = np.bincount(cells, masks[500:].ravel(), 4096) / (np.bincount(cells, None, 4096) + 1)
    axes = np.indices((3, 3, 3)).reshape(3, -1).T - 1
    shares = np.linspace(0.05, 0.6, 12)
    print(f"all ones: {mean_iou(np.ones(()), truth):.3f}")
    print(f"mean mask: {best([lambda _: masks.mean(0)], shares):.3f}")
    along = [lambda x, axis=axis: x @ axis for axis in axes]
    print(f"colour threshold: {best(along, np.arange(-500, 700, 20)):.3f}")
    print(f"table of 4,096 colours: {best([lambda x: table[cell(x)]], shares):.3f}")
    pointed = sslax.peak_in_box(np.broadcast_to(masks.mean(0), truth.shape), truth)
    print(f"the mean mask's peak is in the box: {pointed.mean():.3f}")


def cyclegan(args: argparse.Namespace) -> None:
    for seed in args.seeds:
        train(args, "attention_cyclegan_pasted", seed)


def cam(args: argparse.Namespace) -> None:
    for seed in args.seeds:
        train(args, "cam_pasted", seed)


def text(args: argparse.Namespace) -> None:
    """An edit takes a colour if that is the nearest to the mean of the digit's true pixels."""
    data = load(DataConfig("pasted_digits", label_column="colour"))
    truth, palette = data.annotations["mask_test"][..., None], np.array([*COLOURS.values()])
    for seed in args.seeds:
        trained, hits = train(args, "text_synthesis_pasted", seed), []
        for place, colour in enumerate(COLOURS):
            others = data.y_test != data.classes.index(colour)
            for texture in ("plain", "striped"):
                edited = trained.edit(data.x_test, f"a {texture} {colour} digit")
                means = (edited * truth).sum((1, 2)) / truth.sum((1, 2))
                nearest = np.square(means[:, None] - palette).sum(2).argmin(1)
                hits.append(nearest[others] == place)
        print(f"edits to another colour that take it: {np.concatenate(hits).mean():.2%}")


def at_training_size(trained: sslax.Trained, x: np.ndarray) -> np.ndarray:
    return np.stack([resize(image, *trained.data.shape[:2]) for image in x])


def masks_for(trained: sslax.Trained, x: np.ndarray) -> np.ndarray:
    masks = trained.mask(at_training_size(trained, x))
    return np.stack([resize(mask, *x.shape[1:3]) for mask in masks])


def horses(args: argparse.Namespace) -> None:
    """Every fifth Weizmann horse served to choose the settings, and the others are the test."""
    with np.load(args.data / "weizmann_horses.npz") as arrays:
        x, truth = arrays["x"], arrays["mask"] > 0
    rows = np.arange(len(x)) % 5 > 0
    centre = np.hypot(*np.indices((64, 64)) - 31.5) < 64 * (0.25 / np.pi) ** 0.5
    disc = np.broadcast_to(centre, truth.shape).astype(np.float32)
    answers = {
        "all ones": np.ones(truth.shape),
        "centre box": np.pad(np.ones((len(x), 32, 32)), [(0, 0), (16, 16), (16, 16)]),
        "centre disc, fitted to edges": follow_edges(disc, x / np.float32(127.5) - 1, 16),
    }
    for seed in args.seeds:
        source = args.data / "horse2zebra.npz"
        trained = train(args, "attention_cyclegan_horse2zebra", seed, "--data.source", source)
        answers[f"seed {seed}"] = masks = masks_for(trained, x)
        shown = np.flatnonzero(rows)[::17]
        cut = np.where(masks[shown, ..., None] >= 0.5, x[shown], np.uint8(255))
        titled({"": x[shown], "inside the mask": cut}).save(args.out / f"horses-{seed}.png")
    for name, masks in answers.items():
        test, whole = mean_iou(masks[rows], truth[rows]), mean_iou(masks, truth)
        print(f"{name}: {test:.3f}; on all the horses, {whole:.3f}")


def birds(args: argparse.Namespace) -> None:
    """Trains on four birds in five. A colour word is followed if, of the four words' edits, its
    own has the most of that colour in the bird's box."""
    with np.load(args.data / "cub20.npz") as arrays:
        held = np.arange(len(arrays["x"])) % 5 == 0
        x, boxes = arrays["x"][held], arrays["bbox"][held]
        kept = {"x_train": arrays["x"][~held], "captions_train": arrays["captions"][~held]}
    np.savez(source := args.out / "birds.npz", **kept, x_test=x)
    place = np.indices((64, 64))[::-1].transpose(1, 2, 0) + 0.5
    inside = ((place >= boxes[:, None, None, :2]) & (place < boxes[:, None, None, 2:])).all(3)
    hues = {"red": (2, -1, -1), "blue": (-1, -1, 2), "yellow": (1, 1, -2), "black": (-1, -1, -1)}
    for seed in args.seeds:
        trained = train(args, "text_synthesis_cub", seed, "--data.source", source)
        masks = masks_for(trained, x) >= 0.5
        share = (masks & inside).sum((1, 2)) / masks.sum((1, 2))
        print(f"mask inside the box: {share.mean():.1%}; the box's share: {inside.mean():.1%}")
        small = at_training_size(trained, x)
        edits = {f"this bird is {hue}": trained.edit(small, f"this bird is {hue}") for hue in hues}
        means = (np.stack([*edits.values()]) * inside[:, ::2, ::2, None]).sum((2, 3))
        for own, (hue, axis) in enumerate(hues.items()):
            print(f"{hue} is followed in {np.mean((means @ axis).argmax(0) == own):.1%}")
        rows = {
            title: trained.data.to_pixels(x[::15]) for title, x in ({"": small} | edits).items()
        }
        cut = np.where(masks[::15, ::2, ::2, None], rows[""], np.uint8(255))
        titled(rows | {"inside the mask": cut}).save(args.out / f"birds-{seed}.png")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (trivial, cyclegan, text, cam, horses, birds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--out", type=Path, default=Path("runs/segmentation"))
    parser.add_argument("--data", type=Path, metavar="DATA")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    tasks[arguments.task](arguments)
