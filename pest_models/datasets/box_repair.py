"""From boxes as they were written to pixel edges in the upright photo."""

import math

from pest_models.datasets.formats.labels import Box, Labels
from pest_models.datasets.problems import BOX_DROPPED, NOTED, REPAIRED, Fault

Frame = tuple[float, float]
Notes = list[tuple[str, str]]  # problem and action

SAME_SHAPE = 0.01  # resizing rounds each side to whole pixels
SLACK = 0.02  # share of a side by which a drawn box may overshoot the edge
DECIMALS = 3  # hides the float error of x + width, so that every format gives the same corners


def repair_boxes(labels: Labels, upright: Frame, orientation: int) -> tuple[list[Box], Notes]:
    """Raises Fault if there is no telling where the boxes belong."""
    notes: Notes = []
    boxes = [_ordered(box) for box in labels.boxes]
    if boxes != labels.boxes:
        notes.append(("a box has its corners swapped", REPAIRED))
    if labels.fractions:
        boxes = _scaled(boxes, (1, 1), upright)
    elif boxes:
        boxes = _in_upright_frame(boxes, labels.frame, upright, orientation, notes)

    width, height = upright
    kept: dict[tuple[object, ...], Box] = {}
    outside = clipped = 0
    for box in boxes:
        xmin, ymin, xmax, ymax = corners = tuple(round(corner, DECIMALS) for corner in box[1:5])
        inside = (max(xmin, 0.0), max(ymin, 0.0), min(xmax, width), min(ymax, height))
        key = (box.label, *inside)
        if xmin == xmax or ymin == ymax:
            notes.append((f"{_describe(box)} has no area", BOX_DROPPED))
        elif inside[0] >= inside[2] or inside[1] >= inside[3]:
            outside += 1
            notes.append((f"{_describe(box)} is outside the photo", BOX_DROPPED))
        elif key in kept:
            notes.append((f"{_describe(box)} is listed twice", BOX_DROPPED))
        else:
            clipped += inside != corners and math.dist(inside, corners) > 0.01  # more than YOLO's rounding
            kept[key] = Box(box.label, *inside, box.difficult, box.crowd)
    if outside > len(kept):
        raise Fault(f"{outside} of its {len(boxes)} boxes are outside the photo")
    if boxes and not kept:  # something is there, so it cannot serve as a photo of nothing
        raise Fault("none of its boxes has an area")
    if clipped:
        notes.append((f"{clipped} of its boxes ran past the edge: clipped", REPAIRED))
    return list(kept.values()), notes


def _in_upright_frame(
    boxes: list[Box], claimed: Frame | None, upright: Frame, orientation: int, notes: Notes
) -> list[Box]:
    stored = upright[::-1] if orientation >= 5 else upright
    if claimed is None:
        notes.append(("the annotation gives no size: the photo's own is used", REPAIRED))
        claimed = stored if not _fit(boxes, upright) and _fit(boxes, stored) else upright
    says = f"the annotation says {claimed[0]:g}x{claimed[1]:g}, the photo is {upright[0]:g}x{upright[1]:g}"

    if _same_shape(claimed, upright):
        frame = upright
        if orientation != 1 and stored == upright:
            notes.append(("EXIF turns the photo but not its shape: boxes taken as drawn upright", NOTED))
    elif _same_shape(claimed, stored) and (_fit(boxes, claimed) or not _fit(boxes, upright)):
        frame = stored
    elif _fit(boxes, upright) or not _fit(boxes, claimed):
        notes.append((f"{says}: boxes taken as written", REPAIRED))
        return boxes
    else:
        raise Fault(f"{says}, and the boxes fit only the first: it was cropped, stretched or turned")

    if claimed != frame:
        if _fit(boxes, claimed) or not _fit(boxes, frame):
            notes.append((f"{says}: boxes scaled", REPAIRED))
            boxes = _scaled(boxes, claimed, frame)
        else:
            notes.append((f"{says}: boxes taken as written", REPAIRED))
    if frame != upright:
        notes.append(("boxes were drawn before the EXIF rotation: turned with the photo", REPAIRED))
        boxes = [_turned(box, upright, orientation) for box in boxes]
    return boxes


def _turned(box: Box, upright: Frame, orientation: int) -> Box:
    """Orientations 5 to 8 swap the axes, then mirror none, one or both."""
    xmin, ymin, xmax, ymax = box.ymin, box.xmin, box.ymax, box.xmax
    if orientation in (6, 7):
        xmin, xmax = upright[0] - xmax, upright[0] - xmin
    if orientation in (7, 8):
        ymin, ymax = upright[1] - ymax, upright[1] - ymin
    return box._replace(xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax)


def _scaled(boxes: list[Box], old: Frame, new: Frame) -> list[Box]:
    x, y = new[0] / old[0], new[1] / old[1]
    return [Box(b.label, b.xmin * x, b.ymin * y, b.xmax * x, b.ymax * y, b.difficult, b.crowd) for b in boxes]


def _ordered(box: Box) -> Box:
    if box.xmin <= box.xmax and box.ymin <= box.ymax:
        return box
    (xmin, xmax), (ymin, ymax) = sorted((box.xmin, box.xmax)), sorted((box.ymin, box.ymax))
    return box._replace(xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax)


def _fit(boxes: list[Box], frame: Frame) -> bool:
    return all(box.xmax <= frame[0] * (1 + SLACK) and box.ymax <= frame[1] * (1 + SLACK) for box in boxes)


def _same_shape(one: Frame, other: Frame) -> bool:
    return math.isclose(one[0] / one[1], other[0] / other[1], rel_tol=SAME_SHAPE)


def _describe(box: Box) -> str:
    return f"the {box.label} box at {box.xmin:g},{box.ymin:g},{box.xmax:g},{box.ymax:g}"
