"""CSV as people save it, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pest_models.errors import PestflowError

if TYPE_CHECKING:  # `predict` starts half a second sooner without it
    import pandas as pd

SEPARATORS = "\t;|,"  # in a tie the comma loses: it is the likeliest to be part of a name
FORMULA = r"[=+\-@\t\r]"


class Row(NamedTuple):
    line: int
    cells: list[str]


def column_key(name: str) -> str:
    """`Leaf ID` and `leaf_id` are one column."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def read_rows(content: bytes, name: str) -> list[Row]:
    """The rows that hold anything, with their cells trimmed."""
    try:
        text = content.decode("utf-8-sig")
        separator = max(SEPARATORS, key=lambda candidate: _rows_in_step(text[:50_000], candidate))
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        rows, line = [], 1
        for cells in reader:
            if reader.line_num > line and cells[-1].endswith(("\n", "\r")) and cells[-1].count(separator) > 1:
                raise PestflowError(f"{name}, line {line}: a quote is opened and never closed")
            if any(trimmed := [unguarded(cell.strip()) for cell in cells]):
                rows.append(Row(line, trimmed))
            line = reader.line_num + 1
    except UnicodeDecodeError:
        raise PestflowError(f"{name} is not UTF-8 text: save it as 'CSV UTF-8'") from None
    except csv.Error as error:
        raise PestflowError(f"{name} is not a CSV file: {error}") from None
    return rows


def read_sheet(path: Path, columns: Sequence[str]) -> "pd.DataFrame":
    """The text under the first row that has all of `columns`, indexed by line, headed by `column_key`s."""
    import pandas as pd

    try:
        rows = read_rows(path.read_bytes(), str(path))
    except OSError as error:
        raise PestflowError(f"{path}: {error.strerror}") from None
    wanted = {column_key(column) for column in columns}
    for position, row in enumerate(rows):
        header = [column_key(cell) for cell in row.cells]
        if wanted <= set(header):
            body = rows[position + 1 :]
            cells = [(row.cells + [""] * len(header))[: len(header)] for row in body]
            frame = pd.DataFrame(cells, index=[row.line for row in body], columns=header, dtype="str")
            return frame.loc[:, (frame.columns != "") & ~frame.columns.duplicated()]
    raise PestflowError(f"{path} has no header with the columns {', '.join(columns)}")


def write_csv(frame: "pd.DataFrame", path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_rows` removes."""
    import pandas as pd

    safe = frame.copy()
    for column in frame.columns:
        if not pd.api.types.is_numeric_dtype(frame[column]):
            safe[column] = pd.Series([guarded(cell) for cell in frame[column]], frame.index, dtype=object)
    safe.columns = pd.Index([guarded(column) for column in frame.columns])
    path.parent.mkdir(parents=True, exist_ok=True)
    safe.to_csv(path, index=False, lineterminator="\n")


def guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA, cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and re.match(FORMULA, cell[1:]) else cell


def _rows_in_step(text: str, separator: str) -> int:
    """How many rows `separator` cuts into the same number of cells."""
    widths = Counter(len(cells) for cells in csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    return max((rows for width, rows in widths.items() if width > 1), default=0)
