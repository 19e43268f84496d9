"""Wheat leaves with colonies of two aphid species, among specks and droplets of the same size."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from pest_models.datasets.sample_painting import axes, clouds, field_background, paint, photographed, varied

# Body colour, colour of the rear, and width over length.
SPECIES = {
    "grain aphid": ((196, 204, 104), (176, 170, 78), 0.5),
    "oat aphid": ((52, 58, 38), (132, 66, 36), 0.68),
}
LEG_COLOUR = (48, 48, 32)
PATCH = 32  # pixels around an insect or speck, legs included
FINE = 4  # legs are drawn this much finer, then shrunk


class Aphid(NamedTuple):
    species: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float


def draw_aphids(random: Generator, side: int, infested: bool) -> tuple[np.ndarray, list[Aphid]]:
    canvas = field_background(random, side)
    on_leaf = np.zeros((side, side), bool)
    for _ in range(random.integers(2, 4)):
        on_leaf |= _draw_blade(random, canvas)
    margin = PATCH // 2
    on_leaf[:margin] = on_leaf[-margin:] = on_leaf[:, :margin] = on_leaf[:, -margin:] = False
    places = np.argwhere(on_leaf)[:, ::-1]

    for place in random.choice(places, side // 16):
        _draw_speck(random, canvas, place)
    aphids: list[Aphid] = []
    taken: list[np.ndarray] = []
    colonies = [*SPECIES, *random.choice(list(SPECIES), random.integers(0, 3))] if infested else []
    for species in colonies:
        heart, size = random.choice(places), int(random.integers(3, 6 + side // 32))
        for centre in random.normal(heart, 6 * size**0.5, (size * 2, 2)).clip(0, side - 1):
            crowded = any(np.hypot(*(centre - other)) < 10 for other in taken)
            if size and on_leaf[int(centre[1]), int(centre[0])] and not crowded:
                size -= 1
                taken.append(centre)
                aphids.append(_draw_aphid(random, canvas, centre, str(species)))
    return photographed(random, canvas), aphids


def _draw_blade(random: Generator, canvas: np.ndarray) -> np.ndarray:
    side = len(canvas)
    along, across = axes(side, random.uniform(0.2, 0.8, 2) * side, random.uniform(0, np.pi))
    across += along**2 * (random.uniform(-0.3, 0.3) / side)
    half_width = side * random.uniform(0.1, 0.17) * (1 + along * (random.uniform(-0.4, 0.4) / side))
    inside = half_width - np.abs(across)
    canvas *= 1 - 0.4 * np.clip(1 + inside / 14, 0, 1)[..., None]  # its shadow
    veins = 0.05 * np.sin(across * random.uniform(0.8, 1.3)) + 0.18 * np.exp(-((across / 2) ** 2))
    shade = 1 + veins + 0.12 * np.clip(across / half_width, -1, 1) + 0.05 * clouds(random, side, 12)
    blade = varied(random, (92, 142, 66), 0.1) * shade[..., None]
    paint(blade, (168, 160, 78), 0.4 * (clouds(random, side, 7) - 0.8))
    paint(canvas, blade, inside / 1.5)
    return inside > 5


def _patch(canvas: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A view of the canvas around `centre`, and `centre` within it."""
    left, top = centre.astype(int) - PATCH // 2
    return canvas[top : top + PATCH, left : left + PATCH], centre - (left, top)


def _draw_speck(random: Generator, canvas: np.ndarray, centre: np.ndarray) -> None:
    patch, middle = _patch(canvas, centre)
    along, across = axes(PATCH, middle, random.uniform(0, np.pi))
    colour = [(84, 62, 40), (206, 196, 140), (214, 226, 214), (170, 104, 44)][random.integers(4)]
    reach = np.hypot(along / random.uniform(1.5, 6), across / random.uniform(1.2, 3))
    paint(
        patch,
        varied(random, colour, 0.1),
        0.8 * np.clip(2 * (1 - reach + 0.25 * clouds(random, PATCH, 12)), 0, 1),
    )


def _draw_aphid(random: Generator, canvas: np.ndarray, centre: np.ndarray, species: str) -> Aphid:
    colour, rear_colour, plumpness = SPECIES[species]
    patch, middle = _patch(canvas, centre)
    angle, half_length = random.uniform(0, 2 * np.pi), random.uniform(4.5, 8.5)

    legs = np.zeros((PATCH * FINE, PATCH * FINE), np.uint8)
    for turn in (0.25, 0.9, 1.6, 2.3, -0.25, -0.9, -1.6, -2.3):
        direction = angle + turn + random.normal(0, 0.12)
        tip = middle + half_length * (1.6 if abs(turn) < 0.5 else 1.15) * np.array(
            [np.cos(direction), np.sin(direction)]
        )
        cv2.line(legs, (middle * FINE).astype(int).tolist(), (tip * FINE).astype(int).tolist(), 255, 2)
    paint(patch, LEG_COLOUR, cv2.resize(legs, (PATCH, PATCH), interpolation=cv2.INTER_AREA) / 330)

    along, across = axes(PATCH, middle, angle)
    forward = along / half_length
    reach = np.hypot(forward, across / (half_length * plumpness * np.clip(1 - 0.3 * forward, 0.3, 2)))
    patch *= 1 - 0.3 * np.clip(3 * (1.3 - reach), 0, 1)[..., None]
    body = varied(random, colour, 0.09) * (1.15 - 0.4 * np.minimum(reach, 1) ** 2)[..., None]
    paint(body, rear_colour, -1.6 * forward - 0.3)
    paint(body, (240, 240, 220), 0.35 * np.exp(-((along + 1) ** 2 + (across - 1) ** 2) / 2))
    paint(patch, body, 0.5 + 4 * (1 - reach))

    rows, columns = np.nonzero(reach < 1.05)
    left, top = centre - middle
    return Aphid(
        species, left + columns.min(), top + rows.min(), left + columns.max() + 1, top + rows.max() + 1
    )
