"""Lay one thumbnail over another and measure how far their detail agrees.

Detail is judged against the contrast around it. A leaf's outline, which different leaves can share, then
counts for no more than its veins and spots, which they cannot.
"""

from typing import NamedTuple

import cv2
import numpy as np

from pest_models.datasets import lookalikes

MIN_FIRST_AGREEMENT = 0.2  # below this before fitting, fitting will not save the pair
MIN_COARSE_AGREEMENT = 0.7  # below this at 32 px, the larger thumbnails are not worth decoding
NOISE = 2.0  # grey levels of detail that compression alone can add or remove
BURN = 0.12  # and that burning out can, for each level of brightening
MARGIN = 3  # pixels at the rim, where filters see different surroundings in a cropped copy


class Overlay(NamedTuple):
    transform: np.ndarray  # 3x3: a point of the inner photo to the outer one, both as fractions of a side
    agreement: float  # correlation of the detail, from -1 to 1
    blemish: float  # the largest local difference, in units of what copying explains
    tilt: float  # a copy is never turned but by right angles; a second shot nearly always is


def rough_warp(outer: np.ndarray, inner: np.ndarray, window: int, orientation: int) -> np.ndarray | None:
    """Where 32 px `inner`, once oriented, lies in `outer`, or None if it plainly does not."""
    outer, inner = outer.astype(np.float32), _oriented(inner, orientation)
    detail = _levelled(_band(inner, 0.7, 1.4))

    def agreement(warp: np.ndarray) -> float:
        return _correlation(_levelled(_band(_lay(outer, warp), 0.7, 1.4)), detail)

    best = lookalikes.windows()[window]
    reached = agreement(best)
    if MIN_FIRST_AGREEMENT <= reached < 0.98:
        refined = _refine(_band(outer, 1.0, 2.0), _band(inner, 1.0, 2.0), best, steps=4)
        if refined is not None and (improved := agreement(refined)) > reached:
            best, reached = refined, improved
    return best if reached >= MIN_COARSE_AGREEMENT else None


def overlay(outer: np.ndarray, inner: np.ndarray, rough: np.ndarray, orientation: int) -> Overlay | None:
    """Compare two full thumbnails in colour, starting from `rough_warp`'s answer."""
    inner = cv2.merge([_oriented(channel, orientation) for channel in cv2.split(inner)])
    outer = outer.astype(np.float32)
    warp = _refine(
        _band(_halved(_grey(outer)), 0.7, 1.4), _band(_halved(_grey(inner)), 0.7, 1.4), rough, steps=20
    )
    if warp is None:
        return None
    laid = _lay(outer, warp)
    shared = cv2.erode(
        (_lay(np.ones(outer.shape[:2], np.float32), warp, cv2.BORDER_CONSTANT) > 0.5).astype(np.uint8),
        np.ones((2 * MARGIN + 1, 2 * MARGIN + 1), np.uint8),
        borderValue=(0,),
    ).astype(bool)
    if shared.mean() < 0.5:
        return None
    # Brightening burns detail out, so the darker photo is given the tones of the brighter.
    gain = sum(cv2.mean(inner - laid, shared.view(np.uint8))) / 3
    darker, brighter = (laid, inner) if gain > 0 else (inner, laid)
    toned = [
        _toned(own, like, shared) for own, like in zip(cv2.split(darker), cv2.split(brighter), strict=True)
    ]
    first, second = _band(_grey(cv2.merge(toned))), _band(_grey(brighter))
    contrast = np.sqrt(_blur(np.minimum(first**2, second**2), 2.0))
    near_burnt = cv2.dilate(np.maximum.reduce(cv2.split(brighter)), np.ones((7, 7), np.uint8)) > 245
    blemish = np.abs(first - second) / (NOISE + BURN * abs(gain) * near_burnt + contrast)
    return Overlay(
        transform=warp @ _orientation_transform(orientation),
        agreement=_correlation(_levelled(first)[shared], _levelled(second)[shared]),
        blemish=float(blemish[shared].max()),
        tilt=float(max(abs(warp[0, 1]), abs(warp[1, 0]))),
    )


def _refine(outer: np.ndarray, inner: np.ndarray, warp: np.ndarray, steps: int) -> np.ndarray | None:
    rim = 2  # left out of the fit: filtering sees past it in the outer photo, and not in the inner
    into_outer, from_inner = _to_pixels(len(outer)), np.linalg.inv(_to_pixels(len(inner), rim))
    start = (into_outer @ warp @ from_inner)[:2].astype(np.float32)
    template = inner[rim:-rim, rim:-rim]
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, steps, 1e-4)
    no_mask = np.empty(0, np.uint8)
    try:
        _, found = cv2.findTransformECC(template, outer, start, cv2.MOTION_AFFINE, stop, no_mask, 1)
    except cv2.error:  # how OpenCV says that the two do not correlate
        return None
    return np.linalg.inv(into_outer) @ np.vstack([found, [0, 0, 1]]) @ _to_pixels(len(inner), rim)


def _to_pixels(side: int, rim: int = 0) -> np.ndarray:
    return np.array([[side, 0, -0.5 - rim], [0, side, -0.5 - rim], [0, 0, 1]])


def _lay(outer: np.ndarray, warp: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
    to_pixels = _to_pixels(len(outer))
    matrix = (to_pixels @ warp @ np.linalg.inv(to_pixels))[:2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(outer, matrix, outer.shape[:2], flags=flags, borderMode=border)


def _oriented(pixels: np.ndarray, orientation: int) -> np.ndarray:
    return np.ascontiguousarray(lookalikes.orient(pixels, orientation), dtype=np.float32)


def _orientation_transform(orientation: int) -> np.ndarray:
    transposed, upside_down, mirrored = lookalikes.ORIENTATIONS[orientation]
    flips = np.array([[1 - 2 * mirrored, 0, mirrored], [0, 1 - 2 * upside_down, upside_down], [0, 0, 1]])
    return flips[:, [1, 0, 2]] if transposed else flips


def _toned(pixels: np.ndarray, like: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """`pixels` through the rising curve that gives them the grey levels of `like`."""
    step = max(1, int(shared.sum()) // 256)
    own, wanted = (np.sort(image[shared])[step // 2 :: step] for image in (pixels, like))
    curve = np.interp(np.arange(256), own, wanted - own) + np.arange(256)
    smooth = _blur(curve.clip(0, 255).astype(np.float32)[None], 3.0)
    return cv2.LUT(cv2.convertScaleAbs(pixels), smooth)


def _grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def _halved(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _blur(pixels: np.ndarray, sigma: float) -> np.ndarray:
    size = 2 * round(2 * sigma) + 1
    return cv2.GaussianBlur(pixels, (size, size), sigma)


def _band(pixels: np.ndarray, finest: float = 1.0, coarsest: float = 3.0) -> np.ndarray:
    """Detail too coarse for resampling to change and too fine for lighting to."""
    return _blur(pixels, finest) - _blur(pixels, coarsest)


def _levelled(band: np.ndarray) -> np.ndarray:
    return band / np.sqrt(_blur(band**2, 2.0) + NOISE**2)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))
