"""COCO's average precision, without its cap on detections, from matches that can be resampled by photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pest_models.datasets.tables import CORNERS, Dataset
from pest_models.inference.detector import Detections
from pest_models.inference.overlaps import areas, shared_areas

IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
SIZES = {"all": (0, np.inf), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
COCO_CAP = 100
MISS, HIT, NEITHER = 0, 1, 2


class Truth(NamedTuple):
    """One photo's labelled boxes."""

    boxes: np.ndarray
    labels: np.ndarray  # class indices; -1 for a class that the model lacks
    ignored: np.ndarray  # difficult or crowd
    crowd: np.ndarray


def truths_of(dataset: Dataset, classes: Sequence[str]) -> list[Truth]:
    """In the order of the dataset's photos."""
    table = dataset.boxes
    columns = (
        table[CORNERS].to_numpy(float),
        table.label.map({name: index for index, name in enumerate(classes)}).fillna(-1).to_numpy(int),
        (table.difficult | table.crowd).to_numpy(bool),
        table.crowd.to_numpy(bool),
    )
    rows = table.groupby("path").indices
    return [Truth(*(column[rows.get(path, [])] for column in columns)) for path in dataset.images.path]


def match(found: np.ndarray, truth: Truth, sizes: tuple[float, float], ious: np.ndarray) -> np.ndarray:
    """HIT, MISS or NEITHER (IoUs, n) for one class's boxes `found`, best first, by COCO's rules."""
    ignored = truth.ignored | outside(truth.boxes, sizes)
    outcomes = np.tile(np.where(outside(found, sizes), NEITHER, MISS), (len(ious), 1)).astype(np.int8)
    taken = np.zeros((len(ious), len(ignored)), bool)
    rows, true_areas = np.arange(len(ious)), areas(truth.boxes)
    for start in range(0, len(found), 512):  # bounds the table of overlaps
        boxes = found[start : start + 512, None]
        shared = shared_areas(boxes, truth.boxes)
        overlaps = shared / np.where(truth.crowd, areas(boxes), areas(boxes) + true_areas - shared)
        for index in np.flatnonzero((overlaps >= ious[0]).any(1)):
            near = np.flatnonzero(overlaps[index] >= ious[0])[::-1]  # of equals, COCO takes the last
            open_ = (overlaps[index, near] >= ious[:, None]) & (~taken[:, near] | truth.crowd[near])
            best = near[np.where(open_, overlaps[index, near] + 2 * ~ignored[near], 0).argmax(1)]
            matched = open_.any(1)
            taken[rows[matched], best[matched]] = True
            outcomes[matched, start + index] = np.where(ignored[best[matched]], NEITHER, HIT)
    return outcomes


def outside(boxes: np.ndarray, sizes: tuple[float, float]) -> np.ndarray:
    return (areas(boxes) < sizes[0]) | (areas(boxes) > sizes[1])


@dataclass(frozen=True)
class Ranking:
    """One class's detections over all photos, best first."""

    outcomes: np.ndarray  # (IoUs, n)
    photos: np.ndarray  # (n,) where each was found
    places: np.ndarray  # (n,) its rank within that photo
    wanted: np.ndarray  # (photos,) boxes there were to find

    def curve(
        self, iou: int = 0, *, cap: float = np.inf, times: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """Precision at RECALLS (Eq. 7, 8) and the recall reached, counting each photo `times` times."""
        times = np.ones(len(self.wanted)) if times is None else times
        wanted = times @ self.wanted
        if not wanted:
            return np.full(len(RECALLS), np.nan), np.nan
        weights = times[self.photos] * (self.places < cap)
        hits, misses = (np.cumsum(weights * (self.outcomes[iou] == kind)) for kind in (HIT, MISS))
        precision = np.append(hits / np.maximum(hits + misses, 1), 0)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        return envelope[np.searchsorted(hits / wanted, RECALLS)], hits.max(initial=0) / wanted


def rank(
    found: Sequence[Detections],
    truths: Sequence[Truth],
    label: int,
    size: str = "all",
    ious: np.ndarray = IOUS,
) -> Ranking:
    outcomes, scores, wanted = [], [], []
    for detections, whole in zip(found, truths, strict=True):
        truth = Truth(*(column[whole.labels == label] for column in whole))
        outcomes.append(match(detections.boxes[detections.labels == label], truth, SIZES[size], ious))
        scores.append(detections.scores[detections.labels == label])
        wanted.append((~truth.ignored & ~outside(truth.boxes, SIZES[size])).sum())
    order = np.argsort(-np.concatenate(scores), kind="stable")
    photos = np.repeat(np.arange(len(scores)), [len(photo) for photo in scores])
    places = np.concatenate([np.arange(len(photo)) for photo in scores])
    return Ranking(np.concatenate(outcomes, axis=1)[:, order], photos[order], places[order], np.array(wanted))


def mean_of_known(values: Sequence[float]) -> float:
    """A class with nothing to find has no say. NaN if none has."""
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else np.nan


def average_precision(
    rankings: Sequence[Ranking],
    ious: Sequence[int] = (0,),
    *,
    cap: float = np.inf,
    times: np.ndarray | None = None,
) -> float:
    """Eq. 9, averaged over classes and over indices into IOUS: AP50 unless told otherwise."""
    return mean_of_known([one.curve(iou, cap=cap, times=times)[0].mean() for one in rankings for iou in ious])


def ap50(found: Sequence[Detections], truths: Sequence[Truth], classes: int) -> float:
    return average_precision([rank(found, truths, label, ious=IOUS[:1]) for label in range(classes)])


def precision_metrics(by_size: dict[str, list[Ranking]]) -> dict[str, float]:
    """From some classes' rankings at every one of SIZES."""
    every, rankings = range(len(IOUS)), by_size["all"]
    return {
        "ap50": average_precision(rankings),
        "ap": average_precision(rankings, every),
        "ap75": average_precision(rankings, [5]),
        **{f"ap_{size}": average_precision(by_size[size], every) for size in SIZES if size != "all"},
        "recall": mean_of_known([one.curve(iou)[1] for one in rankings for iou in every]),
        "ap50_capped": average_precision(rankings, cap=COCO_CAP),
        "ap_capped": average_precision(rankings, every, cap=COCO_CAP),
    }
