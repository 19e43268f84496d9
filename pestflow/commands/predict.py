"""`pestflow predict`: counts or diagnoses for new photos, with no project."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo


class Export(StrEnum):
    coco = "coco"
    voc = "voc"


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"
    ymd = "ymd"


def predict(
    model: Annotated[str, Argument(help="A model folder, or a published model in a folder or s3://.")],
    photos: Annotated[list[str], Argument(help="Files, folders, archives or s3://.")],
    out: Annotated[Path, Option(help="The folder for the tables and overlays.")],
    min_score: Annotated[
        float | None, Option(help="From 0 to 1, in place of the model's own threshold.")
    ] = None,
    overlays: Annotated[bool, Option(help="Draw the boxes or the heat map on each photo.")] = True,
    export: Annotated[
        list[Export] | None,
        Option(case_sensitive=False, help="Also write the photos and boxes for a labelling tool."),
    ] = None,
    fields: Annotated[
        Path | None, Option(help="A CSV of photo, field and date: summarise each field and date.")
    ] = None,
    threshold: Annotated[
        str | None,
        Option(metavar="N|P%", help="Your threshold for a field: insects a photo, or a share of its photos."),
    ] = None,
    infested_from: Annotated[int, Option(min=1, help="The count from which a photo is infested.")] = 1,
    date_order: Annotated[
        DateOrder | None, Option(case_sensitive=False, help="How to read a date such as 03/06/2025.")
    ] = None,
) -> None:
    """Count insects or name diseases in photos, and summarise fields."""
    from pest_models.errors import PestflowError
    from pest_models.inference import prediction

    summary = prediction.predict(
        model,
        photos,
        out,
        min_score=min_score,
        overlays=overlays,
        export=[name.value for name in export or []],
        fields=fields,
        threshold=threshold,
        infested_from=infested_from,
        date_order=date_order.value if date_order else None,
    )
    echo(summary)
    if not summary.answered:
        raise PestflowError(f"None of the photos could be read: {out / 'photos.csv'} gives the reasons")
