"""Groups that the user gives, by a sheet or a file-name pattern."""

import re
from collections.abc import Iterator

from pest_models.datasets.file_names import file_of, folded
from pest_models.datasets.formats.matching import PhotoIndex
from pest_models.datasets.formats.photo_sheet import GROUP_HEADER, LABEL_HEADERS, PhotoSheet, as_photo_sheet
from pest_models.datasets.listing import File
from pest_models.datasets.problems import NOTED, Problem
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.sheets import column_key, read_rows
from pest_models.errors import PestflowError


def given_groups(
    groups: dict[str, str], settings: DataSettings, sheet: File | None
) -> tuple[dict[str, str], list[Problem]]:
    """`groups` has every photo, with its label sheet's group or "". Groups that share a photo merge."""
    if not (sheet or settings.group_pattern or settings.group_column or any(groups.values())):
        return groups, []
    links = [(photo, group) for photo, group in groups.items() if group]
    if sheet:
        links += _from_sheet(sheet, settings.group_column, PhotoIndex(groups))
    elif settings.group_column and not links:
        raise PestflowError(
            f"group_column: no label sheet has {settings.group_column}, and no group_sheet is set"
        )
    if settings.group_pattern:
        links += _from_pattern(settings.group_pattern, list(groups))

    parents: dict[str, str] = {}

    def root(key: str) -> str:
        while (parent := parents.setdefault(key, key)) != key:
            parents[key] = parents[parent]
            key = parent
        return key

    keys: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for photo, group in links:
        key = re.sub(r"^(\d+)[.,]0$", r"\1", " ".join(folded(group).split()))
        spellings.setdefault(key, group)
        first, second = sorted((root(key), root(keys.setdefault(photo, key))))
        parents[second] = first
    problems = [Problem(photo, "no group is given for it", NOTED) for photo in groups if photo not in keys]
    return {photo: spellings[root(keys[photo])] if photo in keys else "" for photo in groups}, problems


def _from_sheet(file: File, column_name: str | None, index: PhotoIndex) -> Iterator[tuple[str, str]]:
    name = f"The group_sheet {file.found.name}"
    sheet = as_photo_sheet(read_rows(file.read(), name), index)
    if sheet is None:
        raise PestflowError(f"{name} names none of the photos, such as {index.photos[0]}")
    column = sheet.column(column_name) if column_name else _likely_column(sheet)
    if column is None:
        wanted = f"has no column {column_name}" if column_name else "needs a group_column"
        raise PestflowError(f"{name} {wanted}. {sheet.describe_columns()}")
    for row in sheet.rows:
        if any(row.cells[len(sheet.header) :]):
            raise PestflowError(f"{name}, line {row.line}: it has more cells than the header")
        if row.cells[column]:  # where a name fits several photos, grouping them all cannot leak
            yield from ((photo, row.cells[column]) for photo in sheet.photos(row, index.named))


def _likely_column(sheet: PhotoSheet) -> int | None:
    others = [column for column in sheet.other_columns() if column != sheet.column(*LABEL_HEADERS)]
    likely = [
        column for column in others if GROUP_HEADER.fullmatch(column_key(sheet.header[column]))
    ] or others
    return likely[0] if len(likely) == 1 else None


def _from_pattern(pattern: str, photos: list[str]) -> list[tuple[str, str]]:
    expression = re.compile(pattern, re.IGNORECASE)
    matches = ((photo, expression.search(photo if "/" in pattern else file_of(photo))) for photo in photos)
    found = ((photo, " ".join(filter(None, match.groups())) or match[0]) for photo, match in matches if match)
    links = [(photo, group) for photo, group in found if group]
    if not links:
        raise PestflowError(f"group_pattern {pattern} matches no file name, such as {file_of(photos[0])}")
    return links
