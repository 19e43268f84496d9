"""What the sources held when they were scanned: relative names, sizes and content hashes."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pest_models.datasets.cache import UNREADABLE, hash_bytes, hash_files
from pest_models.datasets.cores import on_every_core
from pest_models.datasets.file_names import LABEL_SUFFIXES, PHOTO_SUFFIXES, suffix_of
from pest_models.datasets.s3 import CONNECTIONS
from pest_models.datasets.settings import DataSettings, Kind
from pest_models.datasets.sources import Found, is_label_file, list_source, local_path, short_names
from pest_models.errors import PestflowError

FORMAT = 1
WORTH_READING = PHOTO_SUFFIXES | LABEL_SUFFIXES


@dataclass(frozen=True, slots=True)
class File:
    found: Found
    size: int
    hash: str  # an ETag until the object is fetched; UNREADABLE also for kinds of file that are never read

    def read(self) -> bytes:
        """The bytes that were scanned, or an error."""
        try:
            with open(self.found.local, "rb") as stream:  # noqa: PTH123
                content = stream.read()
        except OSError:
            raise _changed(self.found.name) from None
        if hash_bytes(content) != self.hash:
            raise _changed(self.found.name)
        return content


@dataclass(frozen=True)
class Source:
    name: str
    files: dict[str, File]
    is_label_file: bool = False


@dataclass(frozen=True)
class Listing:
    sources: list[Source]
    group_sheet: File | None

    def as_text(self) -> str:
        saved = {
            "format": FORMAT,
            "group_sheet": self.group_sheet.hash if self.group_sheet else None,
            "sources": {
                source.name: {name: f"{file.size} {file.hash}" for name, file in source.files.items()}
                for source in self.sources
            },
        }
        return json.dumps(saved, indent=1) + "\n"

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.as_text(), newline="\n")

    def as_saved_in(self, path: Path) -> "Listing":
        """Without the files that arrived since `path` was saved. Those that changed or left are an error."""
        saved: dict[str, Any] = json.loads(path.read_text())
        if list(saved["sources"]) != [source.name for source in self.sources]:
            raise _changed("The list of sources")
        if saved["group_sheet"] != (self.group_sheet.hash if self.group_sheet else None):
            raise _changed("The group sheet")
        sources = []
        for source in self.sources:
            listed = saved["sources"][source.name]
            for name, content in listed.items():
                file = source.files.get(name)
                if file is None or f"{file.size} {file.hash}" != content:
                    raise _changed(f"{source.name}/{name}")
            sources.append(replace(source, files={name: source.files[name] for name in listed}))
        return replace(self, sources=sources)

    def fetched(self, cache: Path) -> "Listing":
        """With every S3 object worth reading on disk, and known by its content hash."""
        sources = []
        for source in self.sources:
            remote = {
                name: file
                for name, file in source.files.items()
                if file.found.remote and suffix_of(name) in WORTH_READING
            }
            founds = [file.found for file in remote.values()]
            paths = list(on_every_core(Found.fetch, founds, f"Downloading {source.name}", CONNECTIONS))
            hashes = hash_files([str(path) for path in paths], cache) if paths else []
            local = {name: replace(remote[name], hash=h) for name, h in zip(remote, hashes, strict=True)}
            sources.append(replace(source, files=source.files | local))
        return replace(self, sources=sources)


def scan(
    settings: DataSettings, kind: Kind | None, cache: Path, base: Path = Path(), refresh: bool = True
) -> Listing:
    """Relative sources start from `base`. Without `refresh`, a file already downloaded is not asked for."""
    sources = []
    for source, name in zip(settings.sources, short_names(settings.sources), strict=True):
        found = list_source(source, cache, base=base, kind=kind, refresh=refresh)
        if not is_label_file(source) and not any(file.is_photo for file in found):
            held = f" It holds {len(found)} other files, such as {found[0].name}" if found else ""
            raise PestflowError(
                f"The source {name} holds no JPEG, PNG, WebP, TIFF, BMP or HEIC photos.{held}"
            )
        sources.append(Source(name, _described(found, cache), is_label_file(source)))
    if not settings.group_sheet:
        return Listing(sources, None)
    path = local_path(settings.group_sheet, base)
    [digest] = hash_files([str(path)], cache)
    if digest == UNREADABLE:
        raise PestflowError(f"The group_sheet {settings.group_sheet} cannot be read (looked for {path})")
    return Listing(sources, File(Found(path.name, str(path)), path.stat().st_size, digest))


def _described(found: list[Found], cache: Path) -> dict[str, File]:
    paths = [file.local for file in found if not file.remote and suffix_of(file.name) in WORTH_READING]
    hashes = dict(zip(paths, hash_files(paths, cache), strict=True))
    files = {}
    for file in found:
        if file.remote:
            files[file.name] = File(file, file.remote.size, file.remote.etag)
        elif digest := hashes.get(file.local):
            files[file.name] = File(file, os.stat(file.local).st_size, digest)  # noqa: PTH116
        else:
            files[file.name] = File(file, 0, UNREADABLE)
    return files


def _changed(name: str) -> PestflowError:
    return PestflowError(f"{name} changed after the sources were scanned. Run again")
