"""From sources to a Dataset in which every photo is used, repaired or set aside with a reason."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from pest_models.atomic import whole_or_absent
from pest_models.datasets import tables
from pest_models.datasets.box_repair import repair_boxes
from pest_models.datasets.class_map import class_names
from pest_models.datasets.cores import on_every_core
from pest_models.datasets.decoding import Facts, decode_new
from pest_models.datasets.file_names import file_of, is_photo, printable, split_named
from pest_models.datasets.formats.contents import Contents
from pest_models.datasets.formats.labels import Labels
from pest_models.datasets.formats.recognise import read_labels
from pest_models.datasets.given_groups import given_groups
from pest_models.datasets.listing import File, Listing, Source, scan
from pest_models.datasets.problems import BOX_DROPPED, LEFT_OUT, REPAIRED, SET_ASIDE, Fault, Problem
from pest_models.datasets.settings import DataSettings, Kind
from pest_models.errors import PestflowError

IMAGE_COLUMNS = tables.IMAGE_COLUMNS | {"size": "int64", "signature": "object", "left_out": "bool"}
EXPECTED = {
    "detector": "boxes: VOC XML, COCO or LabelMe JSON, or YOLO text files",
    "classifier": "classes: a folder for each class, or a CSV of photos and their labels",
}


@dataclass(slots=True)
class Photo:
    path: str
    source: str
    file: File
    labels: Labels
    left_out: bool = False  # `labels.fault` is then the user's wish, not a fault
    facts: Facts = field(default_factory=Facts)


def read_sources(settings: DataSettings, kind: Kind | None, cache: Path) -> tables.Dataset:
    """Scan and read in one go, leaving the photos where they are. Without a kind, labels are optional."""
    photos, problems = _read(scan(settings, kind, cache), settings, kind, cache)
    files = [photo.file.found.local for photo in photos]
    for position, photo in enumerate(photos):
        if printable(files[position]) != files[position]:  # a table cannot hold a path that is not UTF-8
            files[position] = "" if photo.labels.fault else str(_kept(photo.file, cache.absolute()))
    return _as_dataset(photos, problems, files, Path())


def ingest(listing: Listing, settings: DataSettings, kind: Kind, cache: Path, folder: Path) -> tables.Dataset:
    """Read `listing`, and put its usable photos in `folder` under their hashes."""
    photos, problems = _read(listing, settings, kind, cache)
    names = ["" if photo.labels.fault else f"{photo.file.hash}.{photo.facts.suffix}" for photo in photos]
    files = {name: photo.file for name, photo in zip(names, photos, strict=True) if name}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    list(on_every_core(lambda name: _link(files[name], folder / name, cache), list(files), "Storing photos"))
    return _as_dataset(photos, problems, [name and f"{folder.name}/{name}" for name in names], folder.parent)


def _kept(file: File, cache: Path) -> Path:
    kept = cache / "photos" / file.hash[:2] / file.hash
    if not kept.exists():
        with whole_or_absent(kept) as partial:
            partial.write_bytes(file.read())
            if os.name == "posix":  # Windows could not delete it
                partial.chmod(0o444)
    return kept


def _link(file: File, target: Path, cache: Path) -> None:
    """From the cache's own copy: a link to the user's file would change when they edit it."""
    kept = _kept(file, cache)
    try:
        target.hardlink_to(kept)
    except OSError:  # another disk, or a file system without links
        shutil.copyfile(kept, target)


def _read(
    listing: Listing, settings: DataSettings, kind: Kind | None, cache: Path
) -> tuple[list[Photo], list[Problem]]:
    problems: list[Problem] = []
    photos = list(_labelled_photos(listing.fetched(cache).sources, settings, kind, problems))
    _name_classes(photos, settings, problems)
    wanted = [photo for photo in photos if not photo.left_out]
    if not wanted:
        raise PestflowError("class_map drops every photo")
    groups, ungrouped = given_groups({p.path: p.labels.group for p in wanted}, settings, listing.group_sheet)
    problems += ungrouped

    facts = decode_new((photo.file for photo in wanted), cache)
    for photo in wanted:
        photo.facts, photo.labels.group = facts[photo.file.hash], groups[photo.path]
        _check(photo, problems)
    for photo in photos:
        if photo.labels.fault:
            problems.append(
                Problem(photo.path, photo.labels.fault, LEFT_OUT if photo.left_out else SET_ASIDE)
            )
    usable = [photo for photo in wanted if not photo.labels.fault]
    if kind and not usable:
        raise PestflowError(f"No photo can be used. The first is {wanted[0].path}: {wanted[0].labels.fault}")
    splits = {photo.labels.split for photo in usable}
    if len(splits) == 1 or splits <= {"train", ""}:  # a lone `train` or `test` folder is not a split
        for photo in photos:
            photo.labels.split = ""
    return photos, problems


def _labelled_photos(
    sources: list[Source], settings: DataSettings, kind: Kind | None, problems: list[Problem]
) -> Iterator[Photo]:
    def read(source: Source) -> tuple[Contents, dict[str, Labels]]:
        contents = Contents(source.name, source.files)
        return contents, read_labels(contents, settings, kind)

    label_files = [source for source in sources if source.is_label_file]
    readings = [read(source) for source in sources if not source.is_label_file]
    bare = [contents for contents, labels in readings if not labels]
    if label_files and bare:  # photos in one place, their labels in another
        readings = [reading for reading in readings if reading[1]] + [read(_joined(bare, label_files))]
    else:
        for contents, labels in map(read, label_files):
            contents.index.photos = sorted(labels) or contents.index.photos  # the rest only lie near it
            readings.append((contents, labels))

    any_labels = any(labels for _, labels in readings)
    for contents, labels in readings:
        if not contents.index.photos:
            raise PestflowError(
                f"No photo that {contents.name} names is near it. Add their folder as a source"
            )
        if kind and not labels:
            raise PestflowError(f"{contents.name} has photos, but a {kind} also needs their {EXPECTED[kind]}")
        prefix = f"{contents.name}/" if len(readings) > 1 else ""
        problems += (problem._replace(path=prefix + problem.path) for problem in contents.problems)
        yield from _photos_of(contents, labels, prefix, needs_labels=any_labels)


def _photos_of(
    contents: Contents, labels: dict[str, Labels], prefix: str, needs_labels: bool
) -> Iterator[Photo]:
    test_is_labelled = any(own.split == "test" for own in labels.values())
    for name in contents.index.photos:
        own = labels.get(name) or Labels(split=contents.index.split_of(name))
        own.split = own.split or split_named(file_of(contents.name))
        withheld = False
        if needs_labels and name not in labels:
            withheld = not test_is_labelled and (own.split == "test" or name in contents.withheld)
            own.fault = "it is in a test part that has no labels" if withheld else "it has no labels"
        yield Photo(prefix + name, contents.name, contents.files[name], own, left_out=withheld)


def _joined(bare: list[Contents], label_files: list[Source]) -> Source:
    files: dict[str, File] = {}
    for contents in bare:
        prefix = f"{contents.name}/" if len(bare) > 1 else ""
        files |= {prefix + name: file for name, file in contents.files.items()}
    for source in label_files:
        files[source.name] = next(file for name, file in source.files.items() if not is_photo(name))
    return Source(" + ".join(contents.name for contents in bare), files)


def _name_classes(photos: list[Photo], settings: DataSettings, problems: list[Problem]) -> None:
    spellings = Counter(box.label for photo in photos for box in photo.labels.boxes)
    spellings.update(photo.labels.label for photo in photos if photo.labels.label)
    names = class_names(spellings, settings.class_map)
    changed = {old for old, new in names.items() if old != new}
    reported = set()
    for photo in photos:
        labels = photo.labels
        written = Counter(box.label for box in labels.boxes) if labels.boxes else {labels.label: 1}
        if changed.isdisjoint(written):
            continue
        for old in sorted(changed.intersection(written)):
            if names[old] is None and labels.boxes:
                problems.append(
                    Problem(photo.path, f"class_map drops {old} ({written[old]} here)", BOX_DROPPED)
                )
            elif names[old] is None:
                photo.left_out, labels.fault = True, f"class_map drops {old}"
            elif old not in reported:
                reported.add(old)
                problem = f"the class '{old}' is read as '{names[old]}' ({spellings[old]} in all)"
                problems.append(Problem(photo.path, problem, REPAIRED))
        labels.label = names.get(labels.label) or labels.label
        labels.boxes = [box._replace(label=name) for box in labels.boxes if (name := names[box.label])]


def _check(photo: Photo, problems: list[Problem]) -> None:
    labels, facts = photo.labels, photo.facts
    labels.fault = facts.fault or labels.fault
    if labels.boxes and not labels.fault:
        try:
            labels.boxes, notes = repair_boxes(labels, (facts.width, facts.height), facts.orientation)
            problems += (Problem(photo.path, *note) for note in notes)
        except Fault as fault:
            labels.fault = str(fault)


def _as_dataset(photos: list[Photo], problems: list[Problem], files: list[str], root: Path) -> tables.Dataset:
    images = []
    for photo, file in zip(photos, files, strict=True):
        labels, facts, path = photo.labels, photo.facts, printable(photo.path)
        status = tables.SET_ASIDE if labels.fault else tables.USED
        images.append(
            {
                "path": path,
                "source": printable(photo.source),
                "hash": photo.file.hash,
                "file": file,
                "label": printable(labels.label),
                "width": facts.width,
                "height": facts.height,
                "group": printable(labels.group),
                "split": labels.split,
                "duplicate_of": "",
                "status": status,
                "size": photo.file.size,
                "signature": facts.signature,
                "left_out": photo.left_out,
            }
        )
    reasons = [
        tuple(map(printable, problem)) for problem in sorted(problems, key=lambda problem: problem.path)
    ]
    return tables.Dataset(
        _table(images, IMAGE_COLUMNS),
        _box_table([photo for photo in photos if not photo.labels.fault]),
        _table(reasons, tables.PROBLEM_COLUMNS),
        root,
    )


def _box_table(photos: list[Photo]) -> pd.DataFrame:
    """In parts: millions of rows as Python objects would take several times the table's memory."""
    parts = []
    for start in range(0, len(photos) + 1, 1000):
        named = ((printable(photo.path), photo.labels.boxes) for photo in photos[start : start + 1000])
        parts.append(_table([(path, *box) for path, boxes in named for box in boxes], tables.BOX_COLUMNS))
    return pd.concat(parts, ignore_index=True)


def _table(rows: list, columns: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)
