"""Zip and tar archives, unpacked once into the cache."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import IO

from pest_models.atomic import whole_or_absent
from pest_models.datasets.cache import UNREADABLE, hash_files
from pest_models.datasets.file_names import is_hidden
from pest_models.errors import PestflowError

GIGABYTE = 10**9
MAX_UNPACKED_BYTES = 500 * GIGABYTE
MAX_GROWTH = 100  # times the archive's own size, once past a gigabyte. Photos hardly compress.
MAX_FILES = 2_000_000
NAME_IS_UTF8 = 0x800

Member = tuple[str, int, IO[bytes]]  # name, size, content


def unpack(archive: Path, cache: Path, name: str) -> Path:
    """The folder with the archive's files. `name` is what the user calls the archive."""
    [digest] = hash_files([str(archive)], cache)
    if digest == UNREADABLE:
        raise PestflowError(f"{name} cannot be read")
    target = cache / "archives" / digest
    if not target.exists():
        with whole_or_absent(target) as folder:
            folder.mkdir()
            try:
                _write_members(archive, folder)
            except PestflowError as error:
                raise PestflowError(f"{name} is refused: {error}") from None
            except (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError):
                raise PestflowError(f"{name} is damaged, cut short, or not a zip or tar archive") from None
            except (OSError, NotImplementedError) as error:
                raise PestflowError(f"{name} cannot be unpacked: {error}") from None
    return target


def _write_members(archive: Path, folder: Path) -> None:
    limit = min(MAX_UNPACKED_BYTES, max(GIGABYTE, MAX_GROWTH * archive.stat().st_size))
    with archive.open("rb") as stream:  # a tar that ends with a zip inside it also passes is_zipfile
        members = _zip_members(archive, limit) if stream.read(2) == b"PK" else _tar_members(archive)
    total = 0
    for count, (name, size, content) in enumerate(members, start=1):
        total += size
        _check_limits(count, total, limit)
        path = PureWindowsPath(name)  # takes either slash, and knows drives
        if path.anchor or ".." in path.parts:
            raise PestflowError(f"{name!r} would be written outside the archive's folder")
        if not any(map(is_hidden, path.parts)):
            target = folder.joinpath(*path.parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as written:
                shutil.copyfileobj(content, written)


def _check_limits(files: int, size: int, limit: int) -> None:
    if files > MAX_FILES:
        raise PestflowError(f"it holds more than {MAX_FILES:,} files")
    if size > limit:
        raise PestflowError(f"it unpacks to more than {limit / GIGABYTE:.3g} GB, the limit for its size")


def _zip_members(archive: Path, limit: int) -> Iterator[Member]:
    with zipfile.ZipFile(archive) as opened:
        members = [member for member in opened.infolist() if not member.filename.endswith(("/", "\\"))]
        _check_limits(len(members), sum(member.file_size for member in members), limit)
        for member in members:
            if member.flag_bits & 1:
                raise PestflowError("it needs a password; unpack it and name the folder instead")
            name = member.filename
            if not member.flag_bits & NAME_IS_UTF8:
                with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
                    name = name.encode("cp437").decode()
            with opened.open(member) as content:
                yield name, member.file_size, content


def _tar_members(archive: Path) -> Iterator[Member]:
    """A link becomes a copy of the member it points to, so nothing unpacked leads out of the folder."""
    with tarfile.open(archive) as opened:
        for member in opened:
            try:
                content = opened.extractfile(member)
            except (KeyError, RecursionError):
                raise PestflowError(f"{member.name!r} is a link to no file in the archive") from None
            if content:
                size = member.size
                if not member.isfile():
                    size = content.seek(0, 2)
                    content.seek(0)
                yield member.name, size, content
        # tarfile takes a cut or a damaged header for the end, which is really marked by zeros.
        opened.fileobj.seek(opened.offset)
        if opened.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError
