"""Which photo a label file means, given a name that may have another case, suffix or folder."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from pest_models.datasets.file_names import (
    file_of,
    folded,
    folder_of,
    is_photo,
    is_role,
    shared_depth,
    split_mentioned,
    split_named,
    without_suffix,
)


class PhotoIndex:
    def __init__(self, photos: Iterable[str]) -> None:
        self.photos = list(photos)
        self._folders = {folder_of(photo) for photo in self.photos}
        self._parents = {folded(file_of(folder)) for folder in self._folders}
        parts = {part for folder in self._folders for part in folder.split("/")}
        # `pepper_test` is a split beside `pepper_train`; `test_plot` is not, alone or beside `train`.
        loose = {split_mentioned(part) for part in parts if not split_named(part)}
        self.split_of_part = split_mentioned if "train" in loose and loose & {"val", "test"} else split_named
        self._splits = {self.split_of(f"{folder}/") for folder in self._folders}

    def split_of(self, name: str) -> str:
        """By the innermost folder that names one."""
        return next(filter(None, map(self.split_of_part, reversed(name.split("/")[:-1]))), "")

    def split_of_file(self, label_file: str) -> str:
        return split_mentioned(without_suffix(file_of(label_file))) or self.split_of(label_file)

    def named(self, reference: str) -> list[str]:
        """The photos whose paths share the longest ending with `reference`."""
        parts = _parts(reference)
        for start, part in enumerate(parts):
            if found := self._by_ending.get("/".join(parts[start:])):
                return _best_spelled(found, reference)
            if start == len(parts) - 2 and part in self._parents and not is_role(part):
                break  # `rust/1.jpg` is not the missing `healthy/1.jpg`
        return []

    def find(self, reference: str, label_file: str) -> list[str]:
        """The photo that `label_file` means by `reference`. More than one: it could be any of them."""
        found = self._beside(f"{folder_of(label_file)}/{reference}") or self.named(reference)
        split = self.split_of_file(label_file)
        if split and split in self._splits and not {"/", "\\"} & set(reference):
            same = [photo for photo in found if self.split_of(photo) == split]
            # `train.csv` never labels `test/1.jpg`, though `val.csv` may pick from `train/`.
            found = same or [photo for photo in found if self.split_of(photo) != "test"]
        return _nearest(found, label_file)

    def pair(self, label_files: dict[str, str]) -> dict[str, list[str]]:
        """Photos for files that label one photo each. The values are the photo names written in them."""
        paired = {}
        for file, written in label_files.items():
            found = self._beside(without_suffix(file))
            paired[file] = _best_spelled(found, written) if len(found) > 1 and written else found
        taken = {photo for found in paired.values() for photo in found}
        placed = self._folders | {folder_of(file) for file, found in paired.items() if found}

        def free(reference: str, file: str) -> list[str]:
            split = self.split_of(file)
            found = (p for p in self.named(reference) if p not in taken)
            return _nearest([p for p in found if not split or self.split_of(p) in ("", split)], file)

        for file in label_files:  # labels in a folder of their own, under any name
            if folder_of(file) not in placed:
                paired[file] = free(without_suffix(file_of(file)), file)
        taken.update(photo for found in paired.values() for photo in found)
        mentions = Counter(label_files.values())
        for file, written in label_files.items():  # the label file was renamed, its photo was not
            if not paired[file] and written and mentions[written] == 1:
                beside = [p for p in self._beside(f"{folder_of(file)}/{written}") if p not in taken]
                paired[file] = beside or ([] if folder_of(file) in placed else free(written, file))
        return paired

    def _beside(self, name: str) -> list[str]:
        return _best_spelled(self._by_place.get(_place(name), []), name)

    @cached_property
    def _by_place(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for photo in self.photos:
            index[_place(photo)].append(photo)
        return index

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for photo in self.photos:
            parts = _parts(photo)
            for start in range(len(parts)):
                index["/".join(parts[start:])].append(photo)
        return index


def _parts(name: str) -> list[str]:
    """Folders and stem."""
    name = folded(name.strip()).replace("\\", "/")
    parts = (without_suffix(name) if is_photo(name) else name).split("/")
    return [part.strip() for part in parts if part not in ("", ".", "..")]


def _place(name: str) -> str:
    """Equal for `train/images/a.jpg` and `train/labels/a`."""
    *folders, stem = _parts(name) or [""]
    return "/".join([*(folder for folder in folders if not is_role(folder)), stem])


def _best_spelled(photos: list[str], reference: str) -> list[str]:
    if len(photos) < 2:
        return photos
    file = file_of(reference.replace("\\", "/"))
    return (
        [photo for photo in photos if file in (file_of(photo), without_suffix(file_of(photo)))]
        or [photo for photo in photos if folded(file_of(photo)) == folded(file)]
        or photos
    )


def _nearest(photos: list[str], label_file: str) -> list[str]:
    if len(photos) < 2:
        return photos
    own = without_suffix(label_file).split("/")

    def closeness(photo: str) -> tuple[int, int]:
        folders = photo.split("/")[:-1]
        return shared_depth([own[:-1], folders]), len(set(own) & set(folders))

    best = max(map(closeness, photos))
    return [photo for photo in photos if closeness(photo) == best]
