"""LabelMe: one JSON file a photo, under the photo's name. A shape counts as the box around it."""

import math
from collections import defaultdict
from typing import Any

from pest_models.datasets.formats.contents import Contents
from pest_models.datasets.formats.labels import Box, Labels, claimed_frame, is_set, number
from pest_models.datasets.problems import Fault

MAX_MEGABYTES = 200  # a file may hold its photo too
WITHOUT_EXTENT = ("point", "points", "line", "linestrip")


def read_labelme(contents: Contents) -> dict[str, Labels]:
    paired = contents.index.pair(dict.fromkeys(contents.ending_in(".json"), ""))
    labels, damaged = {}, {}
    for file in filter(paired.get, paired):
        try:
            document = contents.read_json(file, MAX_MEGABYTES)
        except Fault as fault:
            damaged[file] = Labels(fault=str(fault))
            continue
        if isinstance(document, dict) and isinstance(document.get("shapes"), list):
            frame = claimed_frame(document.get("imageWidth"), document.get("imageHeight"))
            try:
                labels[file] = Labels(boxes=_boxes(document["shapes"]), frame=frame)
            except Fault as fault:
                labels[file] = Labels(fault=str(fault))
    # Without a sound one beside it, a damaged file could have been anything.
    return contents.assign(labels | damaged, paired) if labels else {}


def _boxes(shapes: list[Any]) -> list[Box]:
    """Shapes with the same label and `group_id` are parts of one object."""
    objects = defaultdict(list)
    for position, shape in enumerate(shapes, start=1):
        try:
            box = _box(shape)
        except Fault as fault:
            raise Fault(f"shape {position}: {fault}") from None
        group = shape.get("group_id")
        objects[position if group is None else (box.label, str(group))].append(box)
    return [_around(parts) for parts in objects.values()]


def _box(shape: Any) -> Box:
    if not isinstance(shape, dict) or not (label := str(shape.get("label") or "").strip()):
        raise Fault("it has no label")
    kind, written = str(shape.get("shape_type")).lower(), shape.get("points")
    if kind in WITHOUT_EXTENT:
        raise Fault(f"it is a {kind}, which gives no box")
    if not (isinstance(written, list) and len(written) > 1) or not all(
        isinstance(point, list) and len(point) == 2 for point in written
    ):
        raise Fault("it needs two or more points of x and y")
    points = [(number(x, "x"), number(y, "y")) for x, y in written]
    if kind == "circle":  # its centre, and a point on its rim
        (x, y), radius = points[0], math.dist(*points[:2])
        points = [(x - radius, y - radius), (x + radius, y + radius)]
    flags = shape.get("flags")
    difficult = is_set((shape | flags if isinstance(flags, dict) else shape).get("difficult"))
    return _around([Box(label, x, y, x, y, difficult) for x, y in points])


def _around(parts: list[Box]) -> Box:
    labels, xmin, ymin, xmax, ymax, difficult, _ = zip(*parts, strict=True)
    return Box(labels[0], min(xmin), min(ymin), max(xmax), max(ymax), any(difficult))
