"""Both real models, through the real `dvc repro` and the real flow."""

import json
import random
import shutil

import pytest

from benchmarks.kills import differences, kill_during, run_unbroken
from pest_models.datasets.sample import write_leaves


def results(project):
    folders = ("data/aphids", "data/pepper", "checkpoints", "models", "metrics", "results", "reports")
    files = (path for folder in folders for path in (project / folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files}


def test_a_run_ends_with_models_metrics_and_the_report(trained):
    aphids, pepper = trained.json("metrics/aphids.json"), trained.json("metrics/pepper.json")
    assert {"ap50", "ap", "count_mae"} <= aphids["test"].keys()
    assert {"accuracy", "macro_f1"} <= pepper["test"].keys()
    assert (aphids["generated_sample"], pepper["generated_sample"]) == (True, False)
    report = (trained / "reports/index.html").read_text()
    for name in ("aphids", "pepper"):
        assert name in report
        assert (trained / f"models/{name}/model.onnx").is_file()


def test_dvc_keeps_every_result_and_git_only_the_small_ones(trained):
    listed = json.loads(trained.run("dvc", "list", ".", "--recursive", "--json"))
    assert {path.relative_to(trained.root).as_posix() for path in results(trained)} <= {
        item["path"] for item in listed
    }
    added = trained.run("git", "diff", "--name-only", "HEAD~").split()
    assert added == [
        *("dvc.lock", "metrics/aphids.json", "metrics/pepper.json", "params.yaml"),
        *("splits/aphids.csv", "splits/pepper.csv"),
    ]


def test_a_second_run_by_either_route_only_scans(project):
    shutil.rmtree(project / ".pestflow")
    assert project.stages_run("dvc", "repro") == set()
    output = project.run("pestflow", "run")
    assert output.count("Running stage") == output.count("Running stage 'scan_") == 3
    assert project.changes() == ""
    *_, aphids, pepper, report = output.splitlines()
    assert "AP50" in aphids and "generated sample" in aphids
    assert "accuracy" in pepper and "generated" not in pepper
    assert report == f"Report: {project / 'reports/index.html'}"


def test_a_classifier_setting_reruns_only_that_model_and_shows_in_the_diffs(project):
    project.set("classifiers.pepper.model.epochs", 3)
    ran = project.stages_run("dvc", "repro")
    assert {"train_classifier@pepper", "evaluate_classifier@pepper", "report"} <= ran
    assert not [name for name in ran if "aphids" in name or name.startswith(("ingest", "curate"))]
    assert json.loads(project.run("dvc", "params", "diff", "--json")) == {
        "params.yaml": {"classifiers.pepper.model.epochs": {"old": 1, "new": 3, "diff": 2}}
    }
    assert list(json.loads(project.run("dvc", "metrics", "diff", "--json"))) == ["metrics/pepper.json"]
    plots = json.loads(project.run("dvc", "plots", "diff", "--json"))
    assert "errors" not in plots
    assert sorted(plots["data"]["results/pepper/train/history.csv"][0]["revisions"]) == ["HEAD", "workspace"]


def test_one_new_photo_is_noticed(project, tmp_path):
    write_leaves(tmp_path / "more", per_class=1, seed=9)
    photo = min((tmp_path / "more").rglob("*.jpg"))
    shutil.copy(photo, project / "photos/leaves" / photo.parent.name / "new.jpg")
    assert "ingest_classifier@pepper" in project.stages_run("dvc", "repro", "ingest_classifier@pepper")
    assert "new.jpg" in (project / "data/pepper/listing.json").read_text()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("classifiers.pepper.data.sources", ["photos/leafs"], "photos/leafs"),
        ("classifiers.pepper.data.sources", ["data/pepper/photos"], "overlaps data/pepper"),
        ("classifiers.pepper.model.epoch", 2, "did you mean epochs?"),
        ("detectors.aphids.model", {"weights": "trunk.safetensors"}, "there is no file"),
        ("detectors.aphids.model", {"weights": "params.yaml"}, "Set model.weights to a local"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_earlier_results(project, key, value, message):
    before = results(project)
    project.set(key, value)
    output = project.run("dvc", "repro", fails=True)
    [line] = [line for line in output.splitlines() if line.startswith("Error: ")]
    assert message in line and "Traceback" not in output
    assert results(project) == before


def test_a_killed_run_ends_like_an_unbroken_one(trained, untrained, tmp_path):
    """The short form of benchmarks/kills.py."""
    broken, order, chance = untrained.copy(tmp_path / "broken"), list(trained.seconds), random.Random(0)
    targets = ("ingest_detector@aphids", "curate_classifier@pepper", "train_detector@aphids")
    for number, stage in enumerate(targets):
        delay = chance.uniform(0, trained.seconds[stage])
        assert kill_during(broken.root, order[order.index(stage) :], delay, whole_group=number == 1)
    run_unbroken(broken.root)
    assert differences(trained.root, broken.root) == []


def test_init_overwrites_nothing(untrained):
    before = (untrained / "params.yaml").read_text()
    assert untrained.run("pestflow", "init", ".", fails=True).count("\n") == 1
    assert (untrained / "params.yaml").read_text() == before
