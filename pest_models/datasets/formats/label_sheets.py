"""Photos with a sheet of their classes, as Kaggle challenges give them."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from pest_models.datasets.class_map import class_key
from pest_models.datasets.file_names import file_of, most_held_out, split_named
from pest_models.datasets.formats.contents import Contents
from pest_models.datasets.formats.labels import Labels, is_set
from pest_models.datasets.formats.photo_sheet import (
    GROUP_HEADER,
    LABEL_HEADERS,
    SPLIT_HEADERS,
    PhotoSheet,
    as_photo_sheet,
)
from pest_models.datasets.problems import IGNORED, NOTED, Fault
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.sheets import Row, column_key, read_rows
from pest_models.errors import PestflowError

MAX_MEGABYTES = 200
BOX_HEADERS = ("xmin", "x_min", "x1", "bbox")
NO_LABEL = ("", "nan", "n/a", "#n/a", "na", "null", "?", "-")
SUBJECT_HEADER = re.compile(r"(plant|leaf)_?(id|no|nr|number)")
GROUPED = "photos are grouped by its column"
TICKS = {"", "0", "0.0", "false", "no", "1", "1.0", "true", "yes"}


def read_label_sheets(contents: Contents, settings: DataSettings, guess: bool) -> dict[str, Labels]:
    """With `guess`, a sheet's only other column is the class, if no sheet has a column that says so."""
    sheets = dict(_sheets(contents))
    guess = guess and all(sheet.column(*LABEL_HEADERS) is None for sheet in sheets.values())
    by_photo: dict[str, Labels] = {}
    for file, sheet in sheets.items():
        try:
            label_of = _label_reader(sheet, settings.label_column, guess)
        except Fault as fault:
            contents.give_up_on(file, str(fault))
            continue
        contents.explained.add(file)
        for photo, line, labels in _rows(contents, file, sheet, label_of, settings):
            by_photo[photo] = _agreed(by_photo.get(photo), labels, f"{file}, line {line}")
    return by_photo


def _sheets(contents: Contents) -> Iterator[tuple[str, PhotoSheet]]:
    for file in contents.ending_in(".csv", ".tsv"):
        if file_of(file) == "images.csv" and file.replace("images.csv", "problems.csv") in contents.files:
            continue  # written by `pestflow inspect`
        try:
            rows = read_rows(contents.read(file, MAX_MEGABYTES), "it")
        except (Fault, PestflowError) as fault:
            contents.give_up_on(file, str(fault))
            continue
        is_answer_form = "submission" in file_of(file).lower()
        if is_answer_form or contents.index.split_of_file(file) == "test":
            contents.withheld.update(photo for row in rows for photo in contents.index.named(row.cells[0]))
        if is_answer_form:
            contents.report(file, "a challenge's answer form, whose labels are placeholders", IGNORED)
        elif sheet := as_photo_sheet(rows, contents.index):
            yield file, sheet
        else:
            contents.give_up_on(file, "it names none of the photos")


def _rows(
    contents: Contents, file: str, sheet: PhotoSheet, label_of: Callable[[Row], str], settings: DataSettings
) -> Iterator[tuple[str, int, Labels]]:
    split_column = sheet.column(*SPLIT_HEADERS)
    group_column = _group_column(contents, file, sheet, settings)
    find = partial(contents.index.find, label_file=file)
    unknown_splits = set()
    for row in sheet.rows:
        what = f"line {row.line}: the photo {row.cells[sheet.photo_column] or 'name'}"
        if (photo := contents.only(sheet.photos(row, find), file, what)) is None:
            continue
        labels = Labels(split=contents.index.split_of_file(file))
        if split_column is not None and (written := row.cells[split_column]):
            labels.split = split_named(written) or labels.split
            if not split_named(written):
                unknown_splits.add(written)
        if group_column is not None:
            labels.group = row.cells[group_column]
        try:
            if any(row.cells[len(sheet.header) :]):
                raise Fault("it has more cells than the header")
            labels.label = label_of(row)
        except Fault as fault:
            labels.fault = f"{file}, line {row.line}: {fault}"
        if labels.label or labels.fault:
            yield photo, row.line, labels
    if unknown_splits:
        contents.report(
            file, f"not train, val or test, so no split: {', '.join(sorted(unknown_splits)[:10])}", NOTED
        )


def _group_column(contents: Contents, file: str, sheet: PhotoSheet, settings: DataSettings) -> int | None:
    """Unasked, only a number of the plant or the leaf: a lab may have too few plots or fields to split by."""
    if settings.group_sheet or settings.group_column == "":
        return None
    if settings.group_column:
        return sheet.column(settings.group_column)
    keys = {column_key(sheet.header[column]): column for column in sheet.other_columns()}
    if not (subjects := [key for key in keys if SUBJECT_HEADER.fullmatch(key)]):
        return None
    column = keys[max(subjects)]  # plant before leaf, whose numbers may start again on each plant
    contents.report(file, f"{GROUPED} {sheet.header[column]}; `group_column` changes that", NOTED)
    return column


def _agreed(earlier: Labels | None, labels: Labels, where: str) -> Labels:
    if earlier:
        labels.split = most_held_out(earlier.split, labels.split)
        labels.group = labels.group or earlier.group
        labels.fault = earlier.fault or labels.fault
        if not labels.fault and class_key(earlier.label) != class_key(labels.label):
            labels.fault = f"{where}: labelled {labels.label}, and earlier {earlier.label}"
    return labels


def _label_reader(sheet: PhotoSheet, label_column: str | None, guess: bool) -> Callable[[Row], str]:
    if sheet.column(*BOX_HEADERS) is not None:
        raise Fault("it lists boxes, which are read from VOC, COCO, YOLO or LabelMe files only")
    others = sheet.other_columns()
    column = sheet.column(label_column) if label_column else sheet.column(*LABEL_HEADERS)
    if column is None and not label_column:
        ticked = [c for c in others if all(row.cells[c].lower() in TICKS for row in sheet.rows)]
        one_tick = sum(sum(is_set(row.cells[c]) for c in ticked) == 1 for row in sheet.rows)
        if len(ticked) > 1 and any(sheet.header) and 2 * one_tick > len(sheet.rows):
            return partial(_ticked_class, {c: sheet.header[c] for c in ticked})
        if guess and len(others) == 1 and not GROUP_HEADER.fullmatch(column_key(sheet.header[others[0]])):
            column = others[0]
    if column is None or column == sheet.photo_column:
        wanted = f"no column {label_column}" if label_column else "no class column; name it in label_column"
        raise Fault(f"it has {wanted}. {sheet.describe_columns()}")
    if column not in others:
        raise Fault(f"its column {sheet.header[column]} is empty")
    return partial(_written_class, column)


def _written_class(column: int, row: Row) -> str:
    cell = row.cells[column]
    return "" if cell.lower() in NO_LABEL else re.sub(r"^(\d+)[.,]0$", r"\1", cell)


def _ticked_class(classes: dict[int, str], row: Row) -> str:
    ticked = [name for column, name in classes.items() if is_set(row.cells[column])]
    if len(ticked) > 1:
        raise Fault(f"it has several classes: {', '.join(ticked)}")
    return ticked[0] if ticked else ""
