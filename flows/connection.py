"""The Prefect server that a run from the command line reports to: the user's, or a temporary one."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

from pest_models.errors import PestflowError

PREFECT_DEFAULTS = {
    # The flow prints its own lines; Prefect's would repeat them, with a traceback for every failure.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
}
SECONDS_TO_START = 300  # its first start makes the database
# Our end of the pipe closes however we die; Prefect stops its server only when we exit in good order.
WATCHDOG = "import os, signal, sys; sys.stdin.read(); os.kill({}, signal.SIGTERM)"


@contextlib.contextmanager
def connected() -> Iterator[None]:
    """Enter before anything imports Prefect, which reads its settings once."""
    for variable, value in PREFECT_DEFAULTS.items():
        os.environ.setdefault(variable, value)
    from prefect import get_client
    from prefect.settings import get_current_settings

    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if client.api_healthcheck() is not None:
                raise PestflowError(f"No Prefect server answers at {url}: start it, or unset PREFECT_API_URL")
        yield
        return

    from prefect.server.api.server import SubprocessASGIServer

    print("Starting a temporary Prefect server", flush=True)
    server = SubprocessASGIServer()
    server.start(SECONDS_TO_START)
    assert server.server_process is not None
    command = [sys.executable, "-I", "-c", WATCHDOG.format(server.server_process.pid)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()  # Prefect still has logs to send
