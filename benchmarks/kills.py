"""Kill `dvc repro` at random moments, restart it each time, and compare the end with an unbroken run's.

    python -m benchmarks.kills FOLDER [--kills 20] [--params FILE]

The moments are dealt over all the stages. Every other kill takes DVC alone; the rest take its stage too.
"""

import argparse
import contextlib
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import psutil

from flows.dvc_lock import clear_torn_lock
from pestflow.project import create_project

SMALL_PARAMS = """\
seed: 0
detectors:
  aphids:
    data: {sources: ["sample:tiny"]}
    model: {preset: fast, steps: 60, pretrained: false}
classifiers:
  pepper:
    data: {sources: ["sample:tiny"]}
    model: {preset: fast, backbone: resnet18, image_size: 64, epochs: 4, pretrained: false}
"""
STARTS = re.compile(r"Running stage '(.+)':")
RESULTS = ("models/*/*", "metrics/*.json", "splits/*.csv")


@contextlib.contextmanager
def repro(project: Path) -> Iterator[tuple[subprocess.Popen[str], Iterator[str]]]:
    """The process, and the names of the stages as they start."""
    env = os.environ | {"PYTHONUNBUFFERED": "1", "CUDA_VISIBLE_DEVICES": ""}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        ["dvc", "repro"], cwd=project, env=env, text=True, start_new_session=True, **pipes
    ) as dvc:

        def starts() -> Iterator[str]:
            lines = []
            for line in dvc.stdout:
                lines.append(line)
                if match := STARTS.match(line):
                    yield match[1]
            if dvc.wait():
                raise RuntimeError(f"dvc repro failed in {project}:\n{''.join(lines)}")

        yield dvc, starts()


def run_unbroken(project: Path) -> dict[str, float]:
    """Each stage's seconds, with DVC's recording of it."""
    with repro(project) as (_, starts):
        moments = [(stage, time.monotonic()) for stage in starts]
    return {stage: end - start for (stage, start), (_, end) in pairwise([*moments, ("", time.monotonic())])}


def kill_during(project: Path, stages: list[str], delay: float, *, whole_group: bool) -> str | None:
    """Kill `delay` seconds into the first of `stages` to run, and return it. None if none was left to run."""
    with repro(project) as (dvc, starts):
        stage = next((stage for stage in starts if stage in stages), None)
        if stage is None:
            return None
        time.sleep(delay)
        family = psutil.Process(dvc.pid).children(recursive=True)
        (os.killpg if whole_group else os.kill)(dvc.pid, signal.SIGKILL)
    if clear_torn_lock(project):  # as the flow does
        print(f"The kill in {stage} tore DVC's lock file")
    deadline = time.monotonic() + 30
    while any(_alive(process) for process in family):
        if time.monotonic() > deadline:
            raise RuntimeError(f"{stage} outlived DVC")
        time.sleep(0.05)
    return stage


def differences(one: Path, other: Path) -> list[str]:
    def results(project: Path) -> set[tuple[str, bytes]]:
        files = (file for pattern in RESULTS for file in project.glob(pattern))
        return {(file.relative_to(project).as_posix(), file.read_bytes()) for file in files}

    return sorted({name for name, _ in results(one) ^ results(other)})


def _alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the two projects")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--params", type=Path, help="a params.yaml; by default a small one on the tiny sample"
    )
    arguments = parser.parse_args()
    unbroken, broken = arguments.folder / "unbroken", arguments.folder / "broken"
    for project in (unbroken, broken):
        create_project(project)
        (project / "params.yaml").write_text(SMALL_PARAMS)
        if arguments.params:
            shutil.copyfile(arguments.params, project / "params.yaml")

    seconds = run_unbroken(unbroken)
    order, chance = list(seconds), random.Random(arguments.seed)
    targets = chance.sample(order, min(arguments.kills, len(order)))
    targets += chance.choices(order, list(seconds.values()), k=arguments.kills - len(targets))
    moments = sorted((order.index(stage), chance.uniform(0, seconds[stage])) for stage in targets)
    print(f"{'kill':>4}  {'stage':32}{'after':>7}  of")
    for number, (index, delay) in enumerate(moments, start=1):
        # A kill that came late may have let later stages finish. The scans always run.
        stage = kill_during(broken, order[index:], delay, whole_group=number % 2 == 0)
        stage = stage or kill_during(broken, order, chance.random(), whole_group=number % 2 == 0)
        victims = "DVC alone" if number % 2 else "every process"
        print(f"{number:4}  {stage:32}{delay:6.1f}s  {victims}", flush=True)
    run_unbroken(broken)
    if different := differences(unbroken, broken):
        sys.exit(f"These differ from the unbroken run's: {', '.join(different)}")
    print("Weights, ONNX, metrics and splits are byte for byte the unbroken run's.")


if __name__ == "__main__":
    main()
