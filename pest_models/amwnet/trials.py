"""The search's objective: validation cross-entropy after a short run from fixed weights and a fixed order."""

import math
import threading
from dataclasses import dataclass, replace
from typing import Any

from pest_models.amwnet.training import Course
from pest_models.training.loop import Diverged, train

ONE_AT_A_TIME = threading.Lock()  # torch's seed belongs to the process, and a Dask worker has threads


@dataclass(frozen=True)
class Trial:
    course: Course

    def __call__(self, point: dict[str, Any], bar: float) -> tuple[float, float | None]:
        """The loss halfway and at the end. A run that is above `bar` halfway stops there, and has no end."""
        settings = replace(self.course.settings, **point)
        title = "Trying " + ", ".join(f"{name} {value:g}" for name, value in point.items())
        with ONE_AT_A_TIME:
            job = self.course.job(settings)
            job = replace(job, checks={job.steps // 2}, score=None)
            try:
                losses = train(job, title=title, on_check=lambda row: row["val_loss"] > bar).history.val_loss
            except Diverged:
                return math.inf, math.inf
        return float(losses.iloc[0]), float(losses.iloc[1]) if len(losses) > 1 else None
