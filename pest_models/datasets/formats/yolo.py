"""YOLO: one text file a photo, with a class number and shares of the photo on each line."""

import re
from dataclasses import dataclass, field
from functools import cache

from pest_models.datasets.file_names import file_of, folder_of, suffix_of
from pest_models.datasets.formats.contents import Contents
from pest_models.datasets.formats.labels import Box, Labels, number
from pest_models.datasets.problems import NOTED, Fault
from pest_models.errors import PestflowError

MAX_MEGABYTES = 20
NAME_LISTS = ("classes.txt", "labels.txt", "names.txt", "predefined_classes.txt")
BOX_LINE = re.compile(r"^\s*\d[\d.]*([ \t,;]+[-+.\de]+){4}", re.IGNORECASE | re.MULTILINE)
LARGEST_SHARE = 1.5  # beyond it, the numbers are pixels


@dataclass(frozen=True)
class Description:
    """From data.yaml, or from a list of names."""

    file: str
    names: dict[int, str]
    keypoints: bool = False
    folders: dict[str, list[str]] = field(default_factory=dict)  # of each split


def read_yolo(contents: Contents, background: bool) -> dict[str, Labels]:
    """With `background`, a photo without a label file has no objects, as YOLO has it."""
    texts: dict[str, str | Fault] = {}
    for file in contents.ending_in(".txt"):
        try:
            texts[file] = contents.read_text(file, MAX_MEGABYTES)
        except Fault as fault:
            texts[file] = fault
    paired = contents.index.pair(dict.fromkeys(texts, ""))
    boxed = {file for file, text in texts.items() if isinstance(text, str) and BOX_LINE.search(text)}
    empty = {file for file, text in texts.items() if isinstance(text, str) and not text.strip()}
    if not any(paired[file] for file in boxed or empty):
        return {}

    descriptions = _descriptions(contents, [file for file in texts if not paired[file]])

    @cache
    def description_for(folder: str) -> Description | None:
        if not descriptions:
            return None
        above = [d for d in descriptions if f"{folder}/".startswith(d.file.removesuffix(file_of(d.file)))]
        depth = max((d.file.count("/") for d in above), default=0)
        first, *others = [d for d in above if d.file.count("/") == depth] or descriptions
        for other in others:
            if other.names != first.names:
                raise PestflowError(
                    f"{contents.name}: {first.file} and {other.file} name the classes differently"
                )
        return first

    labels = {}
    for file, text in texts.items():
        if paired[file] or file in boxed:
            try:
                if isinstance(text, Fault):
                    raise text
                labels[file] = Labels(boxes=_boxes(text, description_for(folder_of(file))), fractions=True)
            except Fault as fault:
                labels[file] = Labels(fault=str(fault))
    if not descriptions:
        contents.report(next(iter(labels)), "no data.yaml or classes.txt: classes go by their numbers", NOTED)
    by_photo = contents.assign(labels, paired)

    if background:  # but a whole split without label files is unlabelled
        labelled_splits = {contents.index.split_of(photo) for photo in by_photo}
        unsure = {photo for found in paired.values() for photo in found}
        for photo in contents.index.photos:
            if photo not in unsure and contents.index.split_of(photo) in labelled_splits:
                by_photo[photo] = Labels()
                contents.report(photo, "no label file, which in YOLO means no objects", NOTED)
    for photo, own in by_photo.items():
        if (
            not own.split
            and not contents.index.split_of(photo)
            and (description := description_for(folder_of(photo)))
        ):
            splits = [
                s for s, folders in description.folders.items() if any(f in f"/{photo}" for f in folders)
            ]
            own.split = splits[0] if len(splits) == 1 else ""
    return by_photo


def _boxes(text: str, description: Description | None) -> list[Box]:
    boxes = []
    for line_number, line in enumerate(text.splitlines(), start=1):
        cells = line.partition("#")[0].replace(";", " ").replace(", ", " ").split()
        if len(cells) == 1:
            cells = cells[0].split(",")
        if cells:
            try:
                boxes.append(_box([number(cell, "a value") for cell in cells], description))
            except Fault as fault:
                raise Fault(f"line {line_number}: {fault}") from None
    return boxes


def _box(values: list[float], description: Description | None) -> Box:
    class_number, *shares = values
    if class_number < 0 or not class_number.is_integer():
        raise Fault(f"{class_number:g} is not a class number")
    label = description.names.get(int(class_number)) if description else str(int(class_number))
    if not label:
        raise Fault(f"class {class_number:g} is not in the list of names")
    if len(shares) == 5 or (description and description.keypoints):  # a score or keypoints follow the box
        shares = shares[:4]
    if len(shares) < 4 or len(shares) % 2:
        raise Fault("it is neither a box nor a polygon")
    if max(shares) > LARGEST_SHARE:
        raise Fault("the numbers are not shares of the photo, from 0 to 1")
    if len(shares) > 4:
        return Box(label, min(shares[::2]), min(shares[1::2]), max(shares[::2]), max(shares[1::2]))
    x, y, width, height = shares
    return Box(label, x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _descriptions(contents: Contents, spare_texts: list[str]) -> list[Description]:
    lists = [file for file in spare_texts if file_of(file).lower() in NAME_LISTS]
    descriptions = []
    for file in contents.ending_in(".yaml", ".yml", ".names", ".labels") + lists:
        try:
            text = contents.read_text(file, MAX_MEGABYTES)
            if suffix_of(file) in (".yaml", ".yml"):
                description = _from_yaml(file, text)
            else:
                description = Description(file, dict(enumerate(map(str.strip, text.strip().splitlines()))))
        except Fault as fault:
            raise PestflowError(
                f"{contents.name}: the class names in {file} cannot be read: {fault}"
            ) from None
        if description:
            descriptions.append(description)
            contents.explained.add(file)
    return descriptions


def _from_yaml(file: str, text: str) -> Description | None:
    import yaml

    try:
        document = yaml.load(text, yaml.BaseLoader)  # all text, so that a class `no` or `007` keeps its name
    except yaml.YAMLError as error:
        raise Fault(" ".join(str(error).split())) from None
    if not isinstance(document, dict):
        return None
    document = {str(key).strip().lower(): value for key, value in document.items()}
    if not (names := document.get("names")):
        return None
    if isinstance(names, str):  # one class, or the path of a list of names
        if suffix_of(names) in (".txt", ".names"):
            return None
        names = [names]
    entries = names.items() if isinstance(names, dict) else enumerate(names)
    numbered = {
        int(number(key, "a class number")): name.strip() for key, name in entries if isinstance(name, str)
    }
    folders = {}
    for split in ("train", "val", "test"):
        paths = document.get(split) or []
        listed = (path for path in (paths if isinstance(paths, list) else [paths]) if isinstance(path, str))
        folders[split] = [
            "/" + re.sub(r"^[./]+", "", path.replace("\\", "/")).rstrip("/") + "/" for path in listed
        ]
    return Description(file, numbered, "kpt_shape" in document, folders)
