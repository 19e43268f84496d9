"""Stage: grow a classifier's training part until the dataset has `model.expand_to` images."""

from pest_models.amwnet.settings import ClassifierSettings
from pest_models.datasets.expansion import expand
from pest_models.datasets.tables import Dataset
from tasks.params import Model


def run(model: Model) -> None:
    assert isinstance(model.model, ClassifierSettings)
    paths = model.paths
    curated = Dataset.load(paths.curated, paths.data)
    expand(curated, model.model.expand_to, model.seed, paths.expanded / "photos").save(paths.expanded)
