"""Runs one stage for DVC. A stage either finishes on unchanged inputs or leaves its earlier outputs."""

import contextlib
import gc
import importlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from pest_models.errors import PestflowError
from tasks.lifeline import OWNER_VARIABLE, end_with_parents, kill_children
from tasks.params import load_params
from tasks.pipeline import COMMAND, Stage, find_stage
from tasks.stamps import check_stamp

TORCHRUN_VARIABLE = "PESTFLOW_TORCHRUN"


def run_stage(module: str, model_name: str | None) -> None:
    end_with_parents()
    if (
        "TORCHELASTIC_RUN_ID" in os.environ
    ):  # one of torchrun's processes: the runner above it keeps the books
        _import(f"tasks.{module}").run(load_params().models[str(model_name)])
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _restoring_deleted_outputs():
        params = load_params()
        stage = find_stage(params, module, model_name)
        check_stamp(stage, params)
        inputs = _versions(stage.deps)
        with _restoring_persisted_outputs(stage):
            if stage.model and module.startswith("train_") and (options := os.environ.get(TORCHRUN_VARIABLE)):
                _torchrun(options, module, stage.model.name)
            else:
                _import(f"tasks.{module}").run(stage.model or params)
            check_stamp(stage, load_params())
            if changed := {path for path, *_ in inputs ^ _versions(stage.deps)}:
                raise PestflowError(f"{min(changed)} changed while {stage.name} ran: run the pipeline again")
    if stage.model:
        shutil.rmtree(
            stage.model.paths.resume(module.removesuffix(f"_{stage.model.kind}")), ignore_errors=True
        )
    if module == "report" and OWNER_VARIABLE not in os.environ:  # the flow sums up when it ends
        from tasks.summary import summarise

        print(f"\n{summarise(params)}\n")


def _torchrun(options: str, module: str, model_name: str) -> None:
    launcher = [sys.executable, "-m", "torch.distributed.run", *shlex.split(options), "--no-python"]
    # The workers answer to this process, not to DVC.
    env = {name: value for name, value in os.environ.items() if name != "DVC_STAGE"}
    env[OWNER_VARIABLE] = str(os.getpid())
    if subprocess.Popen([*launcher, *COMMAND, module, model_name], env=env).wait():
        raise PestflowError(f"Training {model_name} under torchrun failed; the cause is above")


def _import(name: str) -> ModuleType:
    """Importing torch makes many lasting objects, which the collector would go through again and again."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def _versions(paths: list[Path]) -> set[tuple[Path, int, int]]:
    files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    return {(file, status.st_size, status.st_mtime_ns) for file in files for status in [file.stat()]}


@contextlib.contextmanager
def _restoring_persisted_outputs(stage: Stage) -> Iterator[None]:
    earlier = {path: path.read_bytes() for path in stage.persisted if path.is_file()}
    try:
        yield
    except BaseException:
        for path, content in earlier.items():
            if not path.is_file() or path.read_bytes() != content:
                path.write_bytes(content)
        raise


@contextlib.contextmanager
def _restoring_deleted_outputs() -> Iterator[None]:
    """DVC deleted them before it started us, but its cache has them as dvc.lock recorded them."""
    try:
        yield
    except BaseException:
        kill_children()
        if name := os.environ.get("DVC_STAGE"):
            try:
                _check_out(name)
            except Exception as error:  # the stage's own failure is the one to raise
                print(
                    f"`dvc checkout` will bring back the earlier outputs of {name} ({error})", file=sys.stderr
                )
        raise


def _check_out(name: str) -> None:
    # Not `dvc checkout`, which would wait for the lock that our parent holds on these outputs.
    from dvc.repo import Repo

    with Repo() as repo:
        deleted = [output for output in repo.stage.get_target(name).outs if not output.persist]
        for output in deleted:
            output.remove()  # all first, to make room on a full disk
        for output in deleted:
            if output.hash_info:
                output.checkout(force=True, allow_missing=True)
