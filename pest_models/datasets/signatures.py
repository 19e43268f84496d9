"""What curation keeps from a photo's one decode: a few measures of quality and a thumbnail.

Duplicates, the shortcut check and the data report's pictures all work from this, never from the photo.
"""

import struct
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

VERSION = 5  # part of the cache key: raise it whenever `signature` changes
DECODE_AT_LEAST = 192
SIDE = 128  # the thumbnail is squeezed to a square, so that resized copies look alike
JPEG_QUALITY = 85
GRAIN = 5  # what rounding and compression leave in the Laplacian of even the smoothest photo
FLAT = 10  # levels by which compression ripples a bar of one colour
HEADER = struct.Struct("<8f")


class Quality(NamedTuple):
    sharpness: float  # fine detail over coarse detail: about 5 in a sharp photo
    shadows: float  # the grey level, of 255, that 2% of the photo is darker than
    highlights: float  # and that 2% is brighter than
    burnt: float  # the share of its pixels that are white


def signature(image: Image.Image) -> bytes:
    """Summarise an upright RGB photo in about 5 kB."""
    pixels = np.asarray(image)
    (left, right), (top, bottom) = _content(pixels.swapaxes(0, 1)), _content(pixels)
    content = np.divide((left, top, right, bottom), image.size * 2)
    pixels = pixels[top:bottom, left:right]
    small = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    grey = cv2.resize(
        cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY),
        (DECODE_AT_LEAST, DECODE_AT_LEAST),
        interpolation=cv2.INTER_AREA,
    )
    _, jpeg = cv2.imencode(
        ".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    )
    return HEADER.pack(*_measure(grey), *content) + jpeg.tobytes()


def quality(signature: bytes) -> Quality:
    return Quality(*HEADER.unpack_from(signature)[:-4])


def frame(signature: bytes) -> np.ndarray:
    """3x3: from the thumbnail, which leaves padding out, to the photo, both as fractions of a side."""
    left, top, right, bottom = HEADER.unpack_from(signature)[-4:]
    return np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])


def thumbnail_jpeg(signature: bytes) -> bytes:
    return signature[HEADER.size :]


def colour(signature: bytes) -> np.ndarray:
    """(128, 128, 3) uint8, blue first."""
    return _decode(signature, cv2.IMREAD_COLOR)


def small_grey(signature: bytes) -> np.ndarray:
    """(32, 32) uint8."""
    return _decode(signature, cv2.IMREAD_REDUCED_GRAYSCALE_4)


def small_colour(signature: bytes) -> np.ndarray:
    """(32, 32, 3) uint8, blue first."""
    return _decode(signature, cv2.IMREAD_REDUCED_COLOR_4)


def _decode(signature: bytes, mode: int) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(signature, np.uint8, offset=HEADER.size), mode))


def _content(pixels: np.ndarray) -> tuple[int, int]:
    """The rows between the bars that exports add when they turn a photo or fit it to a square."""
    sparse = pixels[:, :: 1 + pixels.shape[1] // 32].astype(np.int16)
    top, bottom = _bar(sparse), _bar(sparse[::-1])
    if abs(top - bottom) > 2:  # then only black is surely padding, some of which was cropped off
        top, bottom = top * int(sparse[0, 0].max() <= FLAT), bottom * int(sparse[-1, 0].max() <= FLAT)
    return top, len(pixels) - bottom


def _bar(pixels: np.ndarray) -> int:
    if np.abs(pixels[0] - pixels[0, 0]).mean() > FLAT / 2:
        return 0
    flat = (np.abs(pixels[: len(pixels) // 3 + 4] - pixels[0, 0]).max(axis=2) <= FLAT).mean(axis=1)
    rows = int((flat > 0.9).argmin())
    # A bar ends at once along its whole length; a plain background gives way to the leaf gradually.
    return rows if rows + 3 < len(flat) and flat[rows + 3] < 0.25 else 0


def _measure(grey: np.ndarray) -> Quality:
    levels = grey.astype(np.float32)
    fine = cv2.norm(np.maximum(np.abs(cv2.Laplacian(levels, cv2.CV_32F)) - GRAIN, 0))
    coarse = cv2.norm(cv2.Laplacian(cv2.GaussianBlur(levels, (9, 9), 1.5), cv2.CV_32F))
    darker = cv2.calcHist([grey], [0], None, [256], [0, 256]).cumsum() / grey.size
    shadows, highlights = np.searchsorted(darker, [0.02, 0.98])
    return Quality(fine / max(coarse, 1.0), float(shadows), float(highlights), float(1 - darker[249]))
