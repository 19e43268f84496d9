"""A detector's thresholds, chosen on validation photos, and its scores on any photos."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pest_models.datasets.tables import Dataset
from pest_models.inference.detector import Detections, Detector
from pest_models.metrics.bootstrap import interval
from pest_models.metrics.counts import calibrate_spread, choose_threshold, count_errors, errors_by_density
from pest_models.metrics.detection import (
    IOUS,
    NEITHER,
    RECALLS,
    SIZES,
    Truth,
    average_precision,
    match,
    precision_metrics,
    rank,
    truths_of,
)


@dataclass(frozen=True)
class Trial:
    """What a detector found in some photos, down to the lowest score, beside what is there."""

    detector: Detector
    images: pd.DataFrame
    found: list[Detections]
    truths: list[Truth]
    seconds_per_photo: float  # from the file to the boxes

    @classmethod
    def run(cls, detector: Detector, photos: Dataset, title: str) -> "Trial":
        started, files = time.perf_counter(), photos.files()
        found = detector.detect_files(files, title)
        seconds = (time.perf_counter() - started) / len(files)
        return cls(detector, photos.images, found, truths_of(photos, detector.card.classes), seconds)

    def calibrated(self) -> "Trial":
        """With the score threshold and count intervals that suit these photos on the detector's card."""
        scores = [
            found.scores[~excused(found, truth)] for found, truth in zip(self.found, self.truths, strict=True)
        ]
        score = choose_threshold(scores, np.array([(~truth.ignored).sum() for truth in self.truths]))
        true, predicted = self.counts(score)
        card = self.detector.card
        thresholds = {
            "score": score,
            "spread": calibrate_spread(true.sum(1), predicted.sum(1)),
            "spread_by_class": {
                name: calibrate_spread(true[:, label], predicted[:, label])
                for label, name in enumerate(card.classes)
            },
            "calibration_photos": len(true),
        }
        return replace(self, detector=replace(self.detector, card=replace(card, thresholds=thresholds)))

    def counts(self, score: float) -> tuple[np.ndarray, np.ndarray]:
        """True and predicted counts (photos, classes + 1); the last column is for classes the model lacks.

        An ignored box is in the true count only if it was found, so that it is no error either way.
        """
        columns = len(self.detector.card.classes) + 1
        true, predicted = [], []
        for everything, truth in zip(self.found, self.truths, strict=True):
            found = everything.above(score)
            labels = np.concatenate([truth.labels[~truth.ignored], found.labels[excused(found, truth)]])
            true.append(np.bincount(labels % columns, minlength=columns))
            predicted.append(np.bincount(found.labels, minlength=columns))
        return np.array(true), np.array(predicted)

    def count_table(self) -> pd.DataFrame:
        true, predicted = (counts.sum(1) for counts in self.counts(self.detector.card.thresholds["score"]))
        low, high = np.array([self.detector.count_interval(int(count)) for count in predicted]).T
        return self.images[["path", "split", "group"]].assign(
            true=true, predicted=predicted, low=low, high=high
        )

    def metrics(self) -> dict[str, Any]:
        classes, table = self.detector.card.classes, self.count_table()
        by_size = {
            size: [rank(self.found, self.truths, label, size) for label in range(len(classes))]
            for size in SIZES
        }
        true, predicted = table.true.to_numpy(), table.predicted.to_numpy()
        class_true, class_predicted = self.counts(self.detector.card.thresholds["score"])

        def resampled_ap50(rows: np.ndarray) -> float:
            return average_precision(by_size["all"], times=np.bincount(rows, minlength=len(table)))

        return known(
            {
                "photos": len(table),
                **precision_metrics(by_size),
                **count_errors(true, predicted),
                "count_mean": true.mean(),
                "interval_coverage": table.true.between(table.low, table.high).mean(),
                "by_class": {
                    name: {
                        **precision_metrics({size: [rankings[label]] for size, rankings in by_size.items()}),
                        **count_errors(class_true[:, label], class_predicted[:, label]),
                    }
                    for label, name in enumerate(classes)
                },
                "by_density": errors_by_density(true, predicted),
                "intervals": {
                    "ap50": interval(table.group, resampled_ap50),
                    "count_mae": interval(table.group, lambda rows: np.abs(predicted - true)[rows].mean()),
                },
            }
        )

    def pr_curves(self) -> pd.DataFrame:
        """At IoU 0.5, for each class that is present."""
        curves = [
            pd.DataFrame({"label": name, "recall": RECALLS, "precision": ranking.curve()[0]})
            for label, name in enumerate(self.detector.card.classes)
            for ranking in [rank(self.found, self.truths, label, ious=IOUS[:1])]
        ]
        return pd.concat(curves).dropna()


def excused(found: Detections, truth: Truth) -> np.ndarray:
    """Which detections are of a difficult or crowd box."""
    if not truth.ignored.any():
        return np.zeros(len(found.boxes), bool)
    return match(found.boxes, truth, SIZES["all"], IOUS[:1])[0] == NEITHER


def known(metrics: dict[str, Any]) -> dict[str, Any]:
    """Rounded, and without those that had nothing to measure: JSON has no NaN."""
    return {
        name: known(value) if isinstance(value, dict) else round(value, 6)
        for name, value in metrics.items()
        if value == value
    }
