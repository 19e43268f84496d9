"""How a detector sees a photo: at what scale, and in which windows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image


class Window(NamedTuple):
    pixels: np.ndarray  # (H, W, 3), black beyond the photo
    origin: np.ndarray  # x, y in the scaled photo
    core: np.ndarray  # the box, in the scaled photo, whose insects this window answers for


@dataclass(frozen=True, kw_only=True)
class Framing:
    """A detector's `preprocessing`. One of the first three is set."""

    scale: float | None = None  # the same factor for every photo
    diagonal: float | None = None  # every photo is brought to this diagonal
    within: tuple[int, int] | None = None  # every photo just fits this long and short side
    multiple: int = 32  # of the sides the network takes
    window: int | None = None  # the longest side it is given; None: the whole photo
    overlap: int = 0  # of neighbouring windows, at least

    def factor(self, width: int, height: int) -> float:
        if self.within:
            return min(self.within[0] / max(width, height), self.within[1] / min(width, height))
        return self.diagonal / math.hypot(width, height) if self.diagonal else self.scale or 1.0

    def scaled_size(self, width: int, height: int) -> tuple[int, int]:
        factor = self.factor(width, height)
        return max(round(width * factor), 1), max(round(height * factor), 1)

    def padded(self, side: float) -> int:
        return math.ceil(side / self.multiple) * self.multiple

    def windows(self, photo: Image.Image) -> Iterator[Window]:
        """Enlarged one at a time, so memory does not grow with the photo's scaled size."""
        size = np.array(self.scaled_size(*photo.size))
        source = scaled(photo, *np.minimum(size, photo.size))
        step = source.shape[1::-1] / size
        for spans in product(self.spans(size[0]), self.spans(size[1])):
            origin, side, core_start, core_end = np.array(spans).T
            shown = np.minimum(side, size - origin).astype(int)
            pixels = enlarged_part(source, step, origin.astype(int), shown)
            yield Window(on_black(pixels, *side.astype(int)), origin, np.concatenate([core_start, core_end]))

    def spans(self, length: int) -> list[tuple[int, int, float, float]]:
        """Along one axis, each window's start and side, and its core's start and end."""
        if self.window is None or length <= self.window:
            return [(0, self.padded(length), -math.inf, math.inf)]
        count = math.ceil((length - self.overlap) / (self.window - self.overlap))
        side = self.padded((length + (count - 1) * self.overlap) / count)
        starts = [index * (length - side) // (count - 1) for index in range(count)]
        seams = [-math.inf, *((starts[i] + side + starts[i + 1]) / 2 for i in range(count - 1)), math.inf]
        return [(start, side, seams[index], seams[index + 1]) for index, start in enumerate(starts)]


def enlarged_part(source: np.ndarray, step: np.ndarray, origin: np.ndarray, size: np.ndarray) -> np.ndarray:
    """A rectangle of `source` as enlarged. `step` is the width and height of a new pixel in old ones."""
    if (step == 1).all():
        return source[origin[1] : origin[1] + size[1], origin[0] : origin[0] + size[0]]
    # OpenCV counts from pixel centres, boxes from pixel edges.
    to_source = np.column_stack([np.diag(step), (origin + 0.5) * step - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(source, to_source, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def scaled(photo: Image.Image, width: int, height: int) -> np.ndarray:
    method = cv2.INTER_AREA if width < photo.width else cv2.INTER_LINEAR
    return cv2.resize(np.asarray(photo), (width, height), interpolation=method)


def on_black(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Padded at the right and the bottom."""
    return cv2.copyMakeBorder(
        pixels, 0, height - pixels.shape[0], 0, width - pixels.shape[1], cv2.BORDER_CONSTANT
    )
