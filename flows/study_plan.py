"""What a study will run: every variant on every model with every seed, checked before any work."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from flows.request import check_request
from pest_models.datasets.listing import scan
from pest_models.datasets.settings import Kind
from pest_models.errors import PestflowError
from tasks.layout import PARAMS, PIPELINE, cache_folder, project_root
from tasks.params import Params, check_fields, load_params, read_yaml
from tasks.pipeline import read_stages
from tasks.stamps import make_stamp

SHIPPED = Path(__file__).parent / "studies"


@dataclass(frozen=True, kw_only=True)
class Study:
    about: str = ""
    kind: Kind
    seeds: list[int] = field(default_factory=lambda: [0, 1, 2], metadata={"min_length": 1})
    metrics: list[str] | None = None  # dotted keys of a model's metrics; the first is compared and drawn
    # Keys are dotted, and start below the model's name, as in `model.tfpn`.
    every: dict[str, Any] = field(default_factory=dict)
    variants: dict[str, dict[str, Any] | None] = field(metadata={"min_length": 1})


@dataclass(frozen=True, kw_only=True)
class Run:
    model: str
    variant: str
    seed: int
    overrides: dict[str, Any]
    experiment: str  # ends in a digest of all that decides the result, so a finished run is known by its name


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}


def find_study(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    if name not in (shipped := shipped_studies()):
        raise PestflowError(f"{name} is neither a file nor one of the studies {', '.join(shipped)}")
    return shipped[name]


def read_study(path: Path) -> Study:
    return check_fields(Study, read_yaml(path), "", path)


def overrides_for(study: Study, model: str, variant: str) -> dict[str, Any]:
    changes = study.every | (study.variants[variant] or {})
    return {f"{study.kind}s.{model}.{key}": value for key, value in changes.items()}


def plan_runs(name: str, study: Study, models: list[str] | None, overrides: dict[str, Any]) -> list[Run]:
    """Seed by seed, so that a study stopped early has tried every variant."""
    chosen = [model for model in load_params().select(models) if models or model.kind == study.kind]
    if not chosen:
        raise PestflowError(f"This study is for a {study.kind}, and {PARAMS} has none")
    for model in chosen:
        if model.kind != study.kind:
            raise PestflowError(f"This study is for a {study.kind}, and {model.name} is a {model.kind}")
    if "seed" in overrides:
        raise PestflowError("A study sets the seed itself: use --seed")
    listings: dict[str, str] = {}
    runs = []
    for seed, model, variant in product(dict.fromkeys(study.seeds), chosen, study.variants):
        changes = overrides_for(study, model.name, variant) | overrides | {"seed": seed}
        try:
            params = check_request(None, changes, None).params
        except PestflowError as error:
            raise PestflowError(f"{name}, variant {variant}: {error}") from error
        data = params.models[model.name].data
        if repr(data) not in listings:
            listings[repr(data)] = scan(data, model.kind, cache_folder(), project_root()).as_text()
        digest = _digest(params, model.name, listings[repr(data)])
        words = re.findall(r"\w+", f"{name} {model.name} {variant} seed{seed} {digest}".lower())
        runs.append(
            Run(model=model.name, variant=variant, seed=seed, overrides=changes, experiment="-".join(words))
        )
    return runs


def _digest(params: Params, name: str, listing: str) -> str:
    """Of the model's settings, code, photos and splits."""
    ledger = params.models[name].paths.ledger
    own = [stage for stage in read_stages(params) if stage.model and stage.model.name == name]
    parts = [[make_stamp(stage, params) for stage in own], listing, PIPELINE.read_text(encoding="utf-8")]
    parts.append(ledger.read_text(encoding="utf-8") if ledger.is_file() else "")
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8]
