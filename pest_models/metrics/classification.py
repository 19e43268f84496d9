"""Classification metrics (TPSAO-AMWNet, Eq. 32-38), from a table with a row for each photo."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pest_models.metrics.bootstrap import interval
from pest_models.metrics.calibration import calibration_error

CLASS_METRICS = ("precision", "recall", "f1")


class Confusion:
    """Scores of any resample of the photos. scikit-learn's checks would take most of a bootstrap's time."""

    def __init__(self, answers: pd.DataFrame) -> None:
        self.classes, codes = np.unique(
            answers[["actual", "predicted"]].to_numpy(dtype=str), return_inverse=True
        )
        self.cells = codes.reshape(-1, 2) @ [len(self.classes), 1]

    def by_class(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """NaN where a class has no photos. One that has photos and is never predicted has precision 0."""
        size = len(self.classes)
        matrix = np.bincount(self.cells[rows], minlength=size * size).reshape(size, size)
        hits, actual, predicted = matrix.diagonal(), matrix.sum(1), matrix.sum(0)
        photos = np.where(actual > 0, actual, np.nan)
        precision = np.where(actual > 0, hits / np.maximum(predicted, 1), np.nan)
        return {
            "precision": precision,
            "recall": hits / photos,
            "f1": 2 * hits / (photos + predicted),
            "photos": actual,
        }

    def overall(self, rows: np.ndarray) -> dict[str, float]:
        scores = self.by_class(rows)
        means = {f"macro_{name}": float(np.nanmean(scores[name])) for name in CLASS_METRICS}
        accuracy = float((self.cells[rows] % (len(self.classes) + 1) == 0).mean())
        return {"accuracy": accuracy, **means, "mean_class_accuracy": means["macro_recall"]}  # Eq. 38


def overall_scores(answers: pd.DataFrame) -> dict[str, float]:
    return {"photos": len(answers), **Confusion(answers).overall(np.arange(len(answers)))}


def score_answers(answers: pd.DataFrame) -> dict[str, Any]:
    """`answers` has actual, predicted, group and source, and may have confidence and unsure."""
    scores: dict[str, Any] = overall_scores(answers)
    right = (answers.actual == answers.predicted).to_numpy()
    if "confidence" in answers:
        sure = ~answers.unsure.to_numpy(dtype=bool)
        scores["calibration_error"] = calibration_error(answers.confidence.to_numpy(), right)
        scores["unsure_share"] = float(1 - sure.mean())
        if sure.any():
            scores["accuracy_when_sure"] = float(right[sure].mean())
    scores["by_class"] = class_scores(answers)
    scores["by_source"] = {
        str(source): {**overall_scores(rows), "intervals": intervals(rows, ["accuracy"])}
        for source, rows in answers.groupby("source")
    }
    names = ["accuracy", "macro_precision", "macro_recall", "macro_f1", "mean_class_accuracy"]
    return scores | {"intervals": intervals(answers, names)}


def intervals(answers: pd.DataFrame, names: list[str]) -> dict[str, dict[str, float]]:
    overall = Confusion(answers).overall
    return {name: interval(answers.group, partial(pick, overall, name)) for name in names}


def pick(scores_of: Callable[[np.ndarray], dict[str, float]], name: str, rows: np.ndarray) -> float:
    return scores_of(rows)[name]


def class_scores(answers: pd.DataFrame) -> dict[str, dict[str, Any]]:
    confusion = Confusion(answers)

    def of_class(index: int, rows: np.ndarray) -> dict[str, float]:
        return {name: values[index].item() for name, values in confusion.by_class(rows).items()}

    by_class = {}
    for index, label in enumerate(confusion.classes):
        scores = of_class(index, np.arange(len(answers)))
        if scores["photos"]:
            resampled = partial(of_class, index)
            spans = {name: interval(answers.group, partial(pick, resampled, name)) for name in CLASS_METRICS}
            by_class[str(label)] = {**scores, "intervals": spans}
    return by_class
