"""A prediction's folder gets whole results or none, and loses only what an earlier prediction left."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pest_models.errors import PestflowError

FORMAT_VERSION = 1
MANIFEST = "prediction.json"
PHOTOS, DETECTIONS, FIELDS, OVERLAYS = "photos.csv", "detections.csv", "fields.csv", "overlays"
PICTURE_FOLDERS = (OVERLAYS, "coco", "voc")
OUTPUTS = (PHOTOS, DETECTIONS, FIELDS, *PICTURE_FOLDERS, MANIFEST)


@contextmanager
def replacing(out: Path, inputs: Sequence[Path]) -> Iterator[Path]:
    """A hidden folder to write in, whose files move to `out` if all goes well."""
    for path in inputs:
        if path.exists() and any(path.resolve().is_relative_to(out.resolve() / name) for name in OUTPUTS):
            raise PestflowError(f"The results would replace {path}: choose another --out")
    _refuse_users_work(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".partial-", dir=out)
    except OSError as error:
        raise PestflowError(f"--out {out} cannot be written as a folder: {error.strerror}") from None
    with scratch:
        yield Path(scratch.name)
        _refuse_users_work(out)
        for name in OUTPUTS:
            old, new = out / name, Path(scratch.name, name)
            if old.is_dir():
                shutil.rmtree(old)
            if new.exists():
                new.replace(old)
            else:
                old.unlink(missing_ok=True)


def write_manifest(folder: Path, about: dict[str, Any]) -> None:
    """Last of all: a file that is newer than the manifest is the user's."""
    written = [name for name in OUTPUTS if (folder / name).exists()]
    text = json.dumps({"format_version": FORMAT_VERSION, "written": written, **about}, indent=2)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def _refuse_users_work(out: Path) -> None:
    try:
        written = [*json.loads((out / MANIFEST).read_bytes())["written"], MANIFEST]
        finished = (out / MANIFEST).stat().st_mtime_ns
    except (OSError, ValueError, KeyError, TypeError):
        written, finished = [], 0
    for path in (out / name for name in OUTPUTS):
        if not path.exists():
            continue
        if path.name not in written:
            raise PestflowError(f"{path} exists and is not from an earlier prediction: choose another --out")
        for file in (path, *path.rglob("[!.]*")):
            if file.is_file() and file.stat().st_mtime_ns > finished:
                raise PestflowError(
                    f"{file} was changed after the last prediction: move it or choose another --out"
                )
