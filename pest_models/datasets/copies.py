"""What becomes of each set of copies: one is kept, unless their labels disagree."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pest_models.datasets import signatures
from pest_models.datasets.duplicates import Link
from pest_models.datasets.splits import rank
from pest_models.datasets.tables import CORNERS, DUPLICATE, SET_ASIDE, USED, Dataset

CONFLICTING_LABELS = "copies of one photo have different labels"
DIFFERENT_BOXES = "its boxes differ from those of its copy"
BOX_TOLERANCE = 0.25  # of the box's side: one object boxed twice differs by less
ALIGNMENT_TOLERANCE = 0.005  # of the photo's side


def settle_copies(used: Dataset, links: list[Link]) -> tuple[pd.DataFrame, list[tuple[str, str, str]]]:
    """The `status` and `duplicate_of` of each photo, and the problems (path, problem, action) behind them."""
    images = used.images
    paths, labels, splits = images.path.tolist(), images.label.tolist(), images.split.tolist()
    status, duplicate_of = [USED] * len(images), [""] * len(images)
    problems = []
    boxes = _Boxes(used)
    merit = _Merit(used)
    for frames in _sets([link for link in links if link.is_copy]):
        best = merit.best(frames)
        named = sorted({labels[photo] for photo in frames} - {""})
        for photo in sorted(frames):
            path = paths[photo]
            if photo != best:
                status[photo], duplicate_of[photo] = DUPLICATE, paths[best]
            if len(named) > 1:
                status[photo] = SET_ASIDE
                problems.append((path, f"{CONFLICTING_LABELS}: {', '.join(named)}", SET_ASIDE))
            elif photo != best:
                leaks = splits[photo] and splits[photo] != splits[best]
                where = f", which the source has in {splits[best]}" if leaks else ""
                problems.append((path, f"a copy of {paths[best]}{where}", DUPLICATE))
                if boxes.differ(best, photo, np.linalg.inv(frames[best]) @ frames[photo]):
                    problems.append((path, f"{DIFFERENT_BOXES} {paths[best]}, whose boxes are used", "noted"))
    return pd.DataFrame({"status": status, "duplicate_of": duplicate_of}, dtype="str"), problems


def _sets(links: list[Link]) -> Iterator[dict[int, np.ndarray]]:
    """Each set of copies, as the transform of every member into one frame that they share."""
    neighbours: dict[int, list[tuple[int, np.ndarray]]] = defaultdict(list)
    for link in links:
        neighbours[link.outer].append((link.inner, link.transform))
        neighbours[link.inner].append((link.outer, np.linalg.inv(link.transform)))
    while neighbours:
        start, _ = next(reversed(neighbours.items()))
        frames, reached = {start: np.eye(3)}, [start]
        for photo in reached:
            for other, transform in neighbours.pop(photo):
                if other not in frames:
                    frames[other] = frames[photo] @ transform
                    reached.append(other)
        yield frames


class _Merit:
    """The best copy: a source's held-out one, a labelled one, the widest, the largest, the least worn."""

    def __init__(self, used: Dataset) -> None:
        images = used.images
        labelled = (images.label != "") | images.path.isin(used.boxes.path)
        self.first = list(zip(rank(images.split).clip(0), labelled, strict=True))
        self.pixels = (images.width * images.height).tolist()
        self.sizes, self.paths = images["size"].tolist(), images.path.tolist()
        self.signatures = images.signature.to_numpy()

    def best(self, frames: dict[int, np.ndarray]) -> int:
        views = {photo: abs(np.linalg.det(frame)) for photo, frame in frames.items()}
        burnt = {photo: signatures.quality(self.signatures[photo]).burnt for photo in frames}
        largest = max(self.pixels[photo] for photo in frames)
        widest, least_burnt = max(views.values()), min(burnt.values())
        return max(
            sorted(frames, key=lambda photo: (len(self.paths[photo]), self.paths[photo])),
            key=lambda photo: (
                *self.first[photo],
                self.pixels[photo] > largest / 2,
                views[photo] > 0.98 * widest,
                self.pixels[photo],
                burnt[photo] < least_burnt + 0.005,
                self.sizes[photo],
            ),
        )


class _Boxes:
    def __init__(self, used: Dataset) -> None:
        photo = pd.Index(used.images.path).get_indexer(used.boxes.path)
        sides = used.images[["width", "height", "width", "height"]].to_numpy()[photo]
        self.corners = used.boxes[CORNERS].to_numpy() / sides
        self.signatures = used.images.signature.to_numpy()
        self.labels = pd.factorize(used.boxes.label)[0]
        self.rows = pd.Series(photo).groupby(photo).indices

    def differ(self, kept: int, copy: int, transform: np.ndarray) -> bool:
        """`transform` leads from the thumbnail of `copy` to that of `kept`."""
        return self._unmatched(copy, kept, transform) or self._unmatched(kept, copy, np.linalg.inv(transform))

    def _unmatched(self, photo: int, other: int, transform: np.ndarray) -> bool:
        """Whether a box of `photo` that `other` shows whole has no like among those of `other`."""
        # Boxes are cut to what both photos show, as a crop would have cut them.
        low, high = np.tile(np.sort(transform[:2] @ [[0, 1], [0, 1], [1, 1]], axis=1).T, 2)
        targets = self._moved(other, np.eye(3)).clip(low, high)
        target_labels = self.labels[self.rows.get(other, [])]
        for box, label in zip(
            self._moved(photo, transform), self.labels[self.rows.get(photo, [])], strict=True
        ):
            if box.min() < -ALIGNMENT_TOLERANCE or box.max() > 1 + ALIGNMENT_TOLERANCE:
                continue
            if np.minimum(box[2:], 1 - box[:2]).min() < 3 * ALIGNMENT_TOLERANCE:  # a crop may drop a sliver
                continue
            slack = np.tile(box[2:] - box[:2], 2) * BOX_TOLERANCE + ALIGNMENT_TOLERANCE
            if not ((np.abs(targets - box) <= slack).all(axis=1) & (target_labels == label)).any():
                return True
        return False

    def _moved(self, photo: int, transform: np.ndarray) -> np.ndarray:
        """The photo's boxes, taken into its thumbnail and from there through `transform`."""
        transform = transform @ np.linalg.inv(signatures.frame(self.signatures[photo]))
        corners = self.corners[self.rows.get(photo, [])].reshape(-1, 2, 2)
        return np.sort(corners @ transform[:2, :2].T + transform[:2, 2], axis=1).reshape(-1, 4)
