"""The lines that close a run: each model's headline figures, and where the report is."""

import json
from pathlib import Path

from tasks.layout import REPORT
from tasks.params import Model, Params
from tasks.verdict import read_verdict

HEADLINES = {
    "detector": {"ap50": "AP50", "ap": "AP", "count_mae": "count error"},
    "classifier": {"accuracy": "accuracy", "macro_f1": "macro F1"},
}


def summarise(params: Params, report: Path = REPORT) -> str:
    lines = [_describe(model) for model in params.models.values()]
    return "\n".join([*lines, f"Report: {report.absolute()}"])


def _describe(model: Model) -> str:
    title = f"{model.name} ({model.kind})"
    if not model.paths.metrics.is_file():
        return f"{title}: not trained yet"
    metrics = json.loads(model.paths.metrics.read_bytes())
    test = metrics.get("test") or {}
    figures = [
        f"{name} {test[key]:.3f}" for key, name in HEADLINES[model.kind].items() if test.get(key) is not None
    ]
    line = (
        f"{title}: {', '.join(figures)} on {test['photos']} test photos"
        if figures
        else f"{title}: no test figures"
    )
    if metrics["generated_sample"]:
        line += " of the generated sample, not field photos"
    if verdict := read_verdict(model.paths):
        line += f"\n  {verdict.sentence()}"
    return line
