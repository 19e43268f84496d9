"""Pepper leaves in five conditions, mild to severe. Shape, shade, light and background say nothing of it."""

import cv2
import numpy as np
from numpy.random import Generator

from pest_models.datasets.sample_painting import axes, clouds, field_background, paint, photographed, varied

CONDITIONS = ("bacterial spot", "frogeye spot", "healthy", "mosaic virus", "powdery mildew")


def draw_leaf(random: Generator, side: int, condition: str) -> np.ndarray:
    canvas = field_background(random, side)
    along, across = axes(side, random.uniform(0.43, 0.57, 2) * side, random.uniform(0, 2 * np.pi))
    half_length = side * random.uniform(0.42, 0.56)
    along, across = along / half_length, across / half_length
    across += random.uniform(-0.2, 0.2) * along**2
    outline = random.uniform(0.5, 0.68) * (1 - along**2) * np.clip(1 - 0.35 * along, 0.1, 2)
    inside = (outline - np.abs(across) + 0.012 * clouds(random, side, 10)) * half_length

    midrib = np.exp(-((across / 0.018) ** 2))
    ribs = np.cos((along - 0.9 * np.abs(across)) * random.uniform(16, 22) + 1.2 * np.sign(across))
    shade = (
        1 + 0.05 * clouds(random, side, 8) - 0.05 * ribs + random.uniform(-0.1, 0.1) * np.tanh(12 * across)
    )
    leaf = varied(random, (70, 132, 56), 0.12) * shade[..., None]
    paint(leaf, (150, 188, 112), 0.7 * midrib + 0.35 * np.exp(30 * (ribs - 1)))
    places = np.argwhere(inside > side / 30)[:, ::-1]
    for place in random.choice(places, random.integers(0, 4)):  # dust, on healthy leaves too
        paint(leaf, (140, 124, 92), 0.6 * _spots(random, side, place[None], 0.008))
    _draw_symptoms(random, leaf, places, condition, severity=random.uniform(0.25, 1))

    canvas *= 1 - 0.45 * np.clip(1 + inside / (side / 20), 0, 1)[..., None]
    paint(canvas, (112, 150, 78), np.exp(-((across / 0.03) ** 4)) * ((along < -0.9) & (along > -1.4)))
    paint(canvas, leaf, inside)
    return photographed(random, canvas)


def _draw_symptoms(
    random: Generator, leaf: np.ndarray, places: np.ndarray, condition: str, severity: float
) -> None:
    side = len(leaf)
    if condition == "bacterial spot":
        centres = random.choice(places, int(8 + 40 * severity))
        paint(leaf, (176, 176, 62), 0.55 * _spots(random, side, centres, 0.024))
        paint(leaf, varied(random, (62, 42, 28), 0.12), _spots(random, side, centres, 0.012))
    elif condition == "frogeye spot":
        centres = random.choice(places, int(2 + 7 * severity))
        radii = random.uniform(0.028, 0.055, len(centres))
        paint(leaf, varied(random, (88, 56, 34), 0.12), _spots(random, side, centres, radii))
        paint(leaf, varied(random, (206, 196, 168), 0.06), _spots(random, side, centres, radii * 0.6))
    elif condition == "mosaic virus":
        mottle = np.clip(2.5 * clouds(random, side, int(random.integers(16, 26))), 0, 1)
        paint(leaf, varied(random, (186, 196, 74), 0.07), mottle * (0.3 + 0.55 * severity))
    elif condition == "powdery mildew":
        patches = np.clip(clouds(random, side, 11) + severity - 0.4, 0, 1)
        paint(leaf, (224, 228, 218), patches * (0.62 + 0.18 * clouds(random, side, side // 2)))


def _spots(random: Generator, side: int, centres: np.ndarray, radius: float | np.ndarray) -> np.ndarray:
    """Discs of about `radius`, as a share of the side."""
    mask = np.zeros((side, side), np.uint8)
    radii = radius * side * random.uniform(0.85, 1.15, len(centres))
    for centre, own in zip(centres, radii, strict=True):
        cv2.circle(mask, (centre * 16).tolist(), int(own * 16), 255, -1, cv2.LINE_AA, shift=4)
    return cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), side / 300)
