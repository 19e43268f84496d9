"""Stage: the gate that stops bad data before anything trains on it."""

import json
from typing import Any

import great_expectations as gx
from great_expectations.data_context.types.base import ProgressBarsConfig

from pest_models.datasets.settings import DataSettings, Kind
from pest_models.datasets.tables import Dataset
from pest_models.errors import PestflowError
from tasks.params import Model
from tasks.suites import Suite, content_suites, schema_suites

EXAMPLES = 3


def run(model: Model) -> None:
    paths = model.paths
    checks = check_dataset(Dataset.load(paths.curated, paths.data), model.kind, model.data)
    failed = [check for check in checks if not check["success"]]
    folder = paths.results("validate")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "validation.json").write_text(
        json.dumps({"success": not failed, "checks": checks}, indent=1) + "\n"
    )
    if failed:
        reasons = " ".join(f'"{check["name"]}" {check["observed"]}.' for check in failed)
        problems = paths.results("curate") / "problems.csv"
        raise PestflowError(f"{model.name}: the data is not fit to train on. {reasons} See {problems}")


def check_dataset(dataset: Dataset, kind: Kind, settings: DataSettings) -> list[dict[str, Any]]:
    """For each check its suite, name, success and, where it failed, what was observed."""
    checks = _run_suites(schema_suites(dataset))
    if all(check["success"] for check in checks):
        checks += _run_suites(content_suites(dataset, kind, settings))
    return checks


def _run_suites(suites: list[Suite]) -> list[dict[str, Any]]:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    tables = context.data_sources.add_pandas("curated").add_dataframe_asset("tables")
    whole = tables.add_batch_definition_whole_dataframe("whole")
    checks = []
    for suite in suites:
        for name, expectation in suite.checks.items():
            expectation.description = name
        table = suite.table.reset_index(drop=True)
        outcome = whole.get_batch({"dataframe": table}).validate(
            gx.ExpectationSuite(suite.name, list(suite.checks.values())),
            result_format={"result_format": "SUMMARY", "partial_unexpected_count": EXAMPLES},
        )
        results = {result.expectation.description: result for result in outcome.results}
        for name in suite.checks:
            success, found = bool(results[name].success), results[name].result
            observed = "" if success else "; ".join(filter(None, [_describe(found, suite), suite.advice]))
            checks.append({"suite": suite.name, "name": name, "success": success, "observed": observed})
    return checks


def _describe(found: dict[str, Any], suite: Suite) -> str:
    if "unexpected_count" not in found:
        return f"fails: found {found.get('observed_value', 'nothing')}"
    examples = dict.fromkeys(suite.table.about.iloc[found["partial_unexpected_index_list"]])
    more = ", ..." if found["unexpected_count"] > EXAMPLES else ""
    return (
        f"fails for {found['unexpected_count']:,} of {found['element_count']:,} ({', '.join(examples)}{more})"
    )
