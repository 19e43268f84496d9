"""Copies of photos, of every kind that pestflow promises to find."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance

Random = np.random.Generator
Turn = Image.Transpose


def _resized(image: Image.Image, random: Random) -> Image.Image:
    scale = random.uniform(0.4, 0.9)
    filters = [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS]
    return image.resize(
        (round(image.width * scale), round(image.height * scale)), filters[random.integers(3)]
    )


def _brightened(image: Image.Image, random: Random) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(random.uniform(1.1, 1.5))


def _flipped(image: Image.Image, random: Random) -> Image.Image:
    return image.transpose([Turn.FLIP_LEFT_RIGHT, Turn.FLIP_TOP_BOTTOM][random.integers(2)])


def _rotated(image: Image.Image, random: Random) -> Image.Image:
    return image.transpose([Turn.ROTATE_90, Turn.ROTATE_180, Turn.ROTATE_270][random.integers(3)])


def _cropped(image: Image.Image, random: Random) -> Image.Image:
    """Up to a fifth off the width and the height, anywhere. One in four takes it all at a corner."""
    if random.random() < 0.25:
        cut = np.full(2, 0.2)
        start = cut * random.integers(2, size=2)
    else:
        cut = random.uniform(0.02, 0.2, 2)
        start = random.uniform(0, cut)
    left, top, right, bottom = np.rint(np.r_[start, start + 1 - cut] * (image.size * 2)).astype(int).tolist()
    return image.crop((left, top, right, bottom))


def _all_at_once(image: Image.Image, random: Random) -> Image.Image:
    for change in (_cropped, _flipped, _rotated, _brightened, _resized):
        image = change(image, random)
    return image


CHANGES: dict[str, Callable[[Image.Image, Random], Image.Image]] = {
    "re-encoded": lambda image, _: image,
    "resized": _resized,
    "brightened": _brightened,
    "flipped": _flipped,
    "rotated": _rotated,
    "cropped": _cropped,
    "all at once": _all_at_once,
}


def jpeg_quality(kind: str, random: Random) -> int:
    return int(random.integers(30, 80) if kind == "re-encoded" else random.integers(75, 96))
