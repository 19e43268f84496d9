"""Stage: one HTML file about every listed model, from results/ alone."""

from pest_models.reporting.model_report import model_report
from pest_models.reporting.model_results import ModelResults
from tasks.layout import REPORT
from tasks.params import Params
from tasks.verdict import read_verdict

STAGES = ("curate", "validate", "search", "train", "evaluate")


def run(params: Params) -> None:
    models = [
        ModelResults(
            name=model.name,
            kind=model.kind,
            folders={stage: model.paths.results(stage) for stage in STAGES},
            generated=model.data.generated,
            verdict=read_verdict(model.paths),
        )
        for model in params.models.values()
    ]
    REPORT.parent.mkdir(parents=True, exist_ok=True)
    REPORT.write_text(model_report(models), encoding="utf-8", newline="\n")
