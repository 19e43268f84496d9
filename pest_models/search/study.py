"""A search: ask for points, round them, run those not yet tried, tell the losses.

The optimiser is seeded and the bar for stopping a trial moves only between iterations. So the result does not
depend on the order in which trials finish, and a search resumes by replaying the outcomes it has on disk.
"""

import json
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pest_models.atomic import durable_file
from pest_models.errors import PestflowError
from pest_models.search.optimiser import Optimiser
from pest_models.search.runners import Objective, Outcome, Point, open_runner
from pest_models.search.space import Axis

JOURNAL_FILE = "trials.json"


@dataclass(frozen=True)
class Searched:
    best: Point
    trials: pd.DataFrame  # trial, iteration, each setting, halfway_loss, loss, status
    convergence: pd.DataFrame  # iteration, trials, best_loss


class Journal:
    """The outcomes so far. With a folder, they survive a kill."""

    def __init__(self, folder: Path | None) -> None:
        self.path = folder / JOURNAL_FILE if folder else None
        self.outcomes: dict[str, Outcome] = (
            json.loads(self.path.read_bytes()) if self.path and self.path.exists() else {}
        )

    def record(self, point: Point, outcome: Outcome) -> None:
        halfway, end = outcome
        diverged = not math.isfinite(halfway + (end or 0))
        self.outcomes[json.dumps(point)] = (math.inf, math.inf) if diverged else outcome
        if self.path:
            with durable_file(self.path) as file:
                file.write(json.dumps(self.outcomes).encode())


def search(
    objective: Objective,
    axes: Sequence[Axis],
    optimiser: Optimiser,
    iterations: int,
    *,
    resume: Path | None = None,
    cluster: str | None = None,
) -> Searched:
    """Iteration 0 places the swarm, and `iterations` more move it."""
    journal, convergence = Journal(resume), []
    trials: dict[str, dict] = {}
    with open_runner(objective, cluster) as run:
        for iteration in range(iterations + 1):
            points = [
                {axis.name: axis.value(coordinate) for axis, coordinate in zip(axes, row, strict=True)}
                for row in optimiser.ask().tolist()
            ]
            keys = [json.dumps(point) for point in points]
            new = {key: point for key, point in zip(keys, points, strict=True) if key not in trials}
            untried = [point for key, point in new.items() if key not in journal.outcomes]
            for point, outcome in run(untried, median_halfway(trials)):
                journal.record(point, outcome)
            for key, point in new.items():
                trials[key] = {
                    "trial": len(trials) + 1,
                    "iteration": iteration,
                    **point,
                    **described(journal.outcomes[key]),
                }
            best = min(trials.values(), key=lambda trial: (trial["status"] != "finished", trial["loss"]))
            # A stopped trial must not lead the swarm, however low its loss was when it stopped.
            floor = np.nextafter(best["loss"], math.inf)
            told = [
                max(trials[key]["loss"], floor if trials[key]["status"] == "stopped" else -math.inf)
                for key in keys
            ]
            optimiser.tell(np.array(told))
            convergence.append({"iteration": iteration, "trials": len(trials), "best_loss": best["loss"]})
    if best["status"] != "finished":
        raise PestflowError("Every trial of the search diverged. Lower model.search.rates.")
    found = {axis.name: best[axis.name] for axis in axes}
    return Searched(found, pd.DataFrame(list(trials.values())), pd.DataFrame(convergence))


def median_halfway(trials: dict[str, dict]) -> float:
    losses = [trial["halfway_loss"] for trial in trials.values() if trial["status"] != "diverged"]
    return statistics.median(losses) if losses else math.inf


def described(outcome: Outcome) -> dict[str, float | str]:
    halfway, end = outcome
    status = "stopped" if end is None else "finished" if math.isfinite(end) else "diverged"
    return {"halfway_loss": halfway, "loss": halfway if end is None else end, "status": status}
