"""A stage ends when the process that waits for it does: an orphan would write over the next run's files."""

import contextlib
import os
import threading
import time

import psutil

OWNER_VARIABLE = "PESTFLOW_OWNER_PID"  # the flow, or the runner that started torchrun
SECONDS_BETWEEN_LOOKS = 0.1


def end_with_parents() -> None:
    threading.Thread(target=_watch, daemon=True).start()


def kill_children() -> None:
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()


def _watch() -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        parents = _parents()
        while all(parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE for parent in parents):
            time.sleep(SECONDS_BETWEEN_LOOKS)
    kill_children()
    os._exit(1)


def _parents() -> list[psutil.Process]:
    """DVC, any shell between it and us, and the owner. Nothing higher, or nohup would not work."""
    parents = []
    if "DVC_STAGE" in os.environ:
        for parent in psutil.Process().parents():
            parents.append(parent)
            if not parent.name().endswith("sh"):
                break
        if os.name == "posix" and parents and os.getsid(parents[-1].pid) != os.getsid(0):
            raise psutil.NoSuchProcess(0)  # DVC died while we were starting, and init adopted us
    if owner := os.environ.get(OWNER_VARIABLE):
        parents.append(psutil.Process(int(owner)))
    return parents
