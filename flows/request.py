"""What a run is asked to do, checked before any work and before Prefect is imported."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from flows.experiments import refuse_taken_name
from pest_models.errors import PestflowError
from tasks.layout import PARAMS
from tasks.params import Params, check_params, read_yaml

EXPERIMENT_NAME = re.compile(r"\w[\w=+-]*(\.[\w=+-]+)*(?<!\.lock)")  # within what git allows for a ref


@dataclass(frozen=True, kw_only=True)
class Request:
    params: Params
    models: list[str]
    name: str
    params_text: str | None  # params.yaml with the overrides; None without any


def check_request(models: list[str] | None, overrides: Mapping[str, Any] | None, name: str | None) -> Request:
    written = read_yaml(PARAMS)
    text = None
    if overrides:
        text = _override(overrides)
        written = YAML(typ="safe").load(text)
    params = check_params(written)
    if name:
        if not EXPERIMENT_NAME.fullmatch(name):
            raise PestflowError(f"{name!r} cannot name an experiment: use letters, digits, - and _")
        refuse_taken_name(Path.cwd(), name)
    return Request(
        params=params,
        models=[model.name for model in params.select(models)],
        name=name or f"run-{datetime.now():%Y%m%d-%H%M%S}",
        params_text=text,
    )


def parse_overrides(assignments: list[str]) -> dict[str, Any]:
    """KEY=VALUE, with the value in YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not value.strip():
            raise PestflowError(f"--set {assignment}: write KEY=VALUE, such as seed=1")
        try:
            overrides[key.strip()] = YAML(typ="safe").load(value)
        except YAMLError as error:
            raise PestflowError(f"--set {assignment}: the value is not valid YAML") from error
    return overrides


def _override(overrides: Mapping[str, Any]) -> str:
    """Comments and layout stay, since `dvc exp apply` makes this the user's file."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.indent(mapping=2, sequence=4, offset=2)
    written = yaml.load(PARAMS.read_bytes())
    for key, value in overrides.items():
        written = _with(written, key.lstrip("+").split("."), value, key)  # `dvc exp run -S` wants the +
    text = io.StringIO()
    yaml.dump(written, text)
    return text.getvalue()


def _with(section: Any, steps: list[str], value: Any, key: str) -> Any:
    if not steps:
        return value
    if section is not None and not isinstance(section, dict):
        raise PestflowError(f"{key} is not a setting: {steps[0]} lies under a plain value or a list")
    # A copy, because two models may share one section through a YAML anchor.
    changed = {} if section is None else section.copy()
    changed[steps[0]] = _with(changed.get(steps[0]), steps[1:], value, key)
    return changed
