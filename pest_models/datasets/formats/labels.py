"""What a format says about one photo, before it is checked against the photo itself."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from pest_models.datasets.problems import Fault


class Box(NamedTuple):
    label: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    difficult: bool = False
    crowd: bool = False


@dataclass(slots=True)
class Labels:
    label: str = ""
    boxes: list[Box] = field(default_factory=list)
    frame: tuple[float, float] | None = None  # the width and height that the annotation claims
    fractions: bool = False  # the corners are shares of the upright photo
    split: str = ""
    group: str = ""
    fault: str = ""  # why the photo cannot be used


def number(written: object, what: str) -> float:
    """A decimal comma is taken, unless it could separate thousands."""
    if (
        isinstance(written, str)
        and "," in written
        and not re.fullmatch(r"\s*-?[1-9]\d{0,2},\d{3}\s*", written)
    ):
        written = written.replace(",", ".")
    try:
        value = float(written)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not math.isfinite(value):
        raise Fault(
            f"{what} is missing" if written in (None, "") else f"{what} is not a number: {written!r:.40}"
        )
    return value


def claimed_frame(width: object, height: object) -> tuple[float, float] | None:
    try:
        frame = number(width, "width"), number(height, "height")
    except Fault:
        return None
    return frame if min(frame) > 0 else None


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")
