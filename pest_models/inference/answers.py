"""What a model says about one photo."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from pest_models.inference.detector import Detections

OK, UNREADABLE, UNSURE = "ok", "unreadable", "unsure"
DOUBTFUL, UNFAMILIAR = "low confidence", "unlike the training photos"


class Count(NamedTuple):
    insects: int
    low: int | None  # the 90% interval; None with a score threshold for which it was not calibrated
    high: int | None

    def __str__(self) -> str:
        return f"{self.insects}" if self.low is None else f"{self.insects} ({self.low} to {self.high})"


@dataclass(frozen=True, kw_only=True)
class Answer:
    """All but `path` and `problem` is empty for an unreadable photo: it never counts as zero."""

    path: str
    problem: str = ""

    count: int | None = None
    low: int | None = None
    high: int | None = None
    by_class: dict[str, Count] = field(default_factory=dict)
    detections: "Detections | None" = field(default=None, repr=False)

    label: str | None = None  # a class, or "unsure"
    confidence: float | None = None  # that `best_guess` is right
    best_guess: str | None = None
    doubt: str = ""  # why it is unsure
    heat_map: np.ndarray | None = field(default=None, repr=False)

    @property
    def unsure(self) -> bool:
        return bool(self.doubt)

    @property
    def status(self) -> str:
        return UNREADABLE if self.problem else OK
