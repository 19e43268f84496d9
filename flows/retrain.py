"""The pipeline as a flow: every stage, then publishing, the report, the record of the run and the push."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from prefect import flow, task

from flows import experiments
from flows.artifacts import show_metrics, show_validation
from flows.dvc_lock import clear_torn_lock
from flows.log import RETRY_SECONDS, say
from flows.remote import has_remote, push
from flows.request import Request, check_request
from flows.stages import Stages, plan
from pest_models.errors import PestflowError
from tasks import telemetry
from tasks.layout import CACHE, REPORT
from tasks.params import Model, PublishSettings
from tasks.summary import summarise

LAST_STAGE = "report"


@flow(name="pestflow", persist_result=False)
def retrain(
    models: list[str] | None = None,
    overrides: dict[str, Any] | None = None,
    name: str | None = None,
    publish: bool | None = None,
) -> None:
    """Bring the models up to date with their photos and settings.

    Args:
        models: Names from params.yaml. All of them if empty.
        overrides: Dotted keys of params.yaml, with their values. The run is then an experiment, and leaves
            the project's files as they are.
        name: The DVC experiment to save the run as.
        publish: Whether to publish the models that are no worse. By default yes, unless there are overrides.
    """
    telemetry.turn_off()
    project = Path.cwd()
    publish = not overrides if publish is None else publish
    with _one_run_at_a_time(project):
        clear_torn_lock(project)
        request = check_request(models, overrides, name)
        text = request.params_text
        with contextlib.nullcontext() if text is None else experiments.worktree(project, text):
            evaluated, failures = _run_stages(request, publish)
            ref = None
            if not failures and (overrides or name or publish):
                ref = _record(project, request.name, always=bool(overrides or name))
            elif evaluated and publish:  # a published model must be traceable
                ref = _record(project, f"{request.name}-partial", always=False)
            summary = "" if failures else _summarise(project, request)
        # What was trained is pushed also when another model failed.
        try:
            if has_remote(project) and (ref or not failures):
                push(project, ref)
        finally:
            if summary:
                say(f"\n{summary}")
    if failures:
        raise PestflowError("; ".join(failures))


@contextlib.contextmanager
def _one_run_at_a_time(project: Path) -> Iterator[None]:
    """The system frees the lock when its holder dies, so a killed run blocks nobody."""
    lock = FileLock(project / CACHE / "run.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say("Another run is using this project: waiting for it to end")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _run_stages(request: Request, publish: bool) -> tuple[list[str], list[str]]:
    """The models that are now up to date, and what failed, in a line each."""
    steps = [
        [step for step in wave if step.model in (None, *request.models)] for wave in plan(request.params)
    ]
    last = {step.name for wave in steps for step in wave if LAST_STAGE in (step.name, *step.needs)}
    stages, evaluated, unpublished = Stages(), [], []
    try:
        for wave in steps:
            stages.run(step for step in wave if step.name not in last)
        for model in (request.params.models[name] for name in request.models):
            validate, evaluate = (f"{stage}_{model.kind}@{model.name}" for stage in ("validate", "evaluate"))
            if validate in (*stages.finished, *stages.failures):
                show_validation(model, stages.failures.get(validate))
            if evaluate in stages.finished:
                evaluated.append(model.name)
                show_metrics(model)
                if publish:
                    unpublished += _publish(model, request.params.publish)
        for wave in steps:
            stages.run(step for step in wave if step.name in last)
    finally:
        stages.stop()
    return evaluated, [f"{name}: {cause}" for name, cause in stages.failures.items()] + unpublished


def _publish(model: Model, settings: PublishSettings) -> list[str]:
    retries = len(RETRY_SECONDS) if "://" in settings.to else 0

    @task(
        task_run_name=f"publish@{model.name}",
        persist_result=False,
        retries=retries,
        retry_delay_seconds=RETRY_SECONDS,
    )
    def publish() -> None:
        from tasks.publish import run  # loads the networks' runtime

        say(f"{model.name}: {run(model, settings).sentence()}")

    try:
        publish()
    except (PestflowError, OSError) as error:
        return [f"publish@{model.name}: {error}"]
    return []


def _record(project: Path, name: str, *, always: bool) -> str | None:
    """Judged by content, not by what ran: a run killed after training is recorded by the next."""
    tree = experiments.snapshot(Path.cwd())
    if not always and experiments.is_recorded(project, tree):
        return None
    ref = experiments.save(project, tree, name)
    say(
        f"Saved as the experiment {name}: `dvc metrics diff HEAD {name}` compares it, "
        f"`dvc exp apply {name}` takes it"
    )
    return ref


def _summarise(project: Path, request: Request) -> str:
    if request.params_text is None:
        return summarise(request.params)
    report = project / CACHE / "reports" / f"{request.name}.html"  # the worktree is about to go
    report.parent.mkdir(exist_ok=True)
    shutil.copyfile(REPORT, report)
    return summarise(request.params, report)
