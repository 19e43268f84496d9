"""Train a classifier with what the search found, keeping the weights that do best on validation."""

import json
from dataclasses import asdict, replace

from pest_models.amwnet.framing import Framing
from pest_models.amwnet.settings import ClassifierSettings
from pest_models.amwnet.training import epochs_for, train_classifier
from pest_models.datasets.tables import Dataset
from tasks.params import Model
from tasks.training import resume_for, save_training


def run(model: Model) -> None:
    assert isinstance(model.model, ClassifierSettings)
    dataset = Dataset.load(model.paths.expanded, model.paths.data)
    found = json.loads((model.paths.results("search") / "found.json").read_bytes())
    settings = replace(
        model.model, epochs=epochs_for(model.model, len(dataset.used("train").images)), **found
    )
    trained = train_classifier(dataset, settings, model.seed, resume_for(model, "train", dataset, found))
    # A model is shared with others, and a cluster's address is no part of it.
    settings = replace(settings, search=replace(settings.search, cluster=None))
    save_training(model, trained, dataset, preprocessing=asdict(Framing.of(settings)), settings=settings)
