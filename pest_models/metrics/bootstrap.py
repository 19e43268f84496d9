"""Intervals that respect groups: photos of one leaf or plot are not independent evidence."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000


def interval(groups: ArrayLike, statistic: Callable[[np.ndarray], float], seed: int = 0) -> dict[str, float]:
    """The 95% percentile interval of `statistic(row indices)`, drawing whole groups with replacement."""
    names, group_of_row = np.unique(np.asarray(groups), return_inverse=True)
    rows = np.arange(len(group_of_row))
    draws = np.random.default_rng(seed).multinomial(len(names), [1 / len(names)] * len(names), RESAMPLES)
    values = [statistic(np.repeat(rows, times_drawn[group_of_row])) for times_drawn in draws]
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return {"low": float(low), "high": float(high)}
