"""Pushing a run to the remotes that the project names. Without one, nothing leaves the machine."""

from pathlib import Path

from dvc.config import Config
from dvc.repo import Repo
from prefect import task

from flows.git import git
from flows.log import RETRY_SECONDS, say
from pest_models.errors import PestflowError


def has_remote(project: Path) -> bool:
    return bool(Config(str(project / ".dvc"))["core"].get("remote"))


@task(
    task_run_name="push", persist_result=False, retries=len(RETRY_SECONDS), retry_delay_seconds=RETRY_SECONDS
)
def push(project: Path, experiment: str | None) -> None:
    """The data, checkpoints and models of the experiment with this ref, or else of the checkout."""
    with Repo(str(project), _wait_for_lock=True) as repo:
        remote, git_remote = repo.config["core"]["remote"], repo.config["exp"].get("git_remote")
        revisions = [git("rev-parse", experiment, cwd=project)] if experiment else None
        try:
            files = repo.push(revs=revisions, workspace=not experiment)
        except Exception as error:  # each kind of remote raises its own
            raise PestflowError(f"Pushing to the DVC remote {remote} failed: {error}") from error
    say(f"Pushed {files} files to the DVC remote {remote}")
    if experiment and git_remote:
        git("push", git_remote, f"{experiment}:{experiment}", cwd=project, env={"GIT_TERMINAL_PROMPT": "0"})
        say(f"Pushed the experiment to the git remote {git_remote}")
