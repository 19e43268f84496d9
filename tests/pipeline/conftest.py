"""Real projects, made by `pestflow init` and driven through the commands that users type."""

import json
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from benchmarks.kills import run_unbroken
from flows.git import commit_identity
from pest_models.datasets.sample import write_leaves
from pestflow.project import create_project

TINY = """\
# kept by overrides
seed: 0
detectors:
  aphids:
    data: {sources: ["sample:tiny"]}
    model: {preset: fast, steps: 4, pretrained: false}
classifiers:
  pepper:
    data: {sources: [photos/leaves]}
    model: {backbone: resnet18, image_size: 64, epochs: 1, pretrained: false, learning_rate: 0.001}
"""


@dataclass
class Project:
    root: Path
    env: dict = field(default_factory=dict)

    def __truediv__(self, name):
        return self.root / name

    def start(self, *command):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, cwd=self.root, env=os.environ | self.env, text=True, **pipes)

    def run(self, *command, fails=False):
        process = self.start(*command)
        output, _ = process.communicate(timeout=900)
        assert bool(process.returncode) == fails, output
        return output

    def stages_run(self, *command):
        """Those that did any work, apart from the scans."""
        names = re.findall(r"Running stage '(.+)':", self.run(*command))
        return {name for name in names if not name.startswith("scan_")}

    def set(self, key, value):
        yaml = YAML()
        section = params = yaml.load(self / "params.yaml")
        *path, last = key.split(".")
        for step in path:
            section = section.setdefault(step, {})
        section[last] = value
        yaml.dump(params, self / "params.yaml")

    def commit(self):
        self.env |= commit_identity(self.root)
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--allow-empty", "--message", "A run")

    def changes(self):
        return self.run("git", "status", "--porcelain")

    def json(self, name):
        return json.loads((self / name).read_bytes())

    def copy(self, root):
        shutil.copytree(self.root, root)
        return Project(root, dict(self.env))

    @staticmethod
    def wait_until(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.1)
        return result


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    def make(params=None):
        folder = tmp_path_factory.mktemp("project")
        project = Project(folder / "my field trial")
        project.env = {"PREFECT_HOME": str(folder / "prefect"), "DVC_SITE_CACHE_DIR": str(folder / "dvc")}
        create_project(project.root)
        if params:
            (project / "params.yaml").write_text(params)
        return project

    return make


@pytest.fixture(scope="session")
def untrained(new_project):
    project = new_project(TINY)
    write_leaves(project / "photos/leaves", per_class=12)
    return project


@pytest.fixture(scope="session")
def trained(untrained, tmp_path_factory):
    """After one `dvc repro`, committed. Tests change only copies of it."""
    project = untrained.copy(tmp_path_factory.mktemp("trained") / "my field trial")
    project.seconds = run_unbroken(project.root)
    project.commit()
    return project


@pytest.fixture
def project(trained, tmp_path):
    return trained.copy(tmp_path / "copy")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under pytest-xdist, each worker that tests the trained project has to train it: let only two."""
    for item in items:
        if "trained" in getattr(item, "fixturenames", ()) and Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.xdist_group(f"served {item.path.stem == 'test_unattended'}"))
