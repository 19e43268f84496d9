"""Finding and counting insects in a photo. Prediction, evaluation and validation all come through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pest_models.datasets.photos import open_photo
from pest_models.errors import PestflowError
from pest_models.inference.card import Card
from pest_models.inference.framing import Framing
from pest_models.inference.overlaps import areas, suppress
from pest_models.inference.runtime import Network, for_each_photo, load_network
from pest_models.metrics.counts import count_interval

LOWEST_SCORE = 0.05  # what AP is scored down to


class Detections(NamedTuple):
    """Best first."""

    boxes: np.ndarray  # (n, 4) in the photo's own pixels
    scores: np.ndarray
    labels: np.ndarray  # class indices

    def above(self, score: float) -> "Detections":
        return Detections(*(part[self.scores >= score] for part in self))


@dataclass(frozen=True)
class Detector:
    card: Card
    network: Network

    @classmethod
    def load(cls, folder: Path | str) -> "Detector":
        card = Card.load(Path(folder))
        if card.kind != "detector":
            raise PestflowError(f"{folder} holds a {card.kind}, not a detector")
        return cls(card, load_network(Path(folder), card))

    def detect(self, photo: Image.Image, min_score: float | None = None) -> Detections:
        """The insects in an upright RGB photo that score at least `min_score`, or the model's threshold."""
        min_score = self.card.thresholds["score"] if min_score is None else min_score
        # The floor does not follow the threshold, so that a box is the same whatever the threshold.
        floor = min(max(min_score, 1e-3), LOWEST_SCORE)
        framing = Framing(**self.card.preprocessing)
        found = []
        for window in framing.windows(photo):
            boxes, scores, labels = self.merge(self.candidates(window.pixels, floor), min_score, vote=True)
            boxes = boxes + np.tile(window.origin, 2)
            # Two windows may each place a box just across their seam: both keep it, and it is merged below.
            on_core = (boxes[:, 2:] >= window.core[:2]).all(1) & (boxes[:, :2] <= window.core[2:]).all(1)
            found.append(Detections(boxes[on_core], scores[on_core], labels[on_core]))
        boxes, scores, labels = (
            self.merge(joined(found), min_score, vote=False) if len(found) > 1 else found[0]
        )
        size = np.tile(photo.size, 2)
        boxes = (boxes * size / np.tile(framing.scaled_size(*photo.size), 2)).clip(0, size)
        on_photo = areas(boxes) > 0
        return Detections(boxes[on_photo], scores[on_photo], labels[on_photo])

    def detect_files(self, files: Sequence[Path], title: str) -> list[Detections]:
        """Down to the lowest score, for scoring."""
        return for_each_photo(lambda file: self.detect(open_photo(file), LOWEST_SCORE), files, title)

    def count_interval(self, count: int, label: str | None = None) -> tuple[int, int]:
        """Where the true count lies nine times in ten: of all insects, or of the class `label`."""
        thresholds = self.card.thresholds
        return count_interval(count, thresholds["spread_by_class"][label] if label else thresholds["spread"])

    def candidates(self, pixels: np.ndarray, floor: float) -> Detections:
        (boxes,), (scores,) = self.network(pixels[None])
        points, labels = np.nonzero(scores >= floor)
        return Detections(boxes[points].astype(float), scores[points, labels].astype(float), labels)

    def merge(self, found: Detections, min_score: float, *, vote: bool) -> Detections:
        """One box for each insect: across classes, but for the papers' recipes, which suppress by class."""
        settings = self.card.settings
        pools = found.labels * (settings["architecture"] != "td-det-fast")
        merged = [found.above(np.inf)]
        for pool in np.unique(pools):
            boxes, scores, labels = (part[pools == pool] for part in found)
            kept, voted = suppress(boxes, scores, settings["nms_iou"], min_score)
            merged.append(Detections(voted if vote else boxes[kept], scores[kept], labels[kept]))
        return joined(merged)


def joined(parts: list[Detections]) -> Detections:
    boxes, scores, labels = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(-scores, kind="stable")
    return Detections(boxes[order], scores[order], labels[order])
