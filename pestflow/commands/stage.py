"""`pestflow stage`: what dvc.yaml runs. Under `python -m`, a project's own tasks.py would shadow ours."""

import gc
from typing import Annotated

import typer


def stage(module: str, model: Annotated[str | None, typer.Argument()] = None) -> None:
    """Run one stage of the pipeline."""
    from tasks.runner import run_stage

    run_stage(module, model)
    gc.freeze()  # spares the interpreter a last collection, half a second with torch loaded
