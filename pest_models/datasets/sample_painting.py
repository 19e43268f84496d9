"""What the sample's drawings share. A canvas is float32 RGB from 0 to 255; a mask runs from 0 to 1."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

Colour = Sequence[float] | np.ndarray


def clouds(random: Generator, side: int, cells: int) -> np.ndarray:
    """Smooth noise around zero, with features about `side / cells` across."""
    coarse = random.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def varied(random: Generator, colour: Colour, by: float) -> np.ndarray:
    return (np.asarray(colour) * random.normal(1, by) * random.normal(1, by / 2, 3)).astype(np.float32)


def paint(canvas: np.ndarray, colour: Colour, mask: np.ndarray) -> None:
    canvas += (np.asarray(colour, np.float32) - canvas) * np.clip(mask, 0, 1)[..., None]


def axes(side: int, centre: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance from `centre` along and across the direction `angle`."""
    steps = np.arange(side, dtype=np.float32) + 0.5
    x, y = steps[None, :] - float(centre[0]), steps[:, None] - float(centre[1])
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return x * cos + y * sin, y * cos - x * sin


def field_background(random: Generator, side: int) -> np.ndarray:
    """Soil and other plants, out of focus. No two are alike, so no two photos pass for copies."""
    small = 96
    canvas = np.empty((small, small, 3), np.float32)
    canvas[:] = varied(random, (104, 82, 60), 0.18)
    canvas *= 1 + 0.15 * clouds(random, small, 14)[..., None]
    for _ in range(random.integers(16, 30)):
        shape = (tuple(random.uniform(0, small, 2)), (random.uniform(25, 80), random.uniform(6, 22)))
        colour = varied(random, (62, 98, 48), 0.3)
        cv2.ellipse(canvas, (*shape, random.uniform(0, 180)), colour.tolist(), -1)
    return cv2.resize(cv2.GaussianBlur(canvas, (0, 0), 1.1), (side, side), interpolation=cv2.INTER_CUBIC)


def photographed(random: Generator, canvas: np.ndarray) -> np.ndarray:
    """Uneven light, a colour cast, a soft lens and sensor noise."""
    side = len(canvas)
    light = (1 + 0.1 * clouds(random, side, 4))[..., None] * varied(random, (1, 1, 1), 0.07)
    lit = cv2.GaussianBlur(canvas * light, (0, 0), random.uniform(0.35, 0.65))
    noise = 2.5 * random.standard_normal((side, side, 1), dtype=np.float32)
    return (lit + noise).clip(0, 255).astype(np.uint8)
