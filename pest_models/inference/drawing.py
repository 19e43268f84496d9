"""Boxes, heat maps and captions on photos, for `predict`'s overlays and the report's galleries."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

# None of them green, so that they show on a leaf.
CLASS_COLOURS = ("#ff2d95", "#00e5ff", "#ffd400", "#ff7a00", "#b388ff", "#ffffff", "#ff4040", "#4d8dff")
FONT = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"
OUTLINED = 150  # of 255: where a heat map reaches this, the photo keeps its own colours


def class_colour(index: int) -> str:
    return CLASS_COLOURS[index % len(CLASS_COLOURS)]


def scaled(image: Image.Image, longest_side: int) -> Image.Image:
    factor = longest_side / max(image.size)
    size = max(1, round(image.width * factor)), max(1, round(image.height * factor))
    return image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)


def draw_boxes(canvas: Image.Image, boxes: np.ndarray, colours: Iterable[str], width: int = 0) -> None:
    """Outline (n, 4) boxes from outside, so that the line hides nothing of a tiny insect."""
    pen = ImageDraw.Draw(canvas)
    width = width or max(1, round(max(canvas.size) / 600))
    for box, colour in zip(boxes, colours, strict=True):
        pen.rectangle(
            [*(box[:2] - width - 1).tolist(), *(box[2:] + width).tolist()], outline=colour, width=width
        )


def with_heat_map(image: Image.Image, heat_map: np.ndarray) -> Image.Image:
    """Light up and outline where `heat_map`, which spans the photo with values from 0 to 1, is high.

    The usual yellow and red tint would look like a symptom.
    """
    levels = Image.fromarray((np.clip(heat_map, 0, 1) * 255).astype(np.uint8))
    levels = levels.resize(image.size, Image.Resampling.BICUBIC)
    dark = image.convert("L").point(lambda level: level * 0.4).convert("RGB")
    canvas = Image.composite(image, dark, levels.point(lambda level: min(255, level * 255 / OUTLINED)))
    outline = levels.point(lambda level: 255 * (level >= OUTLINED)).filter(ImageFilter.FIND_EDGES)
    canvas.paste(CLASS_COLOURS[1], mask=outline.filter(ImageFilter.MaxFilter(3)))
    return canvas


def with_caption(image: Image.Image, lines: Sequence[tuple[str, str]]) -> Image.Image:
    """Add (text, colour) lines below the photo, where they cover nothing and shift no box."""
    size = max(12, image.width // 40)
    step = round(size * 1.35)
    canvas = Image.new("RGB", (image.width, image.height + step * len(lines) + size), "#1c2620")
    canvas.paste(image)
    pen = ImageDraw.Draw(canvas)
    for row, (text, colour) in enumerate(lines):
        pen.text((size // 2, image.height + size // 2 + row * step), text, fill=colour, font=_font(size))
    return canvas


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own font has no accents. Matplotlib's is found without the slow import."""
    return ImageFont.truetype(str(distribution("matplotlib").locate_file(FONT)), size)
