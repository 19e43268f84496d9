"""Checkpoints that survive a kill, and are never taken for another run's."""

import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import Any

import torch

STATE_FILE = "state.pt"


def resume_folder(parent: Path, *identity: object) -> Path:
    """The folder for the run that `identity` (settings, data, code) describes. Other runs' are removed."""
    key = hashlib.sha256(json.dumps(identity, sort_keys=True, default=repr).encode()).hexdigest()[:16]
    for stale in parent.glob("*"):
        if stale.name != key:
            shutil.rmtree(stale, ignore_errors=True)
    (parent / key).mkdir(parents=True, exist_ok=True)
    return parent / key


def save_state(folder: Path, state: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = folder / f"{STATE_FILE}.part"
    try:
        with unfinished.open("wb") as file:
            torch.save(state, file)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(folder / STATE_FILE)
    except RuntimeError as error:
        # torch buries a full disk under an error of its own.
        raise error.__context__ if isinstance(error.__context__, OSError) else error from None
    finally:
        unfinished.unlink(missing_ok=True)


def load_state(folder: Path) -> dict[str, Any] | None:
    path = folder / STATE_FILE
    return torch.load(path, map_location="cpu", weights_only=True) if path.exists() else None
