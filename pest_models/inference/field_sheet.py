"""The user's sheet of photo, field and date, matched to the photos at hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

from pest_models.datasets.file_names import as_typed, file_of, folded, folder_of
from pest_models.datasets.formats.matching import PhotoIndex
from pest_models.datasets.sheets import Row, column_key, read_rows
from pest_models.errors import PestflowError
from pest_models.inference.dates import DateOrder, read_dates

# What each column may be called, the likeliest first. `Sampling date` and `Field ID` count too.
HEADINGS = {
    "date": ("date", "day", "datetime", "timestamp"),
    "field": ("field", "plot", "site", "block", "location"),
    "photo": ("photo", "image", "filename", "file", "path", "picture"),
}


class Visit(NamedTuple):
    field: str
    date: date


@dataclass(frozen=True)
class FieldSheet:
    visits: dict[str, Visit]  # by photo
    missing: set[tuple[str, Visit]]  # photos that the sheet names and the sources lack
    unused_lines: list[int]  # titles, totals and notes among the rows


def read_field_sheet(path: Path, photos: Sequence[str], order: DateOrder | None = None) -> FieldSheet:
    index = PhotoIndex(photos)
    entries, unused = [], []
    for line, cells in _read_columns(path):
        matches = _photos_named(index, cells["photo"], cells["field"])
        empty = [column for column, cell in cells.items() if not cell]
        if len(matches) > 1:
            raise PestflowError(
                f"{path}, line {line}: {cells['photo']} could be {matches[0]} or {matches[1]}: add its folder"
            )
        if empty and matches:
            raise PestflowError(f"{path}, line {line}: {cells['photo']} has no {empty[0]}")
        if empty:
            unused.append(line)
        else:
            entries.append((line, cells, matches))
    days = read_dates({f"{path}, line {line}": cells["date"] for line, cells, _ in entries}, order)

    sheet = FieldSheet({}, set(), unused)
    spellings: dict[str, str] = {}
    for line, cells, matches in entries:
        field = " ".join(cells["field"].split())
        visit = Visit(spellings.setdefault(as_typed(field), field), days[cells["date"]])
        if not matches:
            sheet.missing.add((cells["photo"], visit))
        elif (earlier := sheet.visits.setdefault(matches[0], visit)) != visit:
            raise PestflowError(
                f"{path}, line {line}: {matches[0]} is already listed under {earlier.field} on {earlier.date}"
            )
    if not sheet.visits:
        raise PestflowError(f"{path} names none of the photos, which have names such as {photos[0]}")
    return sheet


def _photos_named(index: PhotoIndex, written: str, field: str) -> list[str]:
    """Cameras reuse names, so `south/1.jpg` is never `north/1.jpg`, and a field may name the folder."""
    folder = file_of(folder_of(folded(written).replace("\\", "/")))
    found = [
        photo
        for photo in index.named(written)
        if folder in ("", ".") or file_of(folder_of(folded(photo))) in ("", folder)
    ]
    if len(found) < 2:
        return found
    return [photo for photo in found if folded(field) in folded(photo).split("/")[:-1]] or found


def _read_columns(path: Path) -> list[tuple[int, dict[str, str]]]:
    try:
        rows = read_rows(path.read_bytes(), str(path))
    except OSError as error:
        raise PestflowError(f"{path}: {error.strerror}") from None
    for position, header in enumerate(rows):
        if columns := _find_columns(path, header):
            body = [row for row in rows[position + 1 :] if row.cells != header.cells]
            for row in body:
                if any(row.cells[len(header.cells) :]):
                    raise PestflowError(
                        f"{path}, line {row.line} has more cells than the header: is a quote missing?"
                    )
            return [
                (row.line, {name: "".join(row.cells[at : at + 1]) for name, at in columns.items()})
                for row in body
            ]
    raise PestflowError(f"{path} has no header with the columns photo, field and date")


def _find_columns(path: Path, row: Row) -> dict[str, int] | None:
    free = {position: column_key(cell) for position, cell in enumerate(row.cells)}
    candidates = {}
    for name, words in HEADINGS.items():
        choices = [[at for at, key in free.items() if key == word] for word in words]
        choices += [[at for at, key in free.items() if word in key.split("_")] for word in words]
        candidates[name] = next(filter(None, choices), [])
        if not candidates[name]:
            return None
        del free[candidates[name][0]]
    for name, (first, *others) in candidates.items():
        if others:
            raise PestflowError(
                f"{path}: '{row.cells[first]}' and '{row.cells[others[0]]}' could both be the {name}: "
                f"head only the right one '{name}'"
            )
    return {name: positions[0] for name, positions in candidates.items()}
