"""Checkpoints that survive a kill, and are never taken for another run's."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

import torch

from pest_models.atomic import durable_file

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
    try:
        with durable_file(folder / STATE_FILE) as file:
            torch.save(state, file)
    except RuntimeError as error:
        # torch buries a full disk under an error of its own.
        raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def load_state(folder: Path) -> dict[str, Any] | None:
    path = folder / STATE_FILE
    return torch.load(path, map_location="cpu", weights_only=True) if path.exists() else None
