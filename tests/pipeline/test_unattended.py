"""The deployments, on a real Prefect server and worker started by `pestflow serve`."""

import contextlib
import hashlib
import json
import shutil
import socket
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest

from benchmarks.kills import differences

QUICK = {"PREFECT_WORKER_QUERY_SECONDS": "1", "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2"}
FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


class Patient(httpx.HTTPTransport):
    """The server answers 503 while SQLite is busy. Prefect's own client tries again too."""

    def handle_request(self, request):
        for _ in range(20):
            if (response := super().handle_request(request)).status_code != 503:
                break
            response.read()
            time.sleep(0.5)
        return response


@pytest.fixture(scope="module")
def served(trained, tmp_path_factory):
    project = trained.copy(tmp_path_factory.mktemp("served") / "my field trial")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    project.env |= QUICK | {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
    # The night must not fall in the middle of a test.
    deployments = project / "prefect.yaml"
    deployments.write_text(
        deployments.read_text().replace("0 2 *", f"0 {(datetime.now(UTC).hour + 12) % 24} *")
    )
    project.commit()
    server, lines = project.start("pestflow", "serve", "--port", str(port)), []
    threading.Thread(target=lambda: [lines.append(line) for line in server.stdout], daemon=True).start()
    try:
        project.wait_until(
            lambda: server.poll() is not None or any("Serving at" in line for line in lines), 300
        )
        assert server.poll() is None, "".join(lines)
        with httpx.Client(
            base_url=project.env["PREFECT_API_URL"], transport=Patient(), trust_env=False, timeout=60
        ) as project.api:
            project.deployment = project.api.get("/deployments/name/pestflow/retrain").json()
            project.server = psutil.Process(server.pid)
            yield project
    finally:
        server.terminate()
        assert server.wait(90) == 0


def find(project, kind, **filters):
    return project.api.post(f"/{kind}/filter", json=filters).raise_for_status().json()


def of_run(project, kind, run):
    return find(project, kind, flow_runs={"id": {"any_": [run["id"]]}})


def logs(project, run):
    entries = find(project, "logs", logs={"flow_run_id": {"any_": [run["id"]]}})
    return "\n".join(entry["message"] for entry in entries)


def ended(project, run):
    def state():
        latest = project.api.get(f"/flow_runs/{run['id']}").json()
        return latest["state"]["type"] in FINAL and latest["state"]

    return project.wait_until(state, 600)


def start_run(project, **parameters):
    url = f"/deployments/{project.deployment['id']}/create_flow_run"
    return project.api.post(url, json={"parameters": parameters}).raise_for_status().json()


def experiments(project):
    return project.run("dvc", "exp", "list", "--name-only").split()


def test_a_night_without_new_photos_fires_trains_nothing_and_is_published_and_recorded(served, trained):
    deployment = served.deployment
    assert deployment["work_pool_name"] == "pestflow"
    assert deployment["global_concurrency_limit"]["limit"] == 1
    assert deployment["schedules"][0]["schedule"]["cron"].endswith("* * *")
    soon = datetime.now(UTC) + timedelta(seconds=10)
    schedule = {"rrule": f"DTSTART:{soon:%Y%m%dT%H%M%S}\nRRULE:FREQ=DAILY;COUNT=1", "timezone": "UTC"}
    served.api.post(
        f"/deployments/{deployment['id']}/schedules", json=[{"schedule": schedule}]
    ).raise_for_status()
    due = {
        "expected_start_time": {"before_": (soon + timedelta(minutes=1)).isoformat()},
        "tags": {"all_": ["auto-scheduled"]},
    }
    [run] = served.wait_until(lambda: find(served, "flow_runs", flow_runs=due))
    assert ended(served, run)["type"] == "COMPLETED", logs(served, run)

    def states():
        found = {task["name"]: task["state"]["name"] for task in of_run(served, "task_runs", run)}
        return found.get("report") == "Completed" and found

    tasks = served.wait_until(states)
    assert set(trained.seconds) <= tasks.keys()
    assert {name for name, state in tasks.items() if state != "Cached"} == {
        *("scan_project", "scan_detector@aphids", "scan_classifier@pepper"),
        *("publish@aphids", "publish@pepper", "report"),
    }
    assert "Running stage 'report'" in logs(served, run)
    assert {"aphids-metrics", "pepper-validation"} <= {
        item["key"] for item in of_run(served, "artifacts", run)
    }
    assert (served / "published/aphids/current.json").is_file()
    assert "Published, as the first model" in (served / "reports/index.html").read_text()
    assert len(experiments(served)) == 1
    served.commit()


def test_overrides_give_an_experiment_and_leave_the_checkout_alone(served, tmp_path):
    committed = (served / "params.yaml").read_text()
    served.set("classifiers.pepper.model.batch_size", 12)  # an edit that is not committed
    served.run("dvc", "remote", "add", "--local", "--default", "store", str(tmp_path / "store"))
    watched = ("params.yaml", "dvc.lock", "metrics/pepper.json", "models/pepper/weights.safetensors")
    before = served.changes(), [(served / name).read_bytes() for name in watched]
    overrides = json.dumps({"classifiers.pepper.model.epochs": 2})
    try:
        served.run(
            *("prefect", "deployment", "run", "pestflow/retrain", "--watch", "--watch-interval", "1"),
            *("-p", f"overrides={overrides}", "-p", "name=longer", "-p", 'models=["pepper"]'),
        )
        assert (served.changes(), [(served / name).read_bytes() for name in watched]) == before
        changed = json.loads(served.run("dvc", "params", "diff", "HEAD", "longer", "--json"))["params.yaml"]
        assert {key.rpartition(".")[2]: change["new"] for key, change in changed.items()} == {
            "epochs": 2,
            "batch_size": 12,
        }
        assert list(json.loads(served.run("dvc", "metrics", "diff", "HEAD", "longer", "--json"))) == [
            "metrics/pepper.json"
        ]
        assert "longer" in served.run("dvc", "exp", "show", "--csv")
        assert "already names" in served.run("pestflow", "run", "--name", "longer", fails=True)

        taker = served.copy(tmp_path / "taker")
        taker.run("dvc", "exp", "apply", "longer")
        assert taker.json("models/pepper/model.json")["settings"]["epochs"] == 2
        assert "# kept by overrides" in (taker / "params.yaml").read_text()
        assert taker.stages_run("dvc", "repro") == set()
        weights = hashlib.md5((taker / "models/pepper/weights.safetensors").read_bytes()).hexdigest()
        assert (tmp_path / "store/files/md5" / weights[:2] / weights[2:]).is_file()
    finally:
        (served / "params.yaml").write_text(committed)
        served.run("dvc", "remote", "remove", "--local", "store")


def test_cancelling_a_run_ends_its_stage_and_frees_the_deployment(served):
    def training():
        command = ["stage", "train_detector", "aphids"]
        family = served.server.children(recursive=True)
        with contextlib.suppress(psutil.NoSuchProcess):
            return next((process for process in family if process.cmdline()[-3:] == command), None)

    run = start_run(served, models=["aphids"], overrides={"detectors.aphids.model.steps": 100_000})
    stage = served.wait_until(training, 300)
    served.run("prefect", "flow-run", "cancel", run["id"])
    assert ended(served, run)["type"] == "CANCELLED"
    served.wait_until(lambda: not stage.is_running() or stage.status() == psutil.STATUS_ZOMBIE, 60)
    assert served.changes() == ""

    mistaken = ended(served, start_run(served, overrides={"sead": 1}))
    assert mistaken["type"] == "FAILED" and "did you mean seed?" in mistaken["message"]


def test_bad_photos_stop_their_model_at_the_gate_with_no_retry(served, tmp_path):
    shutil.copytree(served / "photos/leaves", tmp_path / "leaves")
    for photo in sorted((tmp_path / "leaves").rglob("*.jpg"))[::3]:
        photo.write_bytes(photo.read_bytes()[:100])
    run = start_run(
        served, models=["pepper"], overrides={"classifiers.pepper.data.sources": [str(tmp_path / "leaves")]}
    )
    state = ended(served, run)
    assert state["type"] == "FAILED" and "validate_classifier@pepper" in state["message"]
    assert logs(served, run).count("Running stage 'validate_") == 1
    assert "train_classifier" not in logs(served, run)


def test_the_predict_deployment_reads_new_photos(served, tmp_path):
    folder = min((served / "photos/leaves").iterdir())
    parameters = json.dumps({"model": "models/pepper", "photos": [str(folder)], "out": str(tmp_path / "out")})
    served.run(
        "prefect",
        "deployment",
        "run",
        "pestflow/predict",
        "--watch",
        "--watch-interval",
        "1",
        "--params",
        parameters,
    )
    assert len((tmp_path / "out/photos.csv").read_text().splitlines()) == 1 + len(list(folder.iterdir()))


def test_a_fresh_clone_pulls_the_model_from_s3_and_trains_nothing(served, s3, project, tmp_path):
    project.env |= served.env  # its server is quicker than a temporary one
    project.run("dvc", "remote", "add", "--default", "store", f"{s3.url}/dvc")
    project.run("dvc", "remote", "modify", "store", "endpointurl", s3.client.meta.endpoint_url)
    project.commit()
    assert "Pushed" in project.run("pestflow", "run", "aphids")

    project.run("git", "clone", "--quiet", ".", str(tmp_path / "clone"))
    clone = replace(project, root=tmp_path / "clone")
    shutil.copytree(project / "photos", clone / "photos", copy_function=shutil.copyfile)
    clone.run("dvc", "pull")
    assert clone.stages_run("dvc", "repro") == set()
    assert differences(project.root, clone.root) == []
    assert clone.changes() == ""
