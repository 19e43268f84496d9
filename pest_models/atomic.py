"""Files and folders that a kill leaves whole or as they were."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def whole_or_absent(target: Path) -> Iterator[Path]:
    """A path to write a file or folder at, which becomes `target` only once it is complete."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".partial-{uuid.uuid4().hex}")
    try:
        yield partial
        try:
            partial.replace(target)
        except OSError:
            if not (partial.is_dir() and target.is_dir()):  # if so, another process finished first
                raise
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        else:
            partial.unlink(missing_ok=True)


@contextmanager
def durable_file(target: Path) -> Iterator[BinaryIO]:
    """As `whole_or_absent`, and proof against a power cut too."""
    with whole_or_absent(target) as partial, partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
