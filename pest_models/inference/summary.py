"""What a prediction came to, and what it left out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pest_models.inference.answers import Answer
from pest_models.inference.out_folder import FIELDS, MANIFEST

if TYPE_CHECKING:
    from pest_models.inference.field_sheet import FieldSheet

MOST_NAMES, MOST_FIELDS = 3, 20


@dataclass(kw_only=True)
class Summary:
    """`str` gives the lines that close `pestflow predict`."""

    out: Path
    generated: bool  # the model learned from the built-in sample
    other_files: list[str]
    answered: list[str] = field(default_factory=list, repr=False)
    unreadable: list[str] = field(default_factory=list)
    insects: Counter[str] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    fields: list[dict[str, Any]] = field(default_factory=list)  # the rows of fields.csv
    not_in_sheet: list[str] = field(default_factory=list)
    not_found: list[str] = field(default_factory=list)
    unused_lines: list[int] = field(default_factory=list)

    def add(self, answer: Answer) -> None:
        (self.unreadable if answer.problem else self.answered).append(answer.path)
        self.insects.update({name: count.insects for name, count in answer.by_class.items()})
        if answer.label is not None:
            self.labels[answer.label] += 1

    def add_fields(self, sheet: "FieldSheet", rows: Iterable[dict[str, Any]]) -> None:
        self.fields = list(rows)
        self.not_in_sheet = [photo for photo in self.answered if photo not in sheet.visits]
        self.not_found = sorted(photo for photo, _ in sheet.missing)
        self.unused_lines = sheet.unused_lines

    def left_out(self) -> dict[str, Sequence[object]]:
        names = ("unreadable", "other_files", "not_in_sheet", "not_found", "unused_lines")
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        photos = f"{len(self.answered):,} photo{'s' * (len(self.answered) != 1)}"
        found = ", ".join(f"{count:,} {name}" for name, count in (self.insects or self.labels).most_common())
        yield f"{photos}: {found}" if found else photos
        shown = [row for row in self.fields if row.get("share", 1) != 0]
        yield from map(_field_line, shown[:MOST_FIELDS])
        if len(shown) > MOST_FIELDS:
            yield f"  and {len(shown) - MOST_FIELDS:,} more in {FIELDS}"
        headings = (
            "Unreadable, so in no figure",
            "Not photos",
            "Not in the sheet, so in no field",
            "In the sheet but not found",
            "Lines of the sheet without a photo, field and date",
        )
        for heading, items in zip(headings, self.left_out().values(), strict=True):
            if items:
                more = f" and {len(items) - MOST_NAMES:,} more (see {MANIFEST})" * (len(items) > MOST_NAMES)
                yield f"{heading}: {', '.join(map(str, items[:MOST_NAMES]))}{more}"
        if self.generated:
            yield "This model learned from the generated sample: do not trust it on field photos."
        yield f"Results: {self.out}"


def _field_line(row: dict[str, Any]) -> str:
    heading = f"  {row['field']}, {row['date']}"
    if not row["photos"]:
        return f"{heading}: no photos"
    interval = f"({row['share_low']:.0%} to {row['share_high']:.0%})"
    if "label" in row:
        share = "unknown" if row["share"] is None else f"{row['share']:.0%}"
        text = f"{row['label']} {share} {interval}"
    else:
        spread = "one photo" if row["low"] is None else f"{row['low']:.1f} to {row['high']:.1f}"
        text = f"{row['mean_count']:.1f} a photo ({spread}), {row['share_infested']:.0%} infested {interval}"
    return f"{heading}: {text}" + (f": {row['verdict']}" if "verdict" in row else "")
