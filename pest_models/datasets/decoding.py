"""All that is learned from a photo's pixels: one decode at reduced scale, remembered by content."""

import io
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import PIL

from pest_models.datasets import signatures
from pest_models.datasets.cache import UNREADABLE, open_database
from pest_models.datasets.cores import on_every_core
from pest_models.datasets.listing import File
from pest_models.datasets.photos import UnreadablePhoto, decode_photo

VERSION = f"2 {signatures.VERSION} {signatures.DECODE_AT_LEAST} {PIL.__version__}"
MAX_MEGABYTES = 2000
SAVE_EVERY = 500  # photos, so that an interrupted run keeps its work


class Facts(NamedTuple):
    width: int = 0
    height: int = 0
    orientation: int = 1
    suffix: str = ""
    signature: bytes = b""
    fault: str = ""


def decode_new(files: Iterable[File], cache: Path) -> dict[str, Facts]:
    """Facts by content hash. Only content that the cache has not seen is decoded."""
    facts = {UNREADABLE: Facts(fault="the file cannot be opened")}
    new = {}
    with open_database(cache) as database:
        for file in files:
            if file.hash not in facts and file.hash not in new:
                rows = database.execute("select * from decoded where key = ?", (_key(file.hash),)).fetchall()
                if rows:
                    facts[file.hash] = Facts(*rows[0][1:])
                else:
                    new[file.hash] = file
        results = zip(on_every_core(_decode, list(new.values()), "Reading photos"), new, strict=True)
        while batch := list(islice(results, SAVE_EVERY)):
            facts.update((digest, learned) for learned, digest in batch)
            with database:
                rows = [(_key(digest), *learned) for learned, digest in batch]
                database.executemany("replace into decoded values (?, ?, ?, ?, ?, ?, ?)", rows)
    return facts


def _key(digest: str) -> str:
    return f"{digest} {VERSION}"


def _decode(file: File) -> Facts:
    if file.size > MAX_MEGABYTES * 10**6:
        return Facts(fault=f"the file is over the limit of {MAX_MEGABYTES:,} MB")
    try:
        photo = decode_photo(io.BytesIO(file.read()), signatures.DECODE_AT_LEAST)
    except UnreadablePhoto as error:
        return Facts(fault=error.reason)
    return Facts(
        photo.width, photo.height, photo.orientation, photo.suffix, signatures.signature(photo.image)
    )
