"""A classifier's thresholds, chosen on validation photos, and how well its confidence holds."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

DOUBTFUL_SHARE = 0.06  # of validation photos
CONFIDENCE_LIMITS = (0.5, 0.8)  # below the first an answer is likelier wrong than right
UNFAMILIAR_DEVIATIONS = 3
CONFIDENCE_BINS = 10


def choose_thresholds(logits: np.ndarray, labels: np.ndarray, familiarity: np.ndarray) -> dict[str, float]:
    temperature = fit_temperature(logits, labels)
    confidence = softmax(logits / temperature, axis=1).max(1)
    thresholds = {
        "temperature": temperature,
        "min_confidence": np.clip(np.quantile(confidence, DOUBTFUL_SHARE), *CONFIDENCE_LIMITS),
        "min_familiarity": least_familiar(familiarity),
    }
    return {name: round(float(value), 6) for name, value in thresholds.items()}


def least_familiar(familiarity: np.ndarray) -> float:
    """The mean distance to the training photos plus a few deviations, which a stray photo does not widen."""
    distance = np.sqrt(np.maximum(1 - familiarity, 0))  # Euclidean, up to a factor: nearly symmetric
    low, middle, high = np.quantile(distance, [0.05, 0.5, 0.95])
    deviation = max((high - low) / 3.29, 0.1 * middle, 1e-3)  # the floors are for a handful of photos
    return float(1 - (middle + UNFAMILIAR_DEVIATIONS * deviation) ** 2)


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of the logits with the lowest cross-entropy.

    Targets are smoothed as in Platt scaling: n photos without an error support n + 1 in n + 2, not certainty.
    """
    photos, classes = logits.shape
    doubt = 1 / (photos + 2)
    targets = np.where(np.arange(classes) == labels[:, None], 1 - doubt, doubt / max(1, classes - 1))

    def loss(log_temperature: float) -> float:
        return -(targets * log_softmax(logits / np.exp(log_temperature), axis=1)).sum()

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 4), method="bounded").x))


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The gap between confidence and accuracy within bins of confidence, averaged over photos."""
    bins = np.minimum((confidence * CONFIDENCE_BINS).astype(int), CONFIDENCE_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=confidence - right)).sum() / len(confidence))
