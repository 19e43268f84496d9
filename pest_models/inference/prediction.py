"""`pestflow predict`: photos in; tables, overlays and field summaries out."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pest_models.datasets.file_names import printable
from pest_models.datasets.sheets import guarded
from pest_models.datasets.sources import Found
from pest_models.errors import PestflowError
from pest_models.inference import out_folder
from pest_models.inference.answers import Answer
from pest_models.inference.card import Card
from pest_models.inference.exports import EXPORTS, Box, boxes_of
from pest_models.inference.overlays import write_overlay
from pest_models.inference.predictor import Predictor, Seen, Source, find_photos, in_background
from pest_models.inference.summary import Summary
from pest_models.progress import track

if TYPE_CHECKING:
    from pest_models.inference.dates import DateOrder
    from pest_models.inference.fields import FieldTally


def predict(
    model: Source,
    photos: Source | Sequence[Source],
    out: Source,
    *,
    min_score: float | None = None,
    overlays: bool = True,
    export: Sequence[str] = (),
    fields: Source | None = None,
    threshold: float | str | None = None,
    infested_from: int = 1,
    date_order: "DateOrder | None" = None,
) -> Summary:
    """The arguments are the options of `pestflow predict`."""
    sources = [photos] if isinstance(photos, str) or not isinstance(photos, Sequence) else photos
    formats = list(dict.fromkeys([export] if isinstance(export, str) else export))
    predictor = Predictor.load(model, min_score)
    card = predictor.card
    _check_options(predictor, formats, fields, threshold)
    with TemporaryDirectory(prefix="pestflow-") as cache:
        found, others = find_photos(sources, Path(cache))
        tally = (
            _field_tally(card, Path(fields), found, threshold, infested_from, date_order) if fields else None
        )
        summary = Summary(out=Path(out), generated=bool(card.data.get("generated")), other_files=others)
        with out_folder.replacing(Path(out), [Path(path) for path in (*sources, fields) if path]) as folder:
            for answer in _write_photos(predictor, found, folder, overlays, formats):
                summary.add(answer)
                if tally:
                    tally.add(answer)
            if tally:
                summary.add_fields(
                    tally.sheet, tally.count_rows() if card.kind == "detector" else tally.label_rows()
                )
                with _table(folder / out_folder.FIELDS, list(summary.fields[0])) as write:
                    write(summary.fields)
            about = {"kind": card.kind, "classes": card.classes, "data": card.data}
            options = {"min_score": min_score, "threshold": threshold, "infested_from": infested_from}
            out_folder.write_manifest(folder, {"model": about, "options": options, **summary.left_out()})
    return summary


def _check_options(
    predictor: Predictor, formats: Sequence[str], fields: Source | None, threshold: float | str | None
) -> None:
    card = predictor.card
    if unknown := set(formats) - set(EXPORTS):
        raise PestflowError(f"--export {min(unknown)}: choose from {', '.join(EXPORTS)}")
    if formats and card.kind != "detector":
        raise PestflowError("--export writes boxes, and this model is a classifier")
    if threshold is not None and not fields:
        raise PestflowError(
            "--threshold applies to fields: also give --fields, a sheet of photo, field and date"
        )
    if fields and card.kind == "detector" and not predictor.calibrated:
        raise PestflowError(
            "--fields needs count intervals, which hold only at the model's threshold: drop --min-score"
        )


def _field_tally(
    card: Card,
    sheet: Path,
    photos: Sequence[Found],
    threshold: float | str | None,
    infested_from: int,
    date_order: "DateOrder | None",
) -> "FieldTally":
    from pest_models.inference.field_sheet import read_field_sheet
    from pest_models.inference.fields import FieldTally, Threshold  # SciPy is slow to import

    limit = None if threshold is None else Threshold.read(threshold)
    if limit and card.kind != "detector" and not limit.is_share:
        raise PestflowError(f"--threshold {threshold}: for a classifier, give a share of photos, such as 20%")
    visits = read_field_sheet(sheet, [printable(photo.name) for photo in photos], date_order)
    return FieldTally(visits, card.classes, limit, infested_from)


def _write_photos(
    predictor: Predictor, photos: Sequence[Found], folder: Path, overlays: bool, formats: Sequence[str]
) -> Iterator[Answer]:
    """Write all there is to say about each photo, and pass its answer on."""
    card = predictor.card
    exports = [EXPORTS[name](folder / name, card.classes) for name in formats]

    def drawn(seen: Seen) -> Seen:
        if overlays and seen.image:
            write_overlay(folder / out_folder.OVERLAYS, seen.image, seen.answer)
        return seen

    with ExitStack() as tables:
        write_photos = tables.enter_context(
            _table(folder / out_folder.PHOTOS, list(_row(card, Answer(path=""))))
        )
        if card.kind == "detector":
            write_boxes = tables.enter_context(_table(folder / out_folder.DETECTIONS, ["path", *Box._fields]))
        for seen in track(in_background(drawn, predictor.look_at(photos)), "Predicting", len(photos)):
            answer = seen.answer
            write_photos([_row(card, answer)])
            if seen.image and card.kind == "detector":
                write_boxes({"path": answer.path, **box._asdict()} for box in boxes_of(answer, card.classes))
                for export in exports:
                    export.add(answer, Path(seen.found.local), seen.image)
            seen.drop_download()
            yield answer
    for export in exports:
        export.finish()


def _row(card: Card, answer: Answer) -> dict[str, Any]:
    row: dict[str, Any] = {"path": answer.path, "status": answer.status}
    if card.kind == "detector":
        row |= {"count": answer.count, "low": answer.low, "high": answer.high}
        for name in card.classes:
            columns = (f"count:{name}", f"low:{name}", f"high:{name}")
            row |= zip(columns, answer.by_class.get(name, (None,) * 3), strict=True)
    else:
        confidence = None if answer.confidence is None else round(answer.confidence, 4)
        row |= {"label": answer.label, "confidence": confidence, "best_guess": answer.best_guess}
        row["doubt"] = answer.doubt
    return row | {"problem": answer.problem}


@contextmanager
def _table(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[Mapping[str, Any]]], None]]:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        yield lambda rows: writer.writerows([guarded(row[column]) for column in columns] for row in rows)
