"""Where a model is published: a folder for each version, and current.json, which names the one to use.

A version's files are complete before current.json names it, and that file is replaced in one step, so a
reader gets the earlier model or the new one and never a mixture. Nothing is ever deleted.
"""

import hashlib
import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from pest_models.atomic import durable_file
from pest_models.datasets import s3
from pest_models.errors import PestflowError

FORMAT_VERSION = 1
POINTER = "current.json"
VERSION = re.compile(r"[0-9a-f]{12}")


class Store(Protocol):
    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...

    def replace(self, name: str, expected: bytes | None, content: bytes) -> bool:
        """Write only if the file still holds `expected`, and say whether it did."""


class Shelf:
    """One model's published versions, as they were when this was made."""

    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/")
        self._store: Store = _Bucket(self.location) if is_s3(location) else _Folder(Path(location))
        self._pointer = self._store.read(POINTER)
        self.current: str | None = None
        self.versions: dict[str, dict[str, Any]] = {}  # oldest first
        if self._pointer is not None:
            try:
                fields = json.loads(self._pointer)
                if fields["format_version"] > FORMAT_VERSION:
                    raise PestflowError(f"{self.location} was published by a newer pestflow: upgrade")
                self.current, self.versions = fields["current"], fields["versions"]
            except (ValueError, KeyError, TypeError) as error:
                raise PestflowError(f"{self.location}/{POINTER} is damaged: {error}") from error

    def fetch(self, version: str, cache: Path) -> Path:
        """A local folder with that version."""
        if version not in self.versions or not VERSION.fullmatch(version):
            raise PestflowError(
                f"{self.location} has no version {version}; it has {', '.join(self.versions)}"
            )
        if isinstance(self._store, _Folder):
            return self._store.folder / version
        local = _Folder(cache / "published" / version)
        for name, digest in self.versions[version]["files"].items():
            if _digest(local.read(Path(name).name) or b"") != digest:
                content = self._store.read(f"{version}/{name}")
                if content is None or _digest(content) != digest:
                    raise PestflowError(f"{self.location}/{version}/{name} is missing or damaged")
                local.write(Path(name).name, content)
        return local.folder

    def publish(self, folder: Path, verdict: dict[str, Any]) -> None:
        files = _digests(folder)
        version = version_of(folder)
        for name in files:
            self._store.write(f"{version}/{name}", (folder / name).read_bytes())
        entry = {
            "published": datetime.now(UTC).isoformat(timespec="seconds"),
            "files": files,
            "verdict": verdict,
        }
        fields = {
            "format_version": FORMAT_VERSION,
            "current": version,
            "versions": self.versions | {version: entry},
        }
        if not self._store.replace(POINTER, self._pointer, json.dumps(fields, indent=2).encode() + b"\n"):
            raise PestflowError(
                f"Another run published to {self.location} meanwhile: run again to compare with it"
            )


def resolve_model(location: str | Path, cache: Path) -> Path:
    """The local folder of a model folder, a published model, or one of its versions."""
    text = str(location).rstrip("/")
    if not is_s3(text) and not Path(text, POINTER).is_file():
        return Path(text)
    shelf = Shelf(text)
    if shelf.current:
        return shelf.fetch(shelf.current, cache)
    parent, _, version = text.rpartition("/")
    if not VERSION.fullmatch(version):
        raise PestflowError(f"No model is published at {text}: it has no {POINTER}")
    return Shelf(parent).fetch(version, cache)


def version_of(folder: Path) -> str:
    return _digest(json.dumps(_digests(folder)).encode())[:12]


def is_s3(location: str) -> bool:
    return location.lower().startswith("s3://")


def _digests(folder: Path) -> dict[str, str]:
    return {file.name: _digest(file.read_bytes()) for file in sorted(folder.iterdir()) if file.is_file()}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class _Folder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, name: str) -> bytes | None:
        path = self.folder / name
        return path.read_bytes() if path.exists() else None

    def write(self, name: str, content: bytes) -> None:
        with durable_file(self.folder / name) as file:
            file.write(content)

    def replace(self, name: str, expected: bytes | None, content: bytes) -> bool:
        from filelock import FileLock

        with FileLock(self.folder / ".lock"):
            if self.read(name) != expected:
                return False
            self.write(name, content)
        return True


class _Bucket:
    def __init__(self, url: str) -> None:
        self._url = url
        self._bucket, _, prefix = url[len("s3://") :].partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        with s3.explained(url):
            self._client = s3.connect()
        self._tags: dict[str, str] = {}

    def read(self, name: str) -> bytes | None:
        with s3.explained(self._url):
            try:
                answer = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            except self._client.exceptions.NoSuchKey:
                return None
            self._tags[name] = answer["ETag"]
            return bytes(answer["Body"].read())

    def write(self, name: str, content: bytes) -> None:
        with s3.explained(self._url):
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=content)

    def replace(self, name: str, expected: bytes | None, content: bytes) -> bool:
        condition = {"IfNoneMatch": "*"} if expected is None else {"IfMatch": self._tags[name]}
        with s3.explained(self._url):
            try:
                self._client.put_object(
                    Bucket=self._bucket, Key=self._prefix + name, Body=content, **condition
                )
            except self._client.exceptions.ClientError as error:
                if error.response["Error"]["Code"] in ("PreconditionFailed", "ConditionalRequestConflict"):
                    return False
                raise
        return True
