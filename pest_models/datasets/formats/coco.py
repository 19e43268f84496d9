"""COCO: one JSON file for many photos, often one for each split."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pest_models.datasets.file_names import most_held_out
from pest_models.datasets.formats.contents import Contents
from pest_models.datasets.formats.labels import Box, Labels, claimed_frame, is_set, number
from pest_models.datasets.problems import SET_ASIDE, Fault

MAX_MEGABYTES = 1000
SECTIONS = ("images", "annotations", "categories")


def read_coco(contents: Contents) -> dict[str, Labels]:
    by_photo: dict[str, Labels] = {}
    origins: dict[str, str] = {}
    for file in contents.ending_in(".json"):
        try:
            document = _load(contents, file)
        except Fault as fault:
            contents.give_up_on(file, str(fault))
            continue
        if document is None:
            continue
        contents.explained.add(file)
        for photo, labels in _photos(contents, file, document):
            if earlier := by_photo.get(photo):
                labels.split = most_held_out(earlier.split, labels.split)
                if earlier.fault or sorted(earlier.boxes) != sorted(labels.boxes):
                    labels.fault = earlier.fault or f"{origins[photo]} and {file} label it differently"
            by_photo[photo], origins[photo] = labels, file
    return by_photo


def _load(contents: Contents, file: str) -> dict[str, Any] | None:
    document = contents.read_json(file, MAX_MEGABYTES)
    if not isinstance(document, dict) or not all(isinstance(document.get(s), list) for s in SECTIONS):
        return None
    if not all(isinstance(entry, dict) for section in SECTIONS for entry in document[section]):
        raise Fault("its images, annotations and categories are not all objects")
    return document if document["annotations"] or document["categories"] else None


def _photos(contents: Contents, file: str, document: dict[str, Any]) -> Iterator[tuple[str, Labels]]:
    classes = {_id(entry.get("id")): str(entry.get("name") or "").strip() for entry in document["categories"]}
    annotations = defaultdict(list)
    for annotation in document["annotations"]:
        annotations[_id(annotation.get("image_id"))].append(annotation)
    names = defaultdict(set)
    for image in document["images"]:
        names[_id(image.get("id"))].add(str(image.get("file_name")))
    for image_id in sorted(annotations.keys() - names.keys()):
        contents.report(file, f"boxes belong to image {image_id}, which it does not list", SET_ASIDE)

    split = contents.index.split_of_file(file)
    for image in document["images"]:
        image_id, name = _id(image.get("id")), str(image.get("file_name") or image.get("coco_url"))
        if (photo := contents.only(contents.index.find(name, file), file, f"the photo {name}")) is None:
            continue
        labels = Labels(frame=claimed_frame(image.get("width"), image.get("height")), split=split)
        try:
            if len(names[image_id]) > 1:
                raise Fault(f"another photo has the same id, {image_id}")
            labels.boxes = [_box(annotation, classes) for annotation in annotations.get(image_id, ())]
        except Fault as fault:
            labels.fault = f"{file}: {fault}"
        yield photo, labels


def _box(annotation: dict[str, Any], classes: dict[str, str]) -> Box:
    label = classes.get(_id(annotation.get("category_id")))
    if not label:
        raise Fault(f"category {annotation.get('category_id')} has no name")
    box = annotation.get("bbox")
    if not isinstance(box, list) or len(box) != 4:
        raise Fault(f"annotation {annotation.get('id')} has no bbox of four numbers")
    x, y, width, height = (number(value, "a bbox value") for value in box)
    attributes = annotation.get("attributes")  # where CVAT keeps VOC's flag
    flags = annotation | attributes if isinstance(attributes, dict) else annotation
    difficult = is_set(flags.get("difficult")) or is_set(flags.get("ignore"))
    return Box(label, x, y, x + width, y + height, difficult, is_set(annotation.get("iscrowd")))


def _id(value: object) -> str:
    """Tools write 7, 7.0 and "7"."""
    return str(value).strip().removesuffix(".0")
