"""A Prefect server and a worker on loopback, with this project's deployments."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator

import psutil
import requests

from pest_models.errors import PestflowError
from tasks.params import load_params

HOST, POOL = "127.0.0.1", "pestflow"
PREFECT = [sys.executable, "-m", "prefect", "--no-prompt"]
SECONDS_TO_START, SECONDS_TO_STOP = 300, 30


def serve(port: int) -> None:
    """Runs until it is interrupted or either process ends."""
    load_params()
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise PestflowError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}): choose one with --port"
        ) from error
    api = f"http://{HOST}:{port}/api"
    os.environ |= {"PREFECT_API_URL": api, "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false"}
    # SIGINT too: a background job inherits it ignored, and the worker stops itself by it.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)

    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as running:
        server = running.enter_context(
            _started("server", "start", "--host", HOST, "--port", str(port), "--analytics-off")
        )
        _wait_for(f"{api}/health", server)
        # The worker makes its pool. `prefect work-pool create` would have the server call GitHub.
        options = ("--pool", POOL, "--type", "process", "--install-policy", "never")
        worker = running.enter_context(_started("worker", "start", *options))
        _wait_for(f"{api}/work_pools/{POOL}", worker)
        deployed = subprocess.run([*PREFECT, "deploy", "--all"], capture_output=True, text=True)
        if deployed.returncode:
            cause = (deployed.stdout + deployed.stderr).strip().rpartition("\n")[2]
            raise PestflowError(f"prefect.yaml could not be deployed: {cause}")
        print(
            f"\nServing at http://{HOST}:{port} until Ctrl-C. To start a run now, in another terminal:\n"
            f"  PREFECT_API_URL={api} prefect deployment run pestflow/retrain --watch\n",
            flush=True,
        )
        while server.poll() is None and worker.poll() is None:
            time.sleep(1)
        raise PestflowError(
            f"Prefect's {'worker' if server.poll() is None else 'server'} ended; the cause is above"
        )


@contextlib.contextmanager
def _started(*arguments: str) -> Iterator[psutil.Popen]:
    process = psutil.Popen([*PREFECT, *arguments], stdin=subprocess.DEVNULL)
    try:
        yield process
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            process.terminate()
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(SECONDS_TO_STOP)
            for member in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()


def _wait_for(url: str, process: psutil.Popen) -> None:
    deadline = time.monotonic() + SECONDS_TO_START
    with requests.Session() as client:
        client.trust_env = False  # a proxy cannot reach our loopback
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(requests.RequestException):
                if client.get(url, timeout=5).ok:
                    return
            time.sleep(0.5)
    raise PestflowError(f"Prefect did not start: {url} does not answer")
