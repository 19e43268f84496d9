"""Where a model's files lie, relative to the project."""

from dataclasses import dataclass
from pathlib import Path

CACHE = Path(".pestflow")  # ignored; deleting it changes no result
RESULTS = Path("results")  # all that the report shows, so that it depends on one folder
REPORT = Path("reports/index.html")


@dataclass(frozen=True)
class Layout:
    name: str

    @property
    def data(self) -> Path:
        """The root that a dataset's `file` column is relative to."""
        return Path("data", self.name)

    @property
    def listing(self) -> Path:
        return self.data / "listing.json"

    @property
    def photos(self) -> Path:
        return self.data / "photos"

    @property
    def ingested(self) -> Path:
        return self.data / "ingested"

    @property
    def curated(self) -> Path:
        return self.data / "curated"

    @property
    def expanded(self) -> Path:
        return self.data / "expanded"

    @property
    def ledger(self) -> Path:
        return Path("splits", f"{self.name}.csv")

    @property
    def checkpoint(self) -> Path:
        return Path("checkpoints", self.name)

    @property
    def model(self) -> Path:
        return Path("models", self.name)

    @property
    def metrics(self) -> Path:
        return Path("metrics", f"{self.name}.json")

    def results(self, stage: str) -> Path:
        """What `stage` leaves for the report and for `dvc plots`."""
        return RESULTS / self.name / stage

    def resume(self, stage: str) -> Path:
        """Outside the stage's outputs, which DVC deletes before it runs."""
        return CACHE / "resume" / self.name / stage
