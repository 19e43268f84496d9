"""`pestflow inspect`: check any dataset, with no project."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo


class ClassFolder(StrEnum):
    outer = "outer"
    inner = "inner"


def inspect(
    sources: Annotated[list[str], Argument(help="Folders, archives, https://, s3:// or kaggle://.")],
    out: Annotated[Path, Option(help="The folder for the tables and the report.")],
    class_map: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Rename or merge a class; OLD= drops it. May be repeated."),
    ] = None,
    class_folder: Annotated[
        ClassFolder | None, Option(help="With folders inside folders, the ones that name the classes.")
    ] = None,
    label_column: Annotated[str | None, Option(help="The class column of a label sheet.")] = None,
    one_based: Annotated[bool, Option("--one-based", help="VOC corners count pixels from 1.")] = False,
    group_sheet: Annotated[
        str | None, Option(help="A CSV that says which leaf, plant or plot each photo shows.")
    ] = None,
    group_column: Annotated[str | None, Option(help="The sheet's column with the group.")] = None,
    group_pattern: Annotated[
        str | None, Option(help="A regular expression that finds the group in a file name.")
    ] = None,
    keep_source_splits: Annotated[bool, Option(help="Honour the sources' own splits.")] = True,
) -> None:
    """Find a dataset's faults, duplicates, leaks and shortcuts. Changes nothing in it."""
    from pest_models.datasets.findings import summary
    from pest_models.datasets.settings import DataSettings
    from pest_models.errors import PestflowError
    from pest_models.reporting.inspection import REPORT, inspect_sources

    renames: dict[str | int, str | None] = {}
    for entry in class_map or []:
        old, equals, new = entry.partition("=")
        if not (equals and old.strip()):
            raise PestflowError(f"--class-map {entry}: write OLD=NEW, or OLD= to drop the class")
        renames[old.strip()] = new.strip() or None
    try:
        settings = DataSettings(
            sources=tuple(sources),
            class_map=renames,
            class_folder=class_folder.value if class_folder else None,
            label_column=label_column,
            one_based=one_based,
            group_sheet=group_sheet,
            group_column=group_column,
            group_pattern=group_pattern,
            keep_source_splits=keep_source_splits,
        )
    except ValueError as error:
        raise PestflowError(str(error)) from None
    echo(summary(inspect_sources(settings, out)).capitalize())
    echo(f"Report: {out / REPORT}")
