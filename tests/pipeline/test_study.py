"""`pestflow study`, through the real flow."""

import json
import shutil

import pandas as pd
import pytest

from flows.study_plan import plan_runs, read_study
from pest_models.errors import PestflowError

STUDY = """\
kind: classifier
seeds: [0]
metrics: [test.accuracy, time.training, search.trials]
variants:
  as it is:
  Poly loss: {model.loss: poly}
"""


def test_a_study_saves_experiments_tables_them_and_resumes(project):
    (project / "mine.yaml").write_text(STUDY)
    assert project.run("pestflow", "study", "mine.yaml").count("Running stage 'train_") == 1
    assert project.changes() == "?? mine.yaml\n"
    project.commit()
    again = project.run("pestflow", "study", "mine.yaml")
    assert again.count("is already done") == 2 and "Running stage" not in again

    runs = pd.read_csv(project / "reports/studies/mine/runs.csv")
    assert runs.variant.tolist() == ["as it is", "Poly loss"]
    assert runs["test.accuracy"][0] == pytest.approx(project.json("metrics/pepper.json")["test"]["accuracy"])
    changed = json.loads(project.run("dvc", "params", "diff", *runs.experiment, "--json"))["params.yaml"]
    assert list(changed) == ["classifiers.pepper.model.loss"]
    assert "Poly loss" in (project / "reports/studies/mine/index.html").read_text()


def planned(folder, text=STUDY, models=None):
    (folder / "mine.yaml").write_text(text)
    return {run.experiment for run in plan_runs("mine", read_study(folder / "mine.yaml"), models, {})}


def test_finished_runs_are_reused_only_for_the_same_photos_and_settings(untrained, tmp_path, monkeypatch):
    project = untrained.copy(tmp_path / "copy")
    monkeypatch.chdir(project.root)
    first = planned(tmp_path)
    project.set("detectors.aphids.model.steps", 9)
    assert planned(tmp_path) == first
    project.set("classifiers.pepper.model.epochs", 9)
    assert (second := planned(tmp_path)).isdisjoint(first)
    photo = min((project / "photos").rglob("*.jpg"))
    shutil.copy(photo, photo.with_stem("new"))
    assert planned(tmp_path).isdisjoint(first | second)


@pytest.mark.parametrize(
    ("text", "models", "message"),
    [
        (STUDY.replace("model.loss", "model.los"), None, "variant Poly loss.*did you mean loss"),
        (STUDY.replace("seeds", "sedes"), None, "mine.yaml: sedes is not a setting"),
        (STUDY, ["aphids"], "aphids is a detector"),
    ],
)
def test_a_mistake_is_refused_before_any_run(untrained, tmp_path, monkeypatch, text, models, message):
    monkeypatch.chdir(untrained.copy(tmp_path / "copy").root)
    with pytest.raises(PestflowError, match=message):
        planned(tmp_path, text, models)
