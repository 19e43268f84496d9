"""A study as a flow: each run that has no experiment yet goes through `retrain`, then all are tabled."""

import io
import json
from pathlib import Path
from typing import Any

import pandas as pd
from dvc.api import DVCFileSystem
from prefect import flow

from flows import experiments
from flows.log import say
from flows.retrain import retrain
from flows.study_plan import Run, Study
from pest_models.errors import PestflowError
from pest_models.reporting.study_report import write_study
from tasks.layout import STUDIES, Layout

METRICS = {
    "detector": ["test.ap50", "val.ap50", "test.ap", "test.recall", "test.count_mae", "time.training"],
    "classifier": ["test.accuracy", "val.accuracy", "test.macro_f1", "time.training"],
}


@flow(name="pestflow-study", flow_run_name="{name}", persist_result=False, validate_parameters=False)
def run_study(name: str, study: Study, runs: list[Run]) -> None:
    """A run that fails does not stop the others, and is tried again the next time."""
    rows, failures, generated = [], [], False
    for number, run in enumerate(runs, start=1):
        title = f"{run.model}, {run.variant}, seed {run.seed}"
        finished = experiments.find(Path.cwd(), run.experiment)
        say(f"\nRun {number} of {len(runs)}: {title}{' is already done' if finished else ''}")
        try:
            if not finished:
                retrain([run.model], run.overrides, run.experiment, publish=False)
        except PestflowError as error:
            failures.append(f"{title}: {error}")
            say(f"Failed: {error}")
            continue
        results = _results(run, study.kind)
        generated |= results["generated_sample"]
        keys = study.metrics or METRICS[study.kind]
        rows.append(
            {key: getattr(run, key) for key in ("model", "variant", "seed", "experiment")}
            | {key: _metric(results, key, run) for key in keys}
        )
    if rows:
        folder = STUDIES / name
        say("\n" + write_study(folder, name, study.about, pd.DataFrame(rows), failures, generated=generated))
        say(f"Report: {(folder / 'index.html').absolute()}")
    if failures:
        raise PestflowError(f"{len(failures)} of {len(runs)} runs failed. The first: {failures[0]}")


def _results(run: Run, kind: str) -> dict[str, Any]:
    """The experiment's metrics, with its timings and what follows from both."""
    files, paths = DVCFileSystem(rev=experiments.find(Path.cwd(), run.experiment)), Layout(run.model)

    def read(path: Path) -> str:
        try:
            return str(files.read_text(f"/{path.as_posix()}", encoding="utf-8"))
        except FileNotFoundError as error:
            raise PestflowError(
                f"DVC's cache has lost the files of {run.experiment}: pull them, or remove that experiment"
            ) from error

    timings = (paths.results(stage) / "timing.json" for stage in ("train", "evaluate"))
    results, training, testing = (json.loads(read(path)) for path in (paths.metrics, *timings))
    results["time"] = {
        "training": training["seconds"],
        "step": training["seconds_per_step"],
        "photo": testing["seconds_per_photo"],
    }
    results |= {key: value for key, value in testing.items() if key.startswith("p_")}
    if kind == "classifier":
        trials = pd.read_csv(io.StringIO(read(paths.results("search") / "trials.csv")))
        results["search"] = {"trials": len(trials), "loss": trials.loss[trials.status == "finished"].min()}
    return dict(results)


def _metric(results: dict[str, Any], key: str, run: Run) -> float:
    value: Any = results
    try:
        for step in key.split("."):
            value = value[step]
        return float(value)
    except (KeyError, TypeError):
        raise PestflowError(f"The metrics of {run.experiment} have no number called {key}") from None
