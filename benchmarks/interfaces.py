"""Seconds and peak memory of every stage and command, through each interface.

    python -m benchmarks.interfaces FOLDER [--scale 10] [--only flow ...]

The photos are drawn as the sample's are, from another seed, --scale times as many. The default networks
train for a short, fixed time, since the rest is being timed. Memory is that of all processes together.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, suppress
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.kills import STARTS
from pest_models.datasets.sample import write_aphids, write_leaves
from pestflow.project import create_project
from tasks.params import load_params
from tasks.pipeline import read_stages

PARAMS = """\
seed: 0
detectors:
  aphids: {data: {sources: [../aphids]}, model: {steps: 100}}
classifiers:
  pepper: {data: {sources: [../leaves]}, model: {epochs: 1, search: {grid: 2, trial_share: 0.1}}}
"""
PREDICT = "from pest_models.inference.predictor import Predictor as P; list(P.load({!r}).answers({!r}))"
PREDICT_FLOW = """\
from flows.connection import connected
with connected():
    from flows.predict import predict
    predict({!r}, [{!r}])
"""
STUDY = "{kind: detector, seeds: [0], variants: {narrow: {model.width: 16}}}"
Figures = dict[str, dict[str, float]]


def measure(command: list[str], project: Path, name: str) -> Figures:
    """By the stages that the command announces. What comes before the first goes to `name`."""
    figures: Figures = defaultdict(lambda: {"s": 0.0, "MB": 0.0})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = psutil.Popen(
        command, cwd=project, env=os.environ | {"PYTHONUNBUFFERED": "1"}, text=True, **pipes
    )

    def watch_memory() -> None:
        while process.poll() is None:
            with suppress(psutil.Error):
                held = sum(one.memory_info().rss for one in [process, *process.children(recursive=True)])
                figures[name]["MB"] = max(figures[name]["MB"], held / 1e6)
            time.sleep(0.2)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(watch_memory)
        since, lines = time.perf_counter(), []
        for line in process.stdout:
            lines.append(line)
            if match := STARTS.search(line):
                figures[name]["s"] += time.perf_counter() - since
                name, since = match[1], time.perf_counter()
        figures[name]["s"] += time.perf_counter() - since
    if process.wait():
        raise SystemExit("".join(lines))
    return figures


def in_all(stages: pd.DataFrame) -> dict[str, float]:
    return {"s": stages.s.sum(), "MB": stages.MB.max()}


def pipeline_command(interface: str, project: Path) -> list[str]:
    with chdir(project):
        stages = [(s.name, s.module, s.model and s.model.name) for s in read_stages(load_params())]
    calls = [(f"Running stage '{name}':", module, model) for name, module, model in stages]
    shell = (
        f"echo {shlex.quote(line)} && pestflow stage {module} {model or ''}" for line, module, model in calls
    )
    python = (f"print({line!r}); run_stage({module!r}, {model!r})" for line, module, model in calls)
    return {
        "python": [sys.executable, "-c", "\n".join(["from tasks.runner import run_stage", *python])],
        "command": ["sh", "-c", " && ".join(shell)],
        "dvc": ["dvc", "repro"],
        "flow": ["pestflow", "run"],
    }[interface]


def other_commands(interface: str) -> dict[str, list[str]]:
    commands = {}
    for model, photos in (("aphids", "../aphids"), ("pepper", "../leaves")):
        if interface == "python":
            commands[f"predict {model}"] = [sys.executable, "-c", PREDICT.format(f"models/{model}", photos)]
        if interface == "command":
            commands[f"inspect {model}"] = ["pestflow", "inspect", photos, "--out", f"inspected-{model}"]
            commands[f"predict {model}"] = ["pestflow", "predict", f"models/{model}", photos, "--out", model]
        if interface == "flow":
            commands[f"predict {model}"] = [
                sys.executable,
                "-c",
                PREDICT_FLOW.format(f"models/{model}", photos),
            ]
    return commands | {
        "command": {"init": ["pestflow", "init", "another"]},
        "dvc": {"nothing to do": ["dvc", "repro"]},
        "flow": {"nothing to do": ["pestflow", "run"], "study of one run": ["pestflow", "study", "one.yaml"]},
    }.get(interface, {})


def main() -> None:
    interfaces = ["python", "command", "dvc", "flow"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the photos and projects")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", nargs="+", choices=interfaces, default=interfaces)
    options = parser.parse_args()
    write_aphids(options.folder / "aphids", round(44 * options.scale), seed=1)
    write_leaves(options.folder / "leaves", round(32 * options.scale), seed=1)
    tables = {}
    for interface in options.only:
        project = options.folder.absolute() / interface
        create_project(project)
        (project / "params.yaml").write_text(PARAMS)
        (project / "one.yaml").write_text(STUDY)
        table = pd.DataFrame(measure(pipeline_command(interface, project), project, "start")).T
        table.loc["whole pipeline"] = in_all(table)
        for name, command in other_commands(interface).items():
            table.loc[name] = in_all(pd.DataFrame(measure(command, project, name)).T)
        tables[interface] = table.round({"s": 1, "MB": 0})
    print(pd.concat(tables, axis=1).to_string(na_rep=""))


if __name__ == "__main__":
    main()
