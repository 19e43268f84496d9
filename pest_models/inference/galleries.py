"""Pictures of a model's worst errors, and of the labels it contradicts most confidently."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.optimize import linear_sum_assignment

from pest_models.datasets.photos import open_photo
from pest_models.datasets.tables import CORNERS, Dataset
from pest_models.inference.drawing import draw_boxes, scaled, with_heat_map
from pest_models.inference.overlaps import areas, shared_areas

if TYPE_CHECKING:
    from pest_models.inference.classifier import Diagnosis
    from pest_models.inference.detector import Detections

WORST, SUSPECT = "worst", "suspect"
FOUND, EXTRA, MISSED = "#00e5ff", "#ffd400", "#ff2d95"
WHOLE_PHOTOS, CLOSE_UPS = 6, 12
WHOLE_SIDE, CLOSE_UP_SIDE, LEAF_SIDE = 800, 240, 320
CLOSE_UPS_A_PHOTO, MOST_ZOOM = 2, 5
# Looser than AP's 0.5: two pixels' shift on a tiny insect is no error that a reader should be shown.
SAME_INSECT_IOU = 0.2
CONFIDENT = 0.9


@dataclass(frozen=True)
class Picture:
    gallery: str
    path: str
    caption: str
    image: Image.Image


@dataclass(frozen=True)
class Comparison:
    """One photo's detections beside its labels."""

    path: str
    labelled: np.ndarray  # (n, 4)
    labels: list[str]
    found: "Detections"
    partner: np.ndarray  # for each detection, the index of its label, or -1
    extra: np.ndarray  # mask of the detections that match nothing, not even an ignored box

    @property
    def missed(self) -> np.ndarray:
        return np.delete(self.labelled, self.partner[self.partner >= 0], axis=0)

    @property
    def errors(self) -> int:
        return len(self.missed) + int(self.extra.sum())


def write_galleries(
    folder: Path, dataset: Dataset, answers: Mapping[str, Any], classes: Sequence[str]
) -> None:
    """Write the pictures and their index.json. `answers` holds `Detections` or a `Diagnosis` by path."""
    photos = dataset.images.set_index("path").loc[sorted(answers)]
    files = {path: dataset.root / file for path, file in photos.file.items()}
    if all(hasattr(answer, "boxes") for answer in answers.values()):
        boxes = dict(list(dataset.boxes.groupby("path")))
        compared = [_compare(path, boxes.get(path, dataset.boxes[:0]), answers[path]) for path in files]
        pictures = [*_worst_counts(compared, files), *_suspect_boxes(compared, files, classes)]
    else:
        pictures = list(_wrong_diagnoses(answers, photos.label.to_dict(), files))
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, picture in enumerate(pictures, start=1):
        file = f"{number:02}.jpg"
        picture.image.save(folder / file, quality=80, subsampling=0)
        rows.append((picture.gallery, file, picture.path, photos.split[picture.path], picture.caption))
    index = pd.DataFrame(rows, columns=["gallery", "file", "path", "split", "caption"])
    index.to_json(folder / "index.json", orient="records", indent=2)


def _compare(path: str, boxes: pd.DataFrame, found: "Detections") -> Comparison:
    counted, crowds = boxes[~(boxes.difficult | boxes.crowd)], boxes[boxes.difficult | boxes.crowd]
    labelled = counted[CORNERS].to_numpy(float)
    shared, area = shared_areas(found.boxes[:, None], labelled), areas(found.boxes)[:, None]
    iou = shared / np.maximum(area + areas(labelled) - shared, 1e-9)
    iou[iou < SAME_INSECT_IOU] = 0
    detections, labels = linear_sum_assignment(iou, maximize=True)
    partner = np.full(len(found.boxes), -1)
    partner[detections] = np.where(iou[detections, labels] > 0, labels, -1)
    ignored = (shared_areas(found.boxes[:, None], crowds[CORNERS].to_numpy(float)) > area / 2).any(axis=1)
    return Comparison(path, labelled, counted.label.tolist(), found, partner, (partner < 0) & ~ignored)


def _worst_counts(compared: list[Comparison], files: Mapping[str, Path]) -> Iterator[Picture]:
    for photo in sorted(compared, key=lambda photo: -photo.errors)[:WHOLE_PHOTOS]:
        if not photo.errors:
            return
        boxes, missed = photo.found.boxes, photo.missed
        hits, extra = boxes[photo.partner >= 0], boxes[photo.extra]
        layers = {FOUND: hits, EXTRA: extra, MISSED: missed}
        canvas = _zoomed(files[photo.path], np.vstack([extra, missed]), layers, WHOLE_SIDE)
        caption = f"{len(photo.labelled)} labelled: {len(missed)} missed, {len(extra)} extra"
        yield Picture(WORST, photo.path, caption, canvas)


def _suspect_boxes(
    compared: list[Comparison], files: Mapping[str, Path], classes: Sequence[str]
) -> Iterator[Picture]:
    suspects = []
    for photo in compared:
        disputed = []
        for index in np.argsort(-photo.found.scores, kind="stable"):
            seen, partner = classes[photo.found.labels[index]], photo.partner[index]
            if photo.extra[index]:
                disputed.append((photo, index, f"No label; model sees {seen}"))
            elif partner >= 0 and photo.labels[partner] != seen:
                disputed.append((photo, index, f"Labelled {photo.labels[partner]}; model sees {seen}"))
        suspects += disputed[:CLOSE_UPS_A_PHOTO]
    suspects.sort(key=lambda suspect: -suspect[0].found.scores[suspect[1]])
    for photo, index, dispute in suspects[:CLOSE_UPS]:
        box = photo.found.boxes[[index]]
        close_up = _zoomed(files[photo.path], box, {FOUND: photo.labelled, EXTRA: box}, CLOSE_UP_SIDE)
        yield Picture(SUSPECT, photo.path, f"{dispute} (score {photo.found.scores[index]:.2f})", close_up)


def _zoomed(
    file: Path, focus: np.ndarray, layers: Mapping[str, np.ndarray], longest_side: int
) -> Image.Image:
    """The part of the photo around the boxes in `focus`, with each layer's boxes in its colour."""
    image = open_photo(file)
    first, last = focus[:, :2].min(axis=0), focus[:, 2:].max(axis=0)
    margin = 3 * (focus[:, 2:] - focus[:, :2]).max()
    size = np.minimum(max((last - first).max() + margin, longest_side / MOST_ZOOM), image.size).astype(int)
    corner = np.clip((first + last - size) / 2, 0, image.size - size).astype(int)
    canvas = scaled(image.crop((*corner.tolist(), *(corner + size).tolist())), longest_side)
    for colour, boxes in layers.items():
        draw_boxes(
            canvas, (boxes - np.tile(corner, 2)) * canvas.width / size[0], [colour] * len(boxes), width=2
        )
    return canvas


def _wrong_diagnoses(
    answers: Mapping[str, "Diagnosis"], labels: Mapping[str, str], files: Mapping[str, Path]
) -> Iterator[Picture]:
    wrong = [path for path in files if answers[path].label != labels[path]]
    wrong.sort(key=lambda path: -answers[path].confidence)
    suspect = [path for path in wrong if answers[path].confidence >= CONFIDENT and not answers[path].unsure]
    for gallery, paths in ((WORST, wrong), (SUSPECT, suspect)):
        for path in paths[:CLOSE_UPS]:
            answer = answers[path]
            image = scaled(open_photo(files[path], at_least=LEAF_SIDE), LEAF_SIDE)
            doubt = ", unsure" if answer.unsure else ""
            caption = f"Labelled {labels[path]}; model says {answer.label} ({answer.confidence:.0%}{doubt})"
            # A label is judged on the bare leaf, an error by where the model looked.
            yield Picture(
                gallery, path, caption, with_heat_map(image, answer.heat_map) if gallery == WORST else image
            )
