"""Counts: their error, the threshold that makes it least, and an interval around each."""

import math
from collections.abc import Sequence

import numpy as np

COVERAGE = 0.9
DENSITY_BANDS = {"0": (0, 0), "1-9": (1, 9), "10-49": (10, 49), "50-199": (50, 199), "200+": (200, math.inf)}
THRESHOLDS = np.arange(5, 96) / 100
SMOOTHING = 0.03  # in score: one photo's luck should not pick the threshold


def count_errors(true: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    errors = predicted - true
    return {"count_mae": float(np.abs(errors).mean()), "count_bias": float(errors.mean())}


def errors_by_density(true: np.ndarray, predicted: np.ndarray) -> dict[str, dict[str, float]]:
    """`count_errors` of the photos in each band of true counts that has any."""
    bands = {name: (true >= low) & (true <= high) for name, (low, high) in DENSITY_BANDS.items()}
    return {
        name: {"photos": int(rows.sum()), **count_errors(true[rows], predicted[rows])}
        for name, rows in bands.items()
        if rows.any()
    }


def choose_threshold(scores: Sequence[np.ndarray], true: np.ndarray) -> float:
    """The score from which detections count, given each validation photo's scores and true count."""
    counts = np.array([(photo[:, None] >= THRESHOLDS).sum(0) for photo in scores])
    errors = np.abs(counts - true[:, None]).mean(0)
    weights = np.exp(-0.5 * ((THRESHOLDS[:, None] - THRESHOLDS) / SMOOTHING) ** 2)
    return float(THRESHOLDS[(weights @ errors / weights.sum(1)).argmin()])


def usual_error(count: np.ndarray | int) -> np.ndarray:
    """Up to a factor. Errors grow with the count: faster than chance, slower than in proportion."""
    return np.asarray(count + 1.0) ** 0.75


def calibrate_spread(true: np.ndarray, predicted: np.ndarray) -> float:
    """The split-conformal factor on `usual_error`. Under nine photos: the largest seen, which covers less."""
    ratios = np.sort(np.abs(predicted - true) / usual_error(predicted))
    return float(ratios[min(math.ceil(round((len(ratios) + 1) * COVERAGE, 9)), len(ratios)) - 1])


def count_interval(count: int, spread: float) -> tuple[int, int]:
    reach = math.floor(spread * usual_error(count) + 1e-9)
    return max(count - reach, 0), count + reach
