"""What a flow says goes to the terminal as it is, and to Prefect's UI."""

import contextlib

from prefect.logging import get_run_logger

RETRY_SECONDS: list[float] = [5, 30, 120]  # waits between tries of a step that needs the network


def say(text: str) -> None:
    get_run_logger().info(text)
    with contextlib.suppress(BrokenPipeError):  # the worker that read us was killed; the run can still finish
        print(text, flush=True)
