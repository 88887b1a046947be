"""Times RandAugment plus Cutout on 448 images of 32 × 32, beside Pillow on every core."""

import multiprocessing
import os
import random
import statistics
import time
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

GREY = (128, 128, 128)


def affine(image: Image.Image, *matrix: float) -> Image.Image:
    return image.transform(image.size, Image.Transform.AFFINE, matrix, fillcolor=GREY)


def signed(value: float) -> float:
    return value if random.random() < 0.5 else -value


OPERATIONS = [
    lambda image, level: image,
    lambda image, level: ImageOps.autocontrast(image),
    lambda image, level: ImageOps.equalize(image),
    lambda image, level: ImageOps.posterize(image, 4 - 4 * level // 10),
    lambda image, level: ImageOps.solarize(image, 256 - 256 * level // 10),
    lambda image, level: ImageEnhance.Brightness(image).enhance(0.1 + 0.18 * level),
    lambda image, level: ImageEnhance.Color(image).enhance(0.1 + 0.18 * level),
    lambda image, level: ImageEnhance.Contrast(image).enhance(0.1 + 0.18 * level),
    lambda image, level: ImageEnhance.Sharpness(image).enhance(0.1 + 0.18 * level),
    lambda image, level: image.rotate(signed(3 * level), fillcolor=GREY),
    lambda image, level: affine(image, 1, signed(0.03 * level), 0, 0, 1, 0),
    lambda image, level: affine(image, 1, 0, 0, signed(0.03 * level), 1, 0),
    lambda image, level: affine(image, 1, 0, signed(level), 0, 1, 0),
    lambda image, level: affine(image, 1, 0, 0, 0, 1, signed(level)),
]


def with_pillow(images: np.ndarray, rounds: int, chance: float) -> np.ndarray:
    result = np.empty_like(images)
    for pixels, target in zip(images, result, strict=True):
        image = Image.fromarray(pixels)
        for operation in random.choices(OPERATIONS, k=rounds):
            if random.random() < chance:
                image = operation(image, random.randint(1, 9))
        target[...] = image
        row, column = random.randrange(32), random.randrange(32)
        target[max(row - 8, 0) : row + 8, max(column - 8, 0) : column + 8] = 128
    return result


def median_ms(run: Callable[[], object]) -> float:
    times = []
    for _ in range(40):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def pillow_ms(images: np.ndarray, rounds: int, chance: float) -> float:
    """Timed inside the worker, so that Pillow pays nothing for passing images between processes."""
    return median_ms(lambda: with_pillow(images, rounds, chance))


def main() -> None:
    images = np.random.default_rng(0).integers(0, 256, (448, 32, 32, 3), np.uint8)
    cores = len(os.sched_getaffinity(0))
    with multiprocessing.get_context("spawn").Pool(cores) as pool:
        import jax

        import sslax

        def augment(key: jax.Array, images: jax.Array, policy: str) -> jax.Array:
            first, second = jax.random.split(key)
            return sslax.cutout(second, sslax.rand_augment(first, images, policy))

        compiled, args = (
            jax.jit(augment, static_argnums=2),
            (jax.random.key(0), jax.device_put(images)),
        )
        for policy, rounds, chance in [("fixmatch", 2, 0.5), ("usb", 3, 1.0)]:
            ours = median_ms(lambda policy=policy: compiled(*args, policy).block_until_ready())
            shares = [(share, rounds, chance) for share in np.array_split(images, cores)]
            theirs = max(pool.starmap(pillow_ms, shares))
            print(f"{policy}: sslax {ours:.2f} ms, Pillow {theirs:.2f} ms, {theirs / ours:.1f}×")


if __name__ == "__main__":
    main()
