"""Pairs of photos worth comparing closely, found without comparing every pair.

Each photo is indexed by its coarse layout in all eight orientations, and looked up by the layout of 81
windows that between them approach any crop. The index is cut into cells, and a window meets one cell.
"""

from itertools import product

import numpy as np
import pandas as pd

SIDE = 32
ORDER = 8  # the finest pattern in a layout, in half waves across the window
# (start, length) along one axis. Any crop of up to a fifth is within 2.5% of one, centre to centre.
SPANS = [(0.0, 1.0), *((start / 20, 0.9) for start in range(3)), *((start / 20, 0.8) for start in range(5))]
WINDOWS = list(product(SPANS, SPANS))  # rows, then columns
ORIENTATIONS = list(product((False, True), repeat=3))  # transposed, then upside down, then mirrored
CELL_SIZE = 512
CELLS_PER_ENTRY = 3  # so that a window which falls just across a cell's border still meets its entry
MIN_LIKENESS = 0.7
PAIRS_PER_PHOTO = 3
PHOTOS_AT_ONCE = 4096

_ORDERS = np.add.outer(np.arange(ORDER + 1), np.arange(ORDER + 1))
_ROWS, _COLUMNS = np.nonzero((_ORDERS > 0) & (_ORDERS <= ORDER))


def orient(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn or flip the last two axes."""
    transposed, upside_down, mirrored = ORIENTATIONS[orientation]
    pixels = pixels.swapaxes(-1, -2) if transposed else pixels
    return pixels[..., :: -1 if upside_down else 1, :: -1 if mirrored else 1]


class LayoutIndex:
    def __init__(self, thumbnails: np.ndarray) -> None:
        """`thumbnails` is (photos, 32, 32), grey."""
        self.thumbnails = thumbnails
        turned = [_layouts(orient(thumbnails, turn), SPANS[:1]) for turn in range(len(ORIENTATIONS))]
        layouts = np.stack(turned, axis=1).reshape(-1, len(_ROWS))
        # What all photos share, such as a leaf in the middle of a plain background, must not count.
        # A few photos say little about that, and would cancel their own layouts.
        doubt = 30 / len(thumbnails)
        self.mean = layouts.mean(axis=0) / (1 + doubt)
        variances, axes = np.linalg.eigh(np.cov(layouts[:: 1 + len(layouts) // 50_000], rowvar=False))
        self.whitening = (axes / np.sqrt(variances + (0.05 + doubt) / len(_ROWS))).astype(np.float32)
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
        return found[rank < PAIRS_PER_PHOTO]

    def _search(self, photos: np.ndarray, families: np.ndarray) -> pd.DataFrame:
        windows = self._whiten(_layouts(self.thumbnails[photos], SPANS))
        outer = np.repeat(photos, len(WINDOWS))
        best = np.zeros(len(windows), np.int64)
        likeness = np.zeros(len(windows), np.float32)
        visitors = _members(_nearest(windows, self.centres, 1).ravel(), len(self.centres))
        for cell, all_rows in zip(self.cells, visitors, strict=True):
            if not len(cell):
                continue
            entries, cell_families = self.entries[cell].T, families[cell // len(ORIENTATIONS)]
            for start in range(0, len(all_rows), 256):
                rows = all_rows[start : start + 256]
                scores = windows[rows] @ entries
                top = scores.argmax(axis=1)
                own = np.flatnonzero(cell_families[top] == families[outer[rows]])
                scores[own] *= cell_families != families[outer[rows[own]], None]
                top[own] = scores[own].argmax(axis=1)
                best[rows], likeness[rows] = cell[top], scores[np.arange(len(rows)), top]
        rows = np.flatnonzero(likeness >= MIN_LIKENESS)
        rows = rows[np.argsort(-likeness[rows], kind="stable")]
        inner, orientation = np.divmod(best[rows], len(ORIENTATIONS))
        columns = {"outer": outer[rows], "inner": inner, "window": rows % len(WINDOWS)}
        found = pd.DataFrame({**columns, "orientation": orientation, "likeness": likeness[rows]})
        return found.drop_duplicates(["outer", "inner"])

    def _whiten(self, layouts: np.ndarray) -> np.ndarray:
        return _unit((layouts - self.mean) @ self.whitening)


def _layouts(thumbnails: np.ndarray, spans: list[tuple[float, float]]) -> np.ndarray:
    """(photos * windows, patterns): each window's coarse patterns, free of brightness and contrast."""
    waves = np.concatenate([_waves(*span) for span in spans])
    layouts = []
    for start in range(0, len(thumbnails), 256):
        spectra = waves @ thumbnails[start : start + 256].astype(np.float32) @ waves.T
        spectra = spectra.reshape(-1, len(spans), ORDER + 1, len(spans), ORDER + 1).swapaxes(2, 3)
        layouts.append(_unit(spectra[..., _ROWS, _COLUMNS].reshape(-1, len(_ROWS))))
    return np.concatenate(layouts)


def _waves(start: float, length: float) -> np.ndarray:
    """(orders, 32) cosines over a span. They fade at its ends, where a slightly wrong span errs most."""
    position = ((np.arange(SIDE) + 0.5) / SIDE - start) / length
    fade = np.sin(np.pi * position.clip(0, 1))
    fade /= fade.sum()
    waves = np.cos(np.pi * np.outer(np.arange(ORDER + 1), position)) * fade
    waves[1:] -= waves[1:].sum(axis=1, keepdims=True) * fade
    return waves.astype(np.float32)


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
