"""The `data` section of a model's settings."""

import re
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["detector", "classifier"]

SAMPLES = ("sample", "sample:tiny")


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    # Folders, archives, label files, https://, s3:// or kaggle://. `sample` is generated.
    sources: tuple[str, ...] = field(default=("sample",), metadata={"min_length": 1})
    # Old name -> new name, or null to drop the class. `*` in an old name stands for any text.
    class_map: dict[str | int, str | None] = field(default_factory=dict)
    # With folders inside folders, the ones that name the classes. Needed only where both could.
    class_folder: Literal["outer", "inner"] | None = None
    # The class column of a label sheet. Needed only where its header does not say.
    label_column: str | None = None
    # VOC corners count pixels from 1, both ends included.
    one_based: bool = False
    # A CSV that says which leaf, plant or plot each photo shows. A group stays in one split.
    group_sheet: str | None = None
    # The column with the group: in `group_sheet`, or else in the sources' label sheets.
    # Unset, a label sheet's plant or leaf number is taken; "" takes none.
    group_column: str | None = None
    # A regular expression. Photos in whose file names it finds the same text are one group.
    group_pattern: str | None = None
    # False ignores the sources' own train, val and test parts and splits all photos afresh.
    keep_source_splits: bool = True
    # Shares of the photos to hold out, where the sources have no such split of their own.
    val_share: float = field(default=0.15, metadata={"gt": 0, "lt": 1})
    test_share: float = field(default=0.15, metadata={"gt": 0, "lt": 1})
    # Validation fails if faults set aside more than this share of the photos.
    max_set_aside: float = field(default=0.1, metadata={"ge": 0, "le": 1})

    @property
    def generated(self) -> bool:
        """Whether any photos come from the built-in sample."""
        return any(source.partition("#")[0] in SAMPLES for source in self.sources)

    def __post_init__(self) -> None:
        if self.val_share + self.test_share >= 1:
            raise ValueError("val_share and test_share leave no photos for training")
        numbers = [old for old in self.class_map if isinstance(old, int)]
        if 0 < len(numbers) < len(self.class_map):  # DVC cannot hash keys of mixed types
            raise ValueError(f'class_map has both numbers and names: quote the numbers, as in "{numbers[0]}"')
        try:
            re.compile(self.group_pattern or "")
        except re.error as error:
            raise ValueError(f"group_pattern is not a regular expression: {error}") from None
