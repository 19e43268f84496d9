"""The files that a source holds, wherever it is. Nothing is hashed or decoded here."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pest_models.atomic import whole_or_absent
from pest_models.datasets import file_names
from pest_models.datasets.archives import unpack
from pest_models.datasets.cache import hash_bytes
from pest_models.datasets.downloads import download, download_from_kaggle
from pest_models.datasets.file_names import file_of, folded, is_archive, is_hidden, suffix_of, without_suffix
from pest_models.datasets.s3 import S3Object, list_objects
from pest_models.datasets.settings import SAMPLES, Kind
from pest_models.errors import PestflowError

LABEL_FILE_SUFFIXES = (".json", ".csv", ".tsv")


@dataclass(frozen=True, slots=True)
class Found:
    name: str
    local: str
    remote: S3Object | None = None

    @property
    def is_photo(self) -> bool:
        return file_names.is_photo(self.name)

    def fetch(self) -> Path:
        path = Path(self.local)
        if self.remote and not path.exists():
            self.remote.download(path)
        return path


def find_files(sources: Sequence[str], cache: Path) -> list[Found]:
    """Every file of `sources`, photo or not, under a unique name."""
    found: dict[str, Found] = {}
    for source, name in zip(sources, short_names(sources), strict=True):
        for file in list_source(source, cache):
            if len(sources) > 1:
                alone = file.is_photo and file.name == _name_parts(source)[-1]
                file = replace(file, name=name if alone else f"{name}/{file.name}")
            found[file.name] = file
    return list(found.values())


def list_source(
    source: str, cache: Path, *, base: Path = Path(), kind: Kind | None = None, refresh: bool = True
) -> list[Found]:
    """Sorted by name. A relative path starts from `base`; `SOURCE#FOLDER` takes one folder of a source."""
    cache = cache.absolute()
    location, _, inside = (source, "", "") if local_path(source, base).exists() else source.partition("#")
    files = _list_location(location, cache, base, kind, refresh)
    if inside := inside.strip("/"):
        chosen = [file for file in files if file.name.startswith(f"{inside}/")]
        if not chosen:
            folders = sorted({"/".join(file.name.split("/")[:-1][:2]) for file in files} - {""})
            raise PestflowError(
                f"{without_secrets(location)} has no folder {inside}. It has: {', '.join(folders[:10])}"
            )
        files = [replace(file, name=file.name.removeprefix(f"{inside}/")) for file in chosen]
    return sorted(files, key=lambda file: file.name)


def local_path(source: str, base: Path) -> Path:
    return (base / os.path.expanduser(source)).absolute()  # noqa: PTH111  (leaves an unknown ~name alone)


def is_label_file(source: str) -> bool:
    return suffix_of(source) in LABEL_FILE_SUFFIXES and "://" not in source


def short_names(sources: Sequence[str]) -> list[str]:
    """The end of each source's path: as little as tells them apart, so it is the same on every machine."""
    parts = [_name_parts(source) for source in sources]
    names = [own[-1] for own in parts]
    for depth in range(2, max(map(len, parts), default=0) + 1):
        distinct = Counter(name for name, _ in set(zip(names, parts, strict=True)))
        names = [
            "/".join(own[-depth:]) if distinct[n] > 1 else n for n, own in zip(names, parts, strict=True)
        ]
    seen: Counter[str] = Counter()
    for position, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[position] = f"{name} ({seen[name]})"
    return names


def _name_parts(source: str) -> tuple[str, ...]:
    location, mark, inside = source.partition("#")
    if "://" in location:
        source = without_secrets(location).partition("://")[2] + mark + inside
    parts = [part for part in source.replace(os.sep, "/").split("/") if part not in ("", ".", "..", "~")]
    return tuple(parts) or ("source",)


def without_secrets(location: str) -> str:
    """A URL without its password and query, which may be secret."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", location) if location.startswith("http") else location


def _list_location(location: str, cache: Path, base: Path, kind: Kind | None, refresh: bool) -> list[Found]:
    name = without_secrets(location)
    if location in SAMPLES:
        return _list_folder(_sample(location, kind, cache))
    if location.startswith("s3://"):
        objects = list_objects(location)
        if "" in objects:
            return _list_file(Found(file_of(name), objects[""].place_in(cache), objects[""]), cache, name)
        visible = (key for key in objects if not any(map(is_hidden, key.split("/"))))
        return [Found(key, objects[key].place_in(cache), objects[key]) for key in visible]
    if location.startswith(("https://", "http://")):
        return _list_file(Found(file_of(name), str(download(location, cache, name, refresh))), cache, name)
    if location.startswith("kaggle://"):
        return _list_folder(download_from_kaggle(location.removeprefix("kaggle://").strip("/")))
    if "://" in location:
        raise PestflowError(f"{name}: a source is a path, or starts with https://, s3:// or kaggle://")
    path = local_path(location, base)
    if not location.strip() or not path.exists():
        raise PestflowError(f"The source {location!r} does not exist (looked for {path})")
    if path.is_dir():
        return _list_folder(path)
    if suffix_of(path.name) in (".yaml", ".yml"):
        return _list_folder(path.parent)
    if is_label_file(location):
        return _list_labelled(path)
    if is_archive(path.name):
        return _list_folder(unpack(path, cache, name))
    return [Found(path.name, str(path))]


def _list_file(file: Found, cache: Path, name: str) -> list[Found]:
    """A remote file is a photo or an archive. Download links often have no suffix."""
    return [file] if file.is_photo else _list_folder(unpack(file.fetch(), cache, name))


def _list_folder(folder: Path) -> list[Found]:
    return list(_walk(str(folder), "", frozenset()))


def _walk(folder: str, prefix: str, above: frozenset[str]) -> Iterator[Found]:
    real = os.path.realpath(folder)
    if real in above:  # a link back up the tree
        return
    try:
        with os.scandir(folder) as scanned:
            entries = [entry for entry in scanned if not is_hidden(entry.name)]
    except OSError as error:
        raise PestflowError(f"The folder {folder} cannot be read: {error.strerror}") from None
    for entry in entries:
        if entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", above | {real})
        elif entry.is_file() or entry.is_symlink():
            yield Found(prefix + entry.name, entry.path)


def _list_labelled(label_file: Path) -> list[Found]:
    """A COCO file or label sheet, with those photos around it whose names it mentions."""
    folder = label_file.parent
    if re.fullmatch(r"annotations?|labels?", folder.name.lower()):
        folder = folder.parent
    text = label_file.read_text(encoding="utf-8-sig", errors="replace")
    with suppress(ValueError):  # the reader of its format says what is wrong with it
        text = json.dumps(json.loads(text), ensure_ascii=False)

    def stems(text: str) -> list[str]:
        pieces = (piece.strip() for piece in re.split(r'[\\/",;|\t\n]', folded(text)))
        return [without_suffix(piece) if file_names.is_photo(piece) else piece for piece in pieces]

    mentioned = set(stems(text))
    photos = [file for file in _list_folder(folder) if file.is_photo and stems(file.name)[-1] in mentioned]
    return [Found(label_file.relative_to(folder).as_posix(), str(label_file)), *photos]


def _sample(source: str, kind: Kind | None, cache: Path) -> Path:
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("sample*.py")))
    folder = cache / "samples" / hash_bytes(f"{source} {kind == 'detector'}".encode() + code)
    if not folder.exists():
        from pest_models.datasets.sample import write_sample

        with whole_or_absent(folder) as partial:
            write_sample(partial, kind or "classifier", tiny=source.endswith(":tiny"))
    return folder
