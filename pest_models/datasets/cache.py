"""What makes a rerun cheap. Several processes may share it, and deleting it changes no result."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import xxhash

from pest_models.datasets.cores import on_every_core
from pest_models.errors import PestflowError

UNREADABLE = ""  # the hash of a file that cannot be opened
SETTLED_AFTER_NS = 2 * 10**9  # a younger file can change again within one tick of a file system's clock

SCHEMA = """
create table if not exists hashes (path blob primary key, stamp text, hash text) without rowid;
create table if not exists decoded (
    key text primary key, width int, height int, orientation int, suffix text, signature blob, fault text
);
"""


def hash_bytes(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def hash_file(path: str | Path) -> str:
    digest = xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def open_database(cache: Path) -> Iterator[sqlite3.Connection]:
    cache.mkdir(parents=True, exist_ok=True)
    path = cache / "files.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=120)) as database:
            database.executescript(SCHEMA)
            yield database
    except sqlite3.DatabaseError as error:
        raise PestflowError(f"The cache {path} cannot be used ({error}). It is safe to delete") from None


def hash_files(paths: Sequence[str], cache: Path) -> list[str]:
    """Only files whose size, times or inode changed since the last call are read."""
    with open_database(cache) as database:
        known = {path: rest for path, *rest in database.execute("select * from hashes")}
        hashes = [UNREADABLE] * len(paths)
        stale = []
        for position, path in enumerate(paths):
            with suppress(OSError):
                status = os.stat(path)  # noqa: PTH116
                stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
                known_stamp, known_hash = known.get(os.fsencode(path), (None, None))
                if stamp == known_stamp:
                    hashes[position] = known_hash
                else:
                    stale.append((position, stamp, time.time_ns() - status.st_mtime_ns > SETTLED_AFTER_NS))
        fresh = list(on_every_core(_hash_if_readable, [paths[entry[0]] for entry in stale], "Hashing files"))
        with database:
            for (position, stamp, settled), digest in zip(stale, fresh, strict=True):
                hashes[position] = digest
                if settled and digest != UNREADABLE:
                    row = (os.fsencode(paths[position]), stamp, digest)
                    database.execute("replace into hashes values (?, ?, ?)", row)
    return hashes


def _hash_if_readable(path: str) -> str:
    try:
        return hash_file(path)
    except OSError:
        return UNREADABLE
