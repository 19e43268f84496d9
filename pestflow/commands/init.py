"""`pestflow init`."""

from pathlib import Path
from typing import Annotated

import typer


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it does not exist.")]) -> None:
    """Make a new project: git, DVC, the pipeline and its settings."""
    from pestflow.project import create_project

    create_project(folder)
    print(f"Made a project in {folder}. Name your photos in its params.yaml, then run `pestflow run` there.")
