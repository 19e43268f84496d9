"""Search for a classifier's learning rate, and any other settings asked for, on its train and val photos."""

from pathlib import Path

import pandas as pd

from pest_models.amwnet.settings import ClassifierSettings
from pest_models.datasets.tables import Dataset
from pest_models.search.optimiser import METHODS
from pest_models.search.space import Axis
from pest_models.search.study import Searched, search
from tasks.params import Model
from tasks.results import write_json

FOUND_FILE = "found.json"
NOTHING_SEARCHED = Searched(
    {},
    pd.DataFrame(columns=["trial", "iteration", "learning_rate", "halfway_loss", "loss", "status"]),
    pd.DataFrame(columns=["iteration", "trials", "best_loss"]),
)


def run(model: Model) -> None:
    assert isinstance(model.model, ClassifierSettings)
    searched = NOTHING_SEARCHED
    if axes_of(model.model):
        from tasks.training import resume_for  # a skipped search need not wait for torch

        dataset = Dataset.load(model.paths.expanded, model.paths.data)
        searched = find_settings(dataset, model.model, model.seed, resume_for(model, "search", dataset))
    results = model.paths.results("search")
    write_json(results / FOUND_FILE, searched.best)
    trials = searched.trials
    if "learning_rate" not in trials:
        trials = trials.assign(learning_rate=model.model.learning_rate)
    trials.to_csv(results / "trials.csv", index=False, float_format="%.6g")
    searched.convergence.to_csv(results / "convergence.csv", index=False, float_format="%.6g")


def axes_of(settings: ClassifierSettings) -> list[Axis]:
    plan = settings.search
    bounds = ({} if settings.learning_rate else {"learning_rate": plan.rates}) | plan.also
    return [
        Axis(name, low, high, plan.grid, whole=name == "batch_size") for name, (low, high) in bounds.items()
    ]


def find_settings(
    dataset: Dataset, settings: ClassifierSettings, seed: int, resume: Path | None = None
) -> Searched:
    if not (axes := axes_of(settings)):
        return NOTHING_SEARCHED
    from pest_models.amwnet.training import Course
    from pest_models.amwnet.trials import Trial

    plan = settings.search
    optimiser = METHODS[plan.method](
        dimensions=len(axes), particles=plan.particles, iterations=plan.iterations, seed=seed
    )
    trial = Trial(Course(dataset, settings, seed, share=plan.trial_share))
    return search(trial, axes, optimiser, plan.iterations, resume=resume, cluster=plan.cluster)
