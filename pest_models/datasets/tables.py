"""A dataset as three tables. Boxes are pixel edges from zero in the upright photo."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

USED, DUPLICATE, SET_ASIDE = "used", "duplicate", "set aside"
SPLITS = ("train", "val", "test")
CORNERS = ["xmin", "ymin", "xmax", "ymax"]

# Text that is absent is "", never NaN.
IMAGE_COLUMNS = {
    "path": "str",  # unique; the name the user knows the photo by
    "source": "str",
    "hash": "str",  # of the file's bytes
    "file": "str",  # where the bytes are, relative to the dataset's root
    "label": "str",  # the photo's class, in a classification dataset
    "width": "int64",
    "height": "int64",
    "group": "str",
    "split": "str",  # the source's own until the dataset is curated
    "duplicate_of": "str",
    "status": "str",
}
BOX_COLUMNS = {
    "path": "str",
    "label": "str",
    **dict.fromkeys(CORNERS, "float64"),
    "difficult": "bool",  # this kind and the next are neither hits nor misses
    "crowd": "bool",
}
PROBLEM_COLUMNS = {"path": "str", "problem": "str", "action": "str"}


@dataclass(frozen=True)
class Dataset:
    images: pd.DataFrame
    boxes: pd.DataFrame
    problems: pd.DataFrame
    root: Path

    @classmethod
    def load(cls, folder: Path, root: Path) -> "Dataset":
        tables = (pd.read_parquet(folder / f"{name}.parquet") for name in ("images", "boxes", "problems"))
        images, boxes, problems = tables
        return cls(images, boxes, problems, root)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("images", "boxes", "problems"):
            getattr(self, name).to_parquet(folder / f"{name}.parquet", index=False)

    def used(self, *splits: str) -> "Dataset":
        """The photos in use and their boxes: those of the named splits, or all."""
        images = self.images[self.images.status == USED]
        if splits:
            images = images[images.split.isin(splits)]
        boxes = self.boxes[self.boxes.path.isin(images.path)]
        return replace(self, images=images.reset_index(drop=True), boxes=boxes.reset_index(drop=True))

    def files(self) -> list[Path]:
        return [self.root / file for file in self.images.file]

    def classes(self) -> list[str]:
        used = self.used()
        return sorted({*used.images.label, *used.boxes.label} - {""})

    def fingerprint(self) -> str:
        """Equal for datasets with the same photos, labels, boxes and splits."""
        used = self.used()
        text = used.images[["path", "hash", "label", "split"]].to_csv() + used.boxes.to_csv()
        return hashlib.sha256(text.encode()).hexdigest()[:16]
