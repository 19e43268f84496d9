"""Train a detector on the training part, keeping the weights that do best on validation."""

from dataclasses import asdict

from pest_models.datasets.tables import Dataset
from pest_models.tddet.recipes import recipe_for
from pest_models.tddet.settings import DetectorSettings
from pest_models.training.loop import train
from tasks.params import Model
from tasks.training import resume_for, save_training


def run(model: Model) -> None:
    assert isinstance(model.model, DetectorSettings)
    dataset = Dataset.load(model.paths.curated, model.paths.data)
    recipe = recipe_for(dataset, model.model, model.seed)
    trained = train(recipe.job(), title=f"Training {model.name}", resume=resume_for(model, "train", dataset))
    save_training(model, trained, dataset, preprocessing=asdict(recipe.framing), settings=recipe.settings)
