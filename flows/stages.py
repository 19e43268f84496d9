"""DVC's stages as Prefect tasks. DVC holds the graph and decides what is stale; this only keeps the order."""

import contextlib
import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast
from uuid import UUID

import networkx as nx
import psutil
from dvc.exceptions import DvcException
from dvc.repo import Repo
from prefect import Task, task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.states import Completed, State

from flows.log import RETRY_SECONDS, say
from pest_models.errors import PestflowError
from tasks.failures import PREFIX
from tasks.lifeline import OWNER_VARIABLE
from tasks.params import Params

PROGRESS = re.compile(r"(?P<title>.+): (?P<done>\d+)/(?P<total>\d+), .+ left")  # see pest_models/progress.py
CACHED = re.compile(r"Stage '.+' (didn't change, skipping|is cached - skipping run)")
# DVC's advice after each stage, which would bury the stage's own words
CHATTER = re.compile(
    r"\s*$|> pestflow stage|To track the changes|To enable auto staging|\s+git add |\s+dvc config core"
    r"|Use `dvc push`|(Updating|Generating) lock file|Data and pipelines are up to date"
)
SECONDS_TO_STOP = 20


@dataclass(frozen=True)
class Step:
    name: str
    model: str | None
    needs: frozenset[str]  # every stage before it, however far
    light: bool
    retried: bool


def plan(params: Params) -> list[list[Step]]:
    """The stages in waves: none needs another of its own wave or a later one."""
    try:
        with Repo() as repo:
            graph = repo.index.graph
    except DvcException as error:
        raise PestflowError(str(error)) from error

    def step(stage: object, name: str, meta: object) -> Step:
        model = params.models.get(name.partition("@")[2])
        hints = meta if isinstance(meta, dict) else {}
        remote = model is not None and any("://" in source for source in model.data.sources)
        needs = frozenset(earlier.addressing for earlier in nx.descendants(graph, stage))
        owner = model.name if model else None
        return Step(name, owner, needs, bool(hints.get("light")), remote and "network" in hints)

    waves = (
        sorted(wave, key=lambda stage: stage.addressing)
        for wave in nx.topological_generations(graph.reverse())
    )
    return [[step(stage, stage.addressing, stage.meta) for stage in wave if stage.cmd] for wave in waves]


@dataclass
class Stages:
    """Runs stages, and remembers which failed. One model's failure does not stop another's stages."""

    failures: dict[str, str] = field(default_factory=dict)
    finished: set[str] = field(default_factory=set)
    _running: set[subprocess.Popen[str]] = field(default_factory=set)
    _stopped: bool = False

    def run(self, wave: Iterable[Step]) -> None:
        """A heavy stage has all the cores, as under `dvc repro`: the thread count shows in the weights."""
        steps = [step for step in wave if step.needs.isdisjoint(self.failures)]
        light, cores = [step for step in steps if step.light], os.cpu_count() or 1
        batches = [light[start : start + cores] for start in range(0, len(light), cores)]
        for batch in batches + [[step] for step in steps if not step.light]:
            for step, future in [(step, self._task(step).submit()) for step in batch]:
                outcome = future.result(raise_on_failure=False)
                if isinstance(outcome, BaseException):
                    self.failures[step.name] = str(outcome)
                else:
                    self.finished.add(step.name)

    def stop(self) -> None:
        """End the stages in progress, giving them time to put their earlier outputs back."""
        self._stopped = True
        for dvc in list(self._running):
            with contextlib.suppress(psutil.NoSuchProcess):
                children = psutil.Process(dvc.pid).children(recursive=True)
                for process in [child for child in children if child.name() == "pestflow"][:1] or [dvc]:
                    process.terminate()
        for dvc in list(self._running):
            with contextlib.suppress(subprocess.TimeoutExpired):
                dvc.wait(SECONDS_TO_STOP)
            dvc.kill()

    def _task(self, step: Step) -> Task[[], State]:
        @task(
            name=step.name.partition("@")[0],
            task_run_name=step.name,
            persist_result=False,
            retries=len(RETRY_SECONDS) if step.retried else 0,
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=lambda task, task_run, state: not self._stopped,
        )
        def reproduce() -> State:
            return self._reproduce(step.name)

        return reproduce

    def _reproduce(self, name: str) -> State:
        if self._stopped:
            raise PestflowError("The run was stopped")
        errors: deque[str] = deque(maxlen=1)
        cached, bars = False, _ProgressBars()
        with start_dvc("repro", "--single-item", name) as dvc:
            self._running.add(dvc)
            for line in map(str.rstrip, dvc.stdout or ()):
                cached |= bool(CACHED.match(line))
                if line.startswith(PREFIX) or (line.startswith("ERROR: ") and not errors):
                    errors.append(line.partition(": ")[2])
                elif not CHATTER.match(line) and not line.startswith("ERROR: failed to reproduce"):
                    say(line)
                    bars.follow(line)
        self._running.discard(dvc)
        if dvc.returncode:
            raise PestflowError(errors[0] if errors else f"{name} ended with status {dvc.returncode}")
        bars.finish()
        return Completed(name="Cached", message="Its inputs have not changed") if cached else Completed()


def start_dvc(*arguments: str) -> subprocess.Popen[str]:
    """In our process group, so that Ctrl-C reaches it. DVC's own API is not safe in threads."""
    scripts = Path(sys.executable).parent  # a worker may run without its environment activated
    env = os.environ | {
        "PATH": f"{scripts}{os.pathsep}{os.environ.get('PATH', '')}",
        "PYTHONUNBUFFERED": "1",
        OWNER_VARIABLE: str(os.getpid()),
    }
    command = [sys.executable, "-m", "dvc", "--wait-for-lock", *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, env=env, text=True, errors="replace", **pipes)  # type: ignore[call-overload]


class _ProgressBars:
    """A stage's progress lines, as bars in Prefect's UI."""

    def __init__(self) -> None:
        self._bars: dict[str, UUID] = {}

    def follow(self, line: str) -> None:
        if not (match := PROGRESS.fullmatch(line)):
            return
        percent = 100 * int(match["done"]) / max(int(match["total"]), 1)
        if bar := self._bars.get(match["title"]):
            update_progress_artifact(bar, percent, description=line)
        else:
            self._bars[match["title"]] = cast(UUID, create_progress_artifact(percent, description=line))

    def finish(self) -> None:
        for title, bar in self._bars.items():
            update_progress_artifact(bar, 100, description=title)
