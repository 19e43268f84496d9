"""A sheet with a row for each photo. Its header and photo column are found from the photos it names."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pest_models.datasets.file_names import is_photo
from pest_models.datasets.formats.matching import PhotoIndex
from pest_models.datasets.sheets import Row, column_key

PHOTO_HEADER = re.compile(r"(^|_)(image|img|photo|picture|file|path|name|id)(s|_?name|_?path|_?id)?(_|$)")
ROWS_TO_TRY = 2000
GROUP_HEADER = re.compile(r"(group|leaf|plant|plot|field|site|trap)_?(id|no|number|name)?")
LABEL_HEADERS = (
    *("label", "labels", "class_name", "label_name", "class", "category", "diagnosis", "disease"),
    *("disease_name", "target", "species", "condition", "class_id", "label_id", "category_id"),
)
SPLIT_HEADERS = ("split", "set", "subset", "partition", "usage")


@dataclass(frozen=True)
class PhotoSheet:
    header: list[str]  # as written; blank where the sheet has none
    photo_column: int
    rows: list[Row]  # at least as wide as the header

    def column(self, *names: str) -> int | None:
        """The first of `names` that the sheet has."""
        keys = [column_key(name) for name in self.header]
        return next((keys.index(key) for key in map(column_key, names) if key in keys), None)

    def other_columns(self) -> list[int]:
        """Those with values, apart from the photos, the split and the row numbers that pandas adds."""
        skipped = (self.photo_column, self.column(*SPLIT_HEADERS))
        return [
            column
            for column, name in enumerate(self.header)
            if column not in skipped
            and (name or not any(self.header))
            and any(r.cells[column] for r in self.rows)
        ]

    def photos(self, row: Row, find: Callable[[str], list[str]]) -> list[str]:
        reference = row.cells[self.photo_column]
        photos = find(reference)
        if len(photos) > 1:  # another cell may name the folder
            for cell in filter(None, row.cells):
                if len(within := [p for p in find(f"{cell}/{reference}") if p in photos]) == 1:
                    return within
        return photos

    def describe_columns(self) -> str:
        return (
            f"Its columns are: {', '.join(filter(None, self.header))}"
            if any(self.header)
            else "It has no header"
        )


def as_photo_sheet(rows: list[Row], index: PhotoIndex) -> PhotoSheet | None:
    """None if the rows name none of the photos."""
    named: dict[int, set[str]] = {}
    first: dict[int, int] = {}
    for position, row in enumerate(rows):
        if named and position >= ROWS_TO_TRY:
            break
        for column, cell in enumerate(row.cells):
            if cell and index.named(cell):
                named.setdefault(column, set()).add(cell)
                first.setdefault(column, position)
    if not named:
        return None

    def headed(column: int) -> list[int]:
        above = enumerate(row.cells for row in rows[: first[column]])
        return [
            position
            for position, cells in above
            if sum(map(bool, cells)) > 1 and column < len(cells) and _could_head(cells[column])
        ]

    def says_photo(column: int) -> list[int]:
        return [p for p in headed(column) if PHOTO_HEADER.search(column_key(rows[p].cells[column]))]

    # Where photos are called 1.jpg, 2.jpg, any column of numbers names some of them.
    column = max(named, key=lambda c: (any(map(is_photo, named[c])), bool(says_photo(c)), len(named[c])))
    if headers := says_photo(column) or headed(column):
        header, body = rows[headers[-1]].cells, rows[headers[-1] + 1 :]
    else:
        header = [""] * len(rows[first[column]].cells)
        body = [row for row in rows if sum(map(bool, row.cells)) > 1]
    padded = [Row(row.line, row.cells + [""] * (len(header) - len(row.cells))) for row in body]
    return PhotoSheet(header, column, [row for row in padded if row.cells != header])


def _could_head(cell: str) -> bool:
    return bool(cell) and not is_photo(cell) and not re.search(r"\d", cell)
