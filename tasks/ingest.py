"""Read exactly the files that the scan listed into tables and a folder of photos."""

from pest_models.datasets.intake import ingest
from pest_models.datasets.listing import scan
from tasks.layout import cache_folder, project_root
from tasks.params import Model


def run(model: Model) -> None:
    now = scan(model.data, model.kind, cache_folder(), project_root(), refresh=False)
    listing = now.as_saved_in(model.paths.listing)
    dataset = ingest(listing, model.data, model.kind, cache_folder(), model.paths.photos)
    dataset.save(model.paths.ingested)
    used = dataset.used()
    boxes = f" with {len(used.boxes):,} boxes" if model.kind == "detector" else ""
    print(
        f"{model.name}: read {len(used.images):,} of {len(dataset.images):,} photos{boxes}; "
        f"classes: {', '.join(dataset.classes())}"
    )
