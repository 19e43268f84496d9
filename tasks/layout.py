"""Where a model's files lie, relative to the project."""

import os
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(".pestflow")  # ignored; deleting it changes no result
RESULTS = Path("results")  # all that the report shows, so that it depends on one folder
REPORT = Path("reports/index.html")
STUDIES = Path("reports/studies")
PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
STAMPS = Path(".stamps")  # the code and settings of each stage, as files that DVC can depend on

PROJECT_VARIABLE = "PESTFLOW_PROJECT"


def project_root() -> Path:
    """What relative paths in the settings start from: the user's checkout, also during an experiment."""
    return Path(os.environ.get(PROJECT_VARIABLE) or Path.cwd())


def cache_folder() -> Path:
    """Shared by the checkout and its experiments."""
    return project_root() / CACHE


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

    @property
    def verdict(self) -> Path:
        """Whether the model was published. In git, since no stage makes it."""
        return RESULTS / self.name / "verdict.json"

    def results(self, stage: str) -> Path:
        """What `stage` leaves for the report and for `dvc plots`."""
        return RESULTS / self.name / stage

    def resume(self, stage: str) -> Path:
        """Outside the stage's outputs, which DVC deletes before it runs."""
        owner = "checkout" if project_root() == Path.cwd() else "experiment"  # the two may run at once
        return cache_folder() / "resume" / owner / self.name / stage

    def stamp(self, module: str) -> Path:
        return STAMPS / self.name / f"{module}.json"
