"""What a file's or folder's name says about it. Names are relative, with forward slashes."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".heic", ".heif"}
)
LABEL_SUFFIXES = frozenset({".xml", ".json", ".txt", ".yaml", ".yml", ".names", ".labels", ".csv", ".tsv"})
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
SYSTEM_NAMES = frozenset(
    {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "icon\r", "@eadir", "$recycle.bin"}
)

# Words that say what a folder or file holds, and so never name a class or a place.
ROLE_WORDS = frozenset(
    {"image", "images", "img", "imgs", "jpegimages", "photo", "photos", "pictures", "jpg", "jpeg", "png"}
    | {"annotation", "annotations", "annots", "anno", "ann", "label", "labels", "xml", "xmls", "txt"}
    | {"data", "dataset", "set", "list", "split"}
)
SPLIT_OF_WORD = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "holdout", "heldout"), "test"),
}


def suffix_of(name: str) -> str:
    _, dot, ending = file_of(name).rpartition(".")
    return f".{ending.lower()}" if dot else ""


def file_of(name: str) -> str:
    return name.rpartition("/")[2]


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def without_suffix(name: str) -> str:
    return name[: len(name) - len(suffix_of(name))]


def shared_depth(paths: Iterable[Sequence[str]]) -> int:
    """How many outer folders all of `paths` have in common."""
    levels = zip(*paths, strict=False)
    return sum(1 for _ in takewhile(lambda folders: len(set(folders)) == 1, levels))


def is_photo(name: str) -> bool:
    return suffix_of(name) in PHOTO_SUFFIXES


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_SUFFIXES)


def is_hidden(part: str) -> bool:
    return part.startswith((".", "~$")) or part.lower() in SYSTEM_NAMES


def folded(text: str) -> str:
    """Equal for names that differ in case, or in how macOS and others encode an accent."""
    return unicodedata.normalize("NFC", text).casefold()


def as_typed(name: str) -> str:
    """`folded`, and also equal with a closing period or in full-width letters."""
    return folded(unicodedata.normalize("NFKC", name)).rstrip(". ")


def printable(name: str) -> str:
    """A name whose bytes are not UTF-8, with those bytes spelled out."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def words_of(part: str) -> list[str]:
    return re.findall(
        r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", part)).lower()
    )


@lru_cache(maxsize=4096)
def is_role(part: str) -> bool:
    """True for `JPEGImages` and `labels`; not for `set2`, which tells one place from another."""
    words = words_of(part)
    return bool(words) and ROLE_WORDS.issuperset(words) and not re.search(r"\d", part)


@lru_cache(maxsize=4096)
def split_named(part: str) -> str:
    """The split that a name such as `valid`, `train2017` or `test_images` stands for, or ""."""
    words = [word for word in words_of(part) if word not in ROLE_WORDS]
    return SPLIT_OF_WORD.get(words[0], "") if len(words) == 1 else ""


@lru_cache(maxsize=4096)
def split_mentioned(part: str) -> str:
    """The one split that a name such as `aphids_val` mentions, or ""."""
    splits = {SPLIT_OF_WORD[word] for word in words_of(part) if word in SPLIT_OF_WORD}
    return splits.pop() if len(splits) == 1 else ""


def most_held_out(*splits: str) -> str:
    """A photo that any list holds out is never trained on."""
    return max(splits, key=("", "train", "val", "test").index)
