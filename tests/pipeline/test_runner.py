"""What the runner promises for any stage, shown on one that a test can hold, break and watch."""

import shutil
import signal
from pathlib import Path

import psutil
import pytest

REPO = Path(__file__).parents[2]
STAGE = """\
import os
import time
from pathlib import Path


def run(params):
    Path("out").mkdir(exist_ok=True)
    Path("out/result").write_text(Path("input").read_text() + str(params.seed))
    Path("kept").write_text(str(params.seed))
    if Path("full").exists():
        Path("/dev/full").write_text("more")
    Path("pid.part").write_text(str(os.getpid()))
    os.replace("pid.part", "pid")
    while Path("hold").exists():
        time.sleep(0.05)
"""
PIPELINE = """\
  held:
    cmd: pestflow stage held
    deps: [.stamps/held.json, input]
    params: [seed]
    outs: [out, kept: {cache: false, persist: true}]
"""


@pytest.fixture(scope="module")
def finished(new_project, tmp_path_factory):
    project = new_project("seed: 0\ndetectors: {}\nclassifiers: {}\n")
    code = tmp_path_factory.mktemp("code")
    for package in ("tasks", "pest_models"):
        shutil.copytree(REPO / package, code / package)
    (code / "tasks/held.py").write_text(STAGE)
    project.env["PYTHONPATH"] = str(code)
    (project / "dvc.yaml").write_text((project / "dvc.yaml").read_text() + PIPELINE)
    (project / "input").write_text("seed ")
    assert "Report: " in project.run("dvc", "repro")  # with no model at all
    (project / "pid").unlink()
    return project


@pytest.fixture
def stale(finished, tmp_path):
    project = finished.copy(tmp_path / "copy")
    project.set("seed", 1)
    yield project
    (project / "hold").unlink(missing_ok=True)


def start_held(project, *command):
    (project / "hold").touch()
    process = project.start(*command)
    project.wait_until(lambda: (project / "pid").exists() or process.poll() is not None)
    assert process.poll() is None, process.communicate()[0]
    return process, psutil.Process(int((project / "pid").read_text()))


def outputs(project):
    return (project / "out/result").read_text(), (project / "kept").read_text()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("edited", ["params.yaml", "input"])
def test_an_edit_during_a_stage_is_never_recorded_as_used(stale, edited):
    dvc, _ = start_held(stale, "dvc", "repro", "held")
    stale.set("seed", 2) if edited == "params.yaml" else (stale / "input").write_text("other ")
    (stale / "hold").unlink()
    assert f"{edited} changed" in dvc.communicate()[0]
    assert dvc.returncode
    assert outputs(stale) == ("seed 0", "0")


def test_an_edit_between_a_stages_end_and_its_record_is_noticed_by_the_next_run(stale):
    stale.run("dvc", "repro", "held")
    stale.set("seed", 2)
    stale.run("dvc", "commit", "--force", "held")  # what DVC does once the stage has ended
    stale.run("dvc", "repro", "held")
    assert outputs(stale) == ("seed 2", "2")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's /dev/full")
def test_a_full_disk_is_one_line_and_keeps_the_earlier_results(stale):
    (stale / "full").touch()
    output = stale.run("dvc", "repro", "held", fails=True)
    assert "Error: The disk is full" in output and "Traceback" not in output
    assert outputs(stale) == ("seed 0", "0")


def test_a_stage_ends_with_dvc_and_the_next_run_needs_no_help(stale):
    dvc, stage = start_held(stale, "dvc", "repro", "held")
    assert "busy" in stale.run("dvc", "repro", "held", fails=True)
    dvc.kill()
    stale.wait_until(lambda: has_ended(stage), 20)
    dvc.communicate()
    (stale / "hold").unlink()
    stale.run("dvc", "repro", "held")
    assert outputs(stale) == ("seed 1", "1")


def test_flows_queue_and_a_stage_ends_with_its_flow(stale):
    (stale / ".dvc/tmp/rwlock").write_bytes(b"")  # as a DVC that was killed can leave it
    first, stage = start_held(stale, "pestflow", "run")
    family = psutil.Process(first.pid).children(recursive=True)  # with its temporary server
    (stale / "pid").unlink()
    second = stale.start("pestflow", "run")
    try:
        assert any("waiting for it to end" in line for line in second.stdout)
        first.kill()
        stale.wait_until(lambda: all(map(has_ended, [stage, *family])), 60)

        stale.wait_until((stale / "pid").exists)
        stage = psutil.Process(int((stale / "pid").read_text()))
        second.send_signal(signal.SIGTERM)  # as Prefect cancels a run
        assert second.wait(60)
        assert has_ended(stage)
        assert (stale / "out/result").read_text() == "seed 0"
    finally:
        for process in (first, second):
            process.terminate()
