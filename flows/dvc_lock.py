"""DVC rewrites its list of busy files in place. Killed in that instant, it refuses every later run."""

from pathlib import Path

from dvc.lock import make_lock
from dvc.rwlock import RWLOCK_FILE, RWLOCK_LOCK


def clear_torn_lock(project: Path) -> bool:
    """Whether there was one."""
    busy_files = project / ".dvc" / "tmp" / RWLOCK_FILE
    if not busy_files.exists():
        return False
    with make_lock(str(busy_files.with_name(RWLOCK_LOCK)), wait=True):  # a live DVC may be rewriting it
        if torn := not busy_files.stat().st_size:
            busy_files.unlink()
    return torn
