"""One source's files, as the readers of formats see them."""

import json
from typing import Any

from pest_models.datasets.cache import UNREADABLE
from pest_models.datasets.file_names import is_photo, suffix_of
from pest_models.datasets.formats.labels import Labels
from pest_models.datasets.formats.matching import PhotoIndex
from pest_models.datasets.listing import File
from pest_models.datasets.problems import IGNORED, SET_ASIDE, Fault, Problem

MEGABYTE = 10**6


class Contents:
    def __init__(self, name: str, files: dict[str, File]) -> None:
        self.name = name
        self.files = files
        self.index = PhotoIndex(filter(is_photo, files))
        self.problems: list[Problem] = []
        self.explained: set[str] = set()  # files that were used, or have a problem of their own
        self.withheld: set[str] = set()  # photos that a challenge lists for testing
        self.obstacles: list[str] = []  # why files that look like labels gave none

    def ending_in(self, *suffixes: str) -> list[str]:
        return [name for name in self.files if suffix_of(name) in suffixes and name not in self.explained]

    def read(self, name: str, megabytes: int) -> bytes:
        file = self.files[name]
        if file.hash == UNREADABLE:
            raise Fault("the file cannot be opened")
        if file.size > megabytes * MEGABYTE:
            raise Fault(f"the file is over the limit of {megabytes:,} MB")
        return file.read()

    def read_text(self, name: str, megabytes: int) -> str:
        try:
            return self.read(name, megabytes).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Fault("the file is not UTF-8 text") from None

    def read_json(self, name: str, megabytes: int) -> Any:
        content = self.read(name, megabytes)
        try:
            return json.loads(content)
        except (ValueError, RecursionError) as error:
            raise Fault(f"the JSON is damaged or cut short ({error})") from None

    def report(self, path: str, problem: str, action: str) -> None:
        self.problems.append(Problem(path, problem, action))
        self.explained.add(path)

    def give_up_on(self, name: str, reason: str) -> None:
        self.obstacles.append(f"{name}: {reason}")
        self.report(name, reason, IGNORED)

    def only(self, photos: list[str], label_file: str, what: str) -> str | None:
        """The one photo found for `what`, or None and a problem."""
        if len(photos) == 1:
            return photos[0]
        problem = f"{what} could be {photos[0]} or {photos[1]}" if photos else f"{what} is missing"
        self.report(label_file, problem, SET_ASIDE)
        return None

    def assign(self, labels: dict[str, Labels], paired: dict[str, list[str]]) -> dict[str, Labels]:
        """From labels by the file that holds them to labels by photo."""
        by_photo: dict[str, Labels] = {}
        origins: dict[str, str] = {}
        for file, own in labels.items():
            self.explained.add(file)
            if (photo := self.only(paired[file], file, "its photo")) is None:
                continue
            if own.fault:
                own.fault = f"{file}: {own.fault}"
            own.split = self.index.split_of(file)
            if photo in by_photo and by_photo[photo] != own:
                own = Labels(fault=f"{origins[photo]} and {file} label it differently")
            by_photo[photo], origins[photo] = own, file
        return by_photo
