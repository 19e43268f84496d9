"""The files that `pestflow inspect` writes: the pipeline's reading and curation, without a project."""

from pathlib import Path

from pest_models.datasets.curation import curate
from pest_models.datasets.findings import Findings, describe
from pest_models.datasets.intake import read_sources
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.sheets import write_csv
from pest_models.datasets.tables import CORNERS
from pest_models.errors import PestflowError
from pest_models.reporting.data_report import data_page

IMAGES = ["path", "label", "width", "height", "group", "duplicate_of", "status", "split"]
BOXES = ["path", "label", *CORNERS, "difficult", "crowd"]
CACHE = ".cache"  # in the output folder, so that a second look decodes only new photos
REPORT = "report.html"


def inspect_sources(settings: DataSettings, out: Path, seed: int = 0) -> Findings:
    _prepare(settings, out)
    curated = curate(read_sources(settings, None, out / CACHE), settings, seed)
    findings = describe(curated, settings)
    write_csv(curated.images[IMAGES], out / "images.csv")
    write_csv(curated.boxes[BOXES], out / "boxes.csv")
    write_csv(curated.problems, out / "problems.csv")
    (out / REPORT).write_text(data_page(findings, settings.sources, settings.generated), encoding="utf-8")
    return findings


def _prepare(settings: DataSettings, out: Path) -> None:
    for source in settings.sources:
        if Path(source).is_dir() and out.resolve().is_relative_to(Path(source).resolve()):
            raise PestflowError(f"--out {out} is inside the source {source}: choose a folder outside it")
    written = [out / name for name in ("images.csv", "boxes.csv", "problems.csv", REPORT)]
    taken = [path for path in written if path.exists()]
    if taken and not (out / CACHE).exists() and taken != written:
        raise PestflowError(f"{taken[0]} exists and is not from an earlier inspection: choose another --out")
    try:
        (out / CACHE).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PestflowError(f"--out {out}: {error.strerror}") from None
