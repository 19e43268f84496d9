"""Which stages a change makes stale, judged by their stamps, on a copy of the code."""

import shutil
import tomllib
from pathlib import Path

import pytest

from pestflow.project import FILES

REPO = Path(__file__).parents[2]
PARAMS = (REPO / "params.yaml").read_text().replace("preset: fast", "pretrained: false")


@pytest.fixture
def stale_after(new_project, tmp_path):
    project = new_project(PARAMS)
    for package in ("tasks", "pest_models"):
        shutil.copytree(REPO / package, tmp_path / package)
    project.env["PYTHONPATH"] = str(tmp_path)

    def stamps():
        project.run("pestflow", "stage", "scan_project")
        folder = project / ".stamps"
        return {
            (path.relative_to(folder).with_suffix("").as_posix(), path.read_text())
            for path in folder.rglob("*.json")
        }

    before = stamps()

    def stale_after(file):
        path = tmp_path / file
        path.write_text(path.read_text() + "\n")
        return {name for name, _ in stamps() - before}

    return stale_after


@pytest.mark.parametrize("file", ["tasks/report.py", "pest_models/reporting/templates/style.css"])
def test_changing_the_report_reruns_only_the_report(stale_after, file):
    assert stale_after(file) == {"report"}


@pytest.mark.parametrize(
    ("file", "own", "other"),
    [
        ("pest_models/tddet/settings.py", "aphids/train_detector", "pepper/"),
        ("pest_models/amwnet/settings.py", "pepper/train_classifier", "aphids/"),
    ],
)
def test_one_networks_code_leaves_the_other_model_alone(stale_after, file, own, other):
    stale = stale_after(file)
    assert own in stale
    assert not [name for name in stale if name.startswith(other) or name.endswith(("ingest", "curate"))]


def test_shared_code_is_followed_through_imports(stale_after):
    assert {"aphids/train_detector", "pepper/train_classifier"} <= stale_after("pest_models/training/loop.py")


def test_the_wheel_holds_what_init_copies():
    wheel = tomllib.loads((REPO / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert wheel["force-include"] == {name: f"pestflow/template/{name}" for name in FILES}
