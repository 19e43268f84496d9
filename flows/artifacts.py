"""A model's metrics and validation results, as tables in Prefect's UI."""

import json
import re
from typing import Any

from prefect.artifacts import create_table_artifact

from tasks.params import Model


def show_metrics(model: Model) -> None:
    metrics = json.loads(model.paths.metrics.read_bytes())
    val, test = metrics.get("val") or {}, metrics.get("test") or {}
    names = [name for name, value in (val | test).items() if isinstance(value, int | float)]
    rows = [{"metric": name, "val": val.get(name), "test": test.get(name)} for name in names]
    _show(model, "metrics", rows, " on the generated sample" if model.data.generated else "")


def show_validation(model: Model, failure: str | None) -> None:
    if failure:  # the file on disk is an earlier run's
        checks = [{"success": False, "detail": failure}]
    else:
        checks = json.loads((model.paths.results("validate") / "validation.json").read_bytes())["checks"]
    _show(model, "validation", checks)


def _show(model: Model, subject: str, rows: list[dict[str, Any]], note: str = "") -> None:
    key = re.sub("[^a-z0-9]", "-", f"{model.name}-{subject}".lower())  # all that Prefect allows in a key
    create_table_artifact(rows, key=key, description=f"The {subject} of {model.name}{note}")
