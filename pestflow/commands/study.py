"""`pestflow study`."""

from dataclasses import replace
from typing import Annotated

import typer


def study(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[STUDY]", help="A study's name or YAML file. Without it, lists the studies."),
    ] = None,
    models: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these models.")
    ] = None,
    seeds: Annotated[
        list[int] | None, typer.Option("--seed", help="In place of the study's seeds. May be repeated.")
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting for every run.")
    ] = None,
) -> None:
    """Compare variants over seeds, each as a DVC experiment. Run it again to resume."""
    from flows.connection import connected
    from flows.request import parse_overrides
    from flows.study_plan import find_study, plan_runs, read_study, shipped_studies

    if name is None:
        for known, path in shipped_studies().items():
            typer.echo(f"{known:20}{read_study(path).about}")
        typer.echo(f"\nTo make your own, copy one from {path.parent}")
        return
    path = find_study(name)
    chosen = read_study(path)
    chosen = replace(chosen, seeds=seeds or chosen.seeds)
    runs = plan_runs(path.stem, chosen, models, parse_overrides(assignments or []))
    with connected():
        from flows.study import run_study

        run_study(path.stem, chosen, runs)
