"""List what the sources hold now. Always runs, so that DVC notices new photos."""

from pest_models.datasets.listing import scan
from pest_models.datasets.settings import SAMPLES
from pest_models.datasets.sources import local_path
from pest_models.errors import PestflowError
from tasks.layout import cache_folder, project_root
from tasks.params import Model


def run(model: Model) -> None:
    _refuse_sources_among_outputs(model)
    scan(model.data, model.kind, cache_folder(), project_root()).save(model.paths.listing)


def _refuse_sources_among_outputs(model: Model) -> None:
    """DVC deletes a stage's outputs, and a source that held them would read its own photos again."""
    outputs = (project_root() / model.paths.data).resolve()
    for source in model.data.sources:
        path = local_path(source, project_root()).resolve()
        if source not in SAMPLES and (path.is_relative_to(outputs) or outputs.is_relative_to(path)):
            raise PestflowError(
                f"The source {source} overlaps {model.paths.data}, where the pipeline writes. "
                f"Keep your photos elsewhere, such as data/raw/{model.name}"
            )
