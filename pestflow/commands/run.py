"""`pestflow run`."""

from typing import Annotated

import typer


def run(
    models: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these models.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Try a setting in an experiment; your files stay as they are."
        ),
    ] = None,
    name: Annotated[str | None, typer.Option(help="Save the run as a DVC experiment of this name.")] = None,
    publish: Annotated[bool, typer.Option("--publish", help="Publish the models that are no worse.")] = False,
) -> None:
    """Run the stale stages as a Prefect flow. Needs no server."""
    from flows.connection import connected
    from flows.request import check_request, parse_overrides

    overrides = parse_overrides(assignments or [])
    check_request(models, overrides, name)  # Prefect takes seconds to start
    with connected():
        from flows.retrain import retrain

        retrain(models, overrides, name, publish)
