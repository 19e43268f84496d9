"""A source's labels, in whichever format it has them."""

import re

from pest_models.datasets.class_map import class_key
from pest_models.datasets.file_names import file_of, is_archive, is_photo, most_held_out, suffix_of
from pest_models.datasets.formats.class_folders import read_class_folders
from pest_models.datasets.formats.coco import read_coco
from pest_models.datasets.formats.contents import Contents
from pest_models.datasets.formats.label_sheets import read_label_sheets
from pest_models.datasets.formats.labelme import read_labelme
from pest_models.datasets.formats.labels import Labels
from pest_models.datasets.formats.split_lists import read_split_lists
from pest_models.datasets.formats.voc import read_voc
from pest_models.datasets.formats.yolo import read_yolo
from pest_models.datasets.problems import IGNORED
from pest_models.datasets.settings import DataSettings, Kind
from pest_models.errors import PestflowError

DOCUMENT = re.compile(r"readme|licen[sc]e|citation", re.IGNORECASE)


def read_labels(contents: Contents, settings: DataSettings, kind: Kind | None) -> dict[str, Labels]:
    """Labels by photo. Photos that the source does not label are absent."""
    listed_splits = read_split_lists(contents)
    labels = _boxes(contents, settings) if kind != "classifier" else {}
    if kind != "detector" and not labels:
        labels = _classes(contents, settings)
    if not labels and contents.obstacles:
        raise PestflowError(f"{contents.name} has no labels that can be read. {contents.obstacles[0]}")
    for photo, own in labels.items():
        own.split = listed_splits.get(photo) or most_held_out(own.split, contents.index.split_of(photo))
    for file in contents.files:
        if file not in contents.explained and not is_photo(file) and not DOCUMENT.match(file_of(file)):
            contents.report(file, _why_unused(file), IGNORED)
    return labels


def _boxes(contents: Contents, settings: DataSettings) -> dict[str, Labels]:
    """Exports often hold a photo's boxes in two formats. VOC comes first, then COCO, YOLO and LabelMe."""
    labels = read_voc(contents, settings.one_based)
    labelme = read_labelme(contents)  # before COCO, which takes every JSON file that is left
    coco = read_coco(contents)
    for others in (coco, read_yolo(contents, background=not (labels or coco or labelme)), labelme):
        for photo, other in others.items():
            own = labels.setdefault(photo, other)
            own.split = own.split or other.split
    return labels


def _classes(contents: Contents, settings: DataSettings) -> dict[str, Labels]:
    reported = len(contents.problems)
    try:
        by_folder, ambiguous = read_class_folders(contents, settings.class_folder), None
    except PestflowError as error:  # of no account if a sheet gives the classes
        by_folder, ambiguous = {}, error
    folder_notes = slice(reported, len(contents.problems))
    several = len({own.label for own in by_folder.values()}) > 1
    by_sheet = read_label_sheets(contents, settings, guess=not several and not ambiguous)
    if not by_sheet:
        if ambiguous:
            raise ambiguous
        return by_folder if several or not contents.obstacles else {}
    both = by_sheet.keys() & by_folder.keys()
    if both and all(class_key(by_sheet[p].label) == class_key(by_folder[p].label) for p in both):
        return by_folder | by_sheet  # the sheet only repeats the folders, so it need not be complete
    del contents.problems[folder_notes]
    return by_sheet


def _why_unused(file: str) -> str:
    if is_archive(file):
        return "an archive inside a source is not opened: name it as a source of its own"
    if suffix_of(file) in (".xlsx", ".xls", ".ods"):
        return "workbooks are not read: save the sheet as 'CSV UTF-8'"
    return "neither a supported photo nor labels for one"
