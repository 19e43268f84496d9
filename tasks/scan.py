"""List what the sources hold now. Always runs, so that DVC notices new photos."""

from pest_models.datasets.listing import scan
from tasks.layout import cache_folder, project_root
from tasks.params import Model


def run(model: Model) -> None:
    scan(model.data, model.kind, cache_folder(), project_root()).save(model.paths.listing)
