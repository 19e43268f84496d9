"""What the stages left about one model, read into what the report shows."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from markupsafe import Markup

from pest_models.datasets.sheets import unguarded
from pest_models.inference.card import Card
from pest_models.reporting import charts
from pest_models.reporting.data_report import data_section
from pest_models.reporting.page import data_uri

TEXT_COLUMNS = ("path", "split", "group", "source", "label", "actual", "phase")


class Verdict(Protocol):
    @property
    def published(self) -> bool: ...

    def sentence(self) -> str: ...


@dataclass(frozen=True, kw_only=True)
class ModelResults:
    name: str
    kind: str
    folders: Mapping[str, Path]  # by stage; those of stages that have not run do not exist
    generated: bool = False  # by its settings; once it is evaluated, the metrics say
    verdict: Verdict | None = None

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return self._json("evaluate", "metrics.json") or {}

    @property
    def on_sample(self) -> bool:
        return bool(self.metrics.get("generated_sample", self.generated))

    @property
    def test(self) -> dict[str, Any]:
        return self.metrics.get("test") or {}

    @cached_property
    def card(self) -> Card:
        return Card.load(self.folders["evaluate"])

    @cached_property
    def checks(self) -> list[dict[str, Any]]:
        """The data gate's checks, failures first."""
        validation = self._json("validate", "validation.json") or {"checks": []}
        return sorted(validation["checks"], key=lambda check: check["success"])

    @property
    def data(self) -> Markup:
        return (
            data_section(self.folders["curate"]) if any(self.folders["curate"].glob("*.json")) else Markup()
        )

    @property
    def has_shortcut(self) -> bool:
        """Whether curation could tell the classes apart by background or source alone."""
        shortcuts = (self._json("curate", "findings.json") or {}).get("shortcuts") or {"rules": []}
        return any(rule["strong"] for rule in shortcuts["rules"])

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """Test photos by label (rows) and the model's best guess (columns)."""
        photos = self._table("evaluate", "confusion.csv")
        classes = list(dict.fromkeys([*self.card.classes, *sorted(photos.actual)]))
        return pd.crosstab(photos.actual, photos.predicted).reindex(
            index=classes, columns=classes, fill_value=0
        )

    @property
    def recalls(self) -> list[tuple[str, int, int]]:
        """Each tested class with its photos recognised and in all, the best recognised first."""
        rows = [
            (name, int(row[name]), int(row.sum())) for name, row in self.confusion.iterrows() if row.any()
        ]
        return sorted(rows, key=lambda row: -row[1] / row[2])

    def detection_charts(self) -> list[charts.Chart]:
        counts = self._table("evaluate", "counts.csv").query("split == 'test'")
        return [charts.counts(counts), charts.precision_recall(self._table("evaluate", "pr_curve.csv"))]

    def training_charts(self) -> list[charts.Chart]:
        history = self._table("train", "history.csv")
        if history.empty:
            return []
        scores = {"val_ap50": "AP50", "val_accuracy": "accuracy"}
        drawn = [
            charts.learning(history, column, name) for column, name in scores.items() if column in history
        ]
        return [*drawn, charts.losses(history)]

    def search_charts(self) -> list[charts.Chart]:
        trials = self._table("search", "trials.csv").replace(np.inf, np.nan)
        if trials.empty:
            return []
        return [charts.convergence(trials), charts.rates(trials, self.card.settings["learning_rate"])]

    def gallery(self, name: str) -> list[dict[str, str]]:
        folder = self.folders["evaluate"] / "galleries"
        return [
            picture | {"uri": data_uri((folder / picture["file"]).read_bytes())}
            for picture in self._json("evaluate", "galleries/index.json") or []
            if picture["gallery"] == name
        ]

    def _json(self, stage: str, name: str) -> Any:
        path = self.folders[stage] / name
        return json.loads(path.read_bytes()) if path.is_file() else None

    def _table(self, stage: str, name: str) -> pd.DataFrame:
        path = self.folders[stage] / name
        if not path.is_file():
            return pd.DataFrame()
        # A class may be called 01 or NA.
        text = [*TEXT_COLUMNS, *(["predicted"] if self.kind == "classifier" else [])]
        return pd.read_csv(
            path, converters=dict.fromkeys(text, unguarded), keep_default_na=False, na_values=[""]
        )
