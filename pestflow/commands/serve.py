"""`pestflow serve`."""

from typing import Annotated

import typer


def serve(port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 4200) -> None:
    """Start a Prefect server and worker for this project, with its nightly schedule."""
    from flows.serving import serve

    serve(port)
