"""From photos to fields: how many insects or sick leaves, how sure, and on which side of a threshold."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

from pest_models.errors import PestflowError
from pest_models.inference.answers import Answer, Count
from pest_models.inference.field_sheet import FieldSheet, Visit

TAIL = 0.05  # on each side of a 90% interval
BELOW, ABOVE, TOO_CLOSE, NO_PHOTOS = "below", "above", "too close to call", "no photos"

Interval = tuple[float, float]


@dataclass(frozen=True)
class Threshold:
    value: float
    is_share: bool  # of photos; otherwise insects a photo

    @classmethod
    def read(cls, written: float | str) -> "Threshold":
        text = str(written).strip()
        is_share = text.endswith("%")
        try:
            value = float(text.removesuffix("%")) / (100 if is_share else 1)
        except ValueError:
            value = math.nan
        if not 0 < value < (1 if is_share else math.inf):
            raise PestflowError(
                f"--threshold {text}: give a mean count above 0 (12.5) or a share of photos (20%)"
            )
        return cls(value, is_share)

    def verdict(self, interval: Interval | None) -> str:
        if interval and interval[0] > self.value:
            return ABOVE
        return BELOW if interval and interval[1] < self.value else TOO_CLOSE


def mean_interval(counts: Sequence[Count]) -> Interval | None:
    """Where the field's mean lies nine times in ten. One photo cannot show how much a field varies.

    Insects cluster, so the photos' part is a Poisson interval widened by the dispersion seen, and by
    Student's t for having seen it in few photos. The model's part does not shrink with more photos: those
    of one visit share their light, camera and crop, so their errors may all go one way.
    """
    if len(counts) < 2:
        return None
    found, lows, highs = np.array(counts, float).T
    mean, photos = found.mean(), len(found)
    dispersion = max(found.var(ddof=1) / mean, 1) if mean else 1
    unit = dispersion / photos * (stdtrit(photos - 1, TAIL) / ndtri(TAIL)) ** 2
    low = unit * gammaincinv(mean / unit, TAIL) if mean else 0
    # Poisson's adds 1. A sample that misses the hot spots has too low a mean and too low a dispersion.
    high = unit * gammaincinv(mean / unit + 3 - 2 / dispersion, 1 - TAIL)
    below, above = math.hypot(mean - low, mean - lows.mean()), math.hypot(high - mean, highs.mean() - mean)
    return max(mean - below, 0), mean + above


def share_interval(surely: int, possibly: int, photos: int) -> Interval:
    """Clopper and Pearson's, from the photos that surely count up to those that might."""
    low = betaincinv(surely, photos - surely + 1, TAIL) if surely else 0.0
    high = betaincinv(possibly + 1, photos - possibly, 1 - TAIL) if possibly < photos else 1.0
    return low, high


class FieldTally:
    """Takes answers one at a time and keeps a few numbers of each."""

    def __init__(
        self, sheet: FieldSheet, classes: Sequence[str], threshold: Threshold | None, infested_from: int = 1
    ) -> None:
        self.sheet, self.classes, self.threshold, self.infested_from = (
            sheet,
            classes,
            threshold,
            infested_from,
        )
        self.counts: dict[Visit, list[Count]] = defaultdict(list)
        self.labels: dict[Visit, Counter[str | None]] = defaultdict(Counter)  # None: unsure
        self.insects: dict[Visit, Counter[str]] = defaultdict(Counter)
        self.unreadable: Counter[Visit] = Counter()
        self.missing = Counter(visit for _, visit in sheet.missing)

    def add(self, answer: Answer) -> None:
        visit = self.sheet.visits.get(answer.path)
        if visit is None:
            return
        if answer.problem:
            self.unreadable[visit] += 1
        elif answer.count is None:
            self.labels[visit][None if answer.unsure else answer.label] += 1
        else:
            self.counts[visit].append(Count(answer.count, answer.low, answer.high))
            self.insects[visit].update({name: count.insects for name, count in answer.by_class.items()})

    def count_rows(self) -> Iterator[dict[str, Any]]:
        """One for each field and date."""
        for visit in self._visits():
            counts, least = self.counts[visit], self.infested_from
            photos = len(counts)
            found, lows, highs = np.array(counts, float).reshape(-1, 3).T
            mean = mean_interval(counts)
            share = share_interval((lows >= least).sum(), (highs >= least).sum(), photos) if photos else None
            yield {
                **self._heading(visit, photos),
                **_estimate(("mean_count", "low", "high"), found.sum(), photos, mean, 2),
                **_estimate(
                    ("share_infested", "share_low", "share_high"), (found >= least).sum(), photos, share, 3
                ),
                **self._verdict(photos, share if self.threshold and self.threshold.is_share else mean),
                **{
                    f"mean_count:{name}": _ratio(self.insects[visit][name], photos, 2)
                    for name in self.classes
                },
            }

    def label_rows(self) -> Iterator[dict[str, Any]]:
        """One for each field, date and class. An unsure photo might be of any class."""
        for visit in self._visits():
            labels = self.labels[visit]
            photos, unsure = labels.total(), labels[None]
            for name in self.classes:
                share = share_interval(labels[name], labels[name] + unsure, photos) if photos else None
                yield {
                    **self._heading(visit, photos),
                    "unsure": unsure,
                    "label": name,
                    **_estimate(
                        ("share", "share_low", "share_high"), labels[name], photos - unsure, share, 3
                    ),
                    **self._verdict(photos, share),
                }

    def _visits(self) -> list[Visit]:
        return sorted(
            {*self.sheet.visits.values(), *self.missing}, key=lambda visit: (visit.field.casefold(), visit)
        )

    def _heading(self, visit: Visit, photos: int) -> dict[str, Any]:
        lost = {"unreadable": self.unreadable[visit], "missing": self.missing[visit]}
        return {"field": visit.field, "date": visit.date.isoformat(), "photos": photos, **lost}

    def _verdict(self, photos: int, interval: Interval | None) -> dict[str, str]:
        if self.threshold is None:
            return {}
        return {"verdict": self.threshold.verdict(interval) if photos else NO_PHOTOS}


def _estimate(
    names: Sequence[str], total: float, photos: int, interval: Interval | None, digits: int
) -> dict[str, float | None]:
    ends = [round(float(end), digits) for end in interval] if interval else [None, None]
    return dict(zip(names, [_ratio(total, photos, digits), *ends], strict=True))


def _ratio(total: float, photos: int, digits: int) -> float | None:
    return round(float(total / photos), digits) if photos else None
