"""Pairs of photos worth comparing closely, found without comparing every pair.

Each photo is indexed by its coarse layout in all eight orientations, and looked up by the layout of about a
hundred windows that between them approach any crop or tilt. The index is cut into cells, and a window
meets one cell.
"""

from functools import cache
from itertools import product

import cv2
import numpy as np
import pandas as pd

SIDE = 32
ORDER = 8  # the finest pattern in a layout, in half waves across the window
# (start, length) along one axis. Any crop of up to a fifth is within 2.5% of one, centre to centre.
SPANS = [(0.0, 1.0), *((start / 20, 0.9) for start in range(3)), *((start / 20, 0.8) for start in range(5))]
SQUARES = [3 / 4, 2 / 3, 9 / 16]  # what a centred square keeps of the usual shapes of photo
TILTS = list(product([-30, -15, 15, 30, 45], [1.0, 0.85]))  # degrees and scale
ORIENTATIONS = list(product((False, True), repeat=3))  # transposed, then upside down, then mirrored
CELL_SIZE = 512
CELLS_PER_ENTRY = 3  # so that a window which falls just across a cell's border still meets its entry
MIN_LIKENESS = 0.73
STRONG_LIKENESS = 0.86
PAIRS_PER_PHOTO = 3
PHOTOS_AT_ONCE = 4096

PATTERNS = [(across, down) for across in range(ORDER + 1) for down in range(ORDER + 1 - across)][1:]


@cache
def windows() -> np.ndarray:
    """(windows, 3, 3): from a window to its photo, both as fractions of a side. The first is the whole."""
    whole = SPANS[0]
    squares = [((1 - length) / 2, length) for length in SQUARES]
    crops = [*product(SPANS, SPANS), *product([whole], squares), *product(squares, [whole])]
    upright = [np.array([[width, 0, left], [0, height, top]]) for (left, width), (top, height) in crops]
    tilted = [cv2.getRotationMatrix2D((0.5, 0.5), angle, scale) for angle, scale in TILTS]
    return np.stack([np.vstack([window, [0, 0, 1]]) for window in upright + tilted])


def orient(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn or flip the last two axes."""
    transposed, upside_down, mirrored = ORIENTATIONS[orientation]
    pixels = pixels.swapaxes(-1, -2) if transposed else pixels
    return pixels[..., :: -1 if upside_down else 1, :: -1 if mirrored else 1]


class LayoutIndex:
    def __init__(self, thumbnails: np.ndarray) -> None:
        """`thumbnails` is (photos, 32, 32), grey."""
        self.thumbnails = thumbnails
        self.waves = np.concatenate([_waves(window) for window in windows()])
        whole = self.waves[: len(PATTERNS)]
        turned = [_layouts(orient(thumbnails, turn), whole) for turn in range(len(ORIENTATIONS))]
        layouts = np.stack(turned, axis=1).reshape(-1, len(PATTERNS))
        # What all photos share, such as a leaf in the middle of a plain background, must not count.
        # A few photos say little about that, and would cancel their own layouts.
        doubt = 30 / len(thumbnails)
        self.mean = layouts.mean(axis=0) / (1 + doubt)
        variances, axes = np.linalg.eigh(np.cov(layouts[:: 1 + len(layouts) // 50_000], rowvar=False))
        self.whitening = (axes / np.sqrt(variances + (0.05 + doubt) / len(PATTERNS))).astype(np.float32)
        self.entries = self._whiten(layouts)
        self.centres = _cell_centres(self.entries)
        homes = _nearest(self.entries, self.centres, min(CELLS_PER_ENTRY, len(self.centres)))
        self.cells = [rows // homes.shape[1] for rows in _members(homes.ravel(), len(self.centres))]

    def pairs(self, photos: np.ndarray, families: np.ndarray) -> pd.DataFrame:
        """For each of `photos` (`outer`), those of other families (`inner`) most like a `window` of it."""
        batches = np.array_split(photos, -(-len(photos) // PHOTOS_AT_ONCE))
        found = pd.concat([self._search(batch, families) for batch in batches])
        found = found.sort_values("likeness", ascending=False, kind="stable")
        found["pair"] = np.minimum(found.outer, found.inner) * len(families) + np.maximum(
            found.outer, found.inner
        )
        found = found.drop_duplicates("pair")
        rank = np.minimum(found.groupby("outer").cumcount(), found.groupby("inner").cumcount())
        found = found[rank < PAIRS_PER_PHOTO]
        # Chance likenesses multiply faster than photos do, so the doubtful pairs are rationed.
        return found.head(max(int((found.likeness >= STRONG_LIKENESS).sum()), len(photos), 3000))

    def _search(self, photos: np.ndarray, families: np.ndarray) -> pd.DataFrame:
        views = self._whiten(_layouts(self.thumbnails[photos], self.waves))
        outer = np.repeat(photos, len(windows()))
        best = np.zeros(len(views), np.int64)
        likeness = np.zeros(len(views), np.float32)
        visitors = _members(_nearest(views, self.centres, 1).ravel(), len(self.centres))
        for cell, all_rows in zip(self.cells, visitors, strict=True):
            if not len(cell):
                continue
            entries, cell_families = self.entries[cell].T, families[cell // len(ORIENTATIONS)]
            for start in range(0, len(all_rows), 256):
                rows = all_rows[start : start + 256]
                scores = views[rows] @ entries
                top = scores.argmax(axis=1)
                own = np.flatnonzero(cell_families[top] == families[outer[rows]])
                scores[own] *= cell_families != families[outer[rows[own]], None]
                top[own] = scores[own].argmax(axis=1)
                best[rows], likeness[rows] = cell[top], scores[np.arange(len(rows)), top]
        rows = np.flatnonzero(likeness >= MIN_LIKENESS)
        rows = rows[np.argsort(-likeness[rows], kind="stable")]
        inner, orientation = np.divmod(best[rows], len(ORIENTATIONS))
        columns = {"outer": outer[rows], "inner": inner, "window": rows % len(windows())}
        found = pd.DataFrame({**columns, "orientation": orientation, "likeness": likeness[rows]})
        return found.drop_duplicates(["outer", "inner"])

    def _whiten(self, layouts: np.ndarray) -> np.ndarray:
        return _unit((layouts - self.mean) @ self.whitening)


def _layouts(thumbnails: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """(photos * windows, patterns): each window's coarse patterns, free of brightness and contrast."""
    batches = np.array_split(thumbnails.reshape(len(thumbnails), -1), 1 + len(thumbnails) // 1024)
    return np.concatenate(
        [_unit((batch.astype(np.float32) @ waves.T).reshape(-1, len(PATTERNS))) for batch in batches]
    )


def _waves(window: np.ndarray) -> np.ndarray:
    """(patterns, pixels): cosines that fade at the window's edge, where a slightly wrong one errs most."""
    rows, columns = (np.indices((SIDE, SIDE)).reshape(2, -1) + 0.5) / SIDE
    angles = np.pi * (np.linalg.inv(window) @ [columns, rows, np.ones_like(rows)])[:2].clip(0, 1)
    fade = np.sin(angles).prod(axis=0)
    cosines = np.cos(np.arange(ORDER + 1)[:, None, None] * angles)
    waves = np.stack([cosines[across, 0] * cosines[down, 1] for across, down in PATTERNS]) * fade
    return (waves - waves.sum(axis=1, keepdims=True) * fade / fade.sum()).astype(np.float32)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + 1e-6)


def _cell_centres(entries: np.ndarray) -> np.ndarray:
    """A few rounds of k-means on a sample. Balanced cells matter; the best ones do not."""
    count = max(1, min(len(entries) // CELL_SIZE, int(np.sqrt(len(entries) * CELLS_PER_ENTRY))))
    sample = entries[np.random.default_rng(0).permutation(len(entries))[: 64 * count]]
    centres = sample[:count].copy()
    for _ in range(5):
        np.add.at(centres, _nearest(sample, centres, 1).ravel(), sample)
        centres = _unit(centres)
    return centres


def _nearest(vectors: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    nearest = np.empty((len(vectors), count), np.int32)
    for start in range(0, len(vectors), 512):
        scores = vectors[start : start + 512] @ centres.T
        for rank in range(count):
            nearest[start : start + 512, rank] = top = scores.argmax(axis=1)
            scores[np.arange(len(scores)), top] = -np.inf
    return nearest


def _members(cells: np.ndarray, count: int) -> list[np.ndarray]:
    """For each cell, the positions in `cells` that name it."""
    return np.split(np.argsort(cells, kind="stable"), np.bincount(cells, minlength=count).cumsum()[:-1])
