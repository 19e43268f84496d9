"""DVC experiments: a worktree to run one in, and a commit under refs/exps to keep it.

The commit is written with git alone. `dvc exp save` would first force every stage into dvc.lock, run or not,
and it stashes the user's files while it works.
"""

import contextlib
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from flows.git import commit_identity, git
from pest_models.errors import PestflowError
from tasks.layout import CACHE, PARAMS, PROJECT_VARIABLE

# Taken even if git does not track them yet. Other untracked files may be photos or secrets.
RECORDED = (
    "dvc.yaml",
    "dvc.lock",
    "params.yaml",
    ".dvcignore",
    ".gitignore",
    ".dvc/config",
    "metrics",
    "splits",
    "results",
)
CODE = ("pestflow", "flows", "tasks", "pest_models")  # in a clone of pestflow


def refuse_taken_name(project: Path, name: str) -> None:
    for revision in (_ref(project, name), name):
        if git("rev-parse", "--verify", "--quiet", revision, cwd=project, check=False):
            raise PestflowError(f"{name} already names an experiment, branch or commit: choose another name")


def find(project: Path, name: str) -> str | None:
    """The commit of the experiment `name`, whichever commit it started from."""
    commits = git("for-each-ref", "--format=%(objectname)", f"refs/exps/*/*/{name}", cwd=project).split()
    return commits[0] if commits else None


def snapshot(folder: Path) -> str:
    """The git tree of the files as they are now. The user's index is not touched."""
    present = [name for name in (*RECORDED, *CODE) if (folder / name).exists()]
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        shutil.copy2(folder / git("rev-parse", "--git-path", "index", cwd=folder), index["GIT_INDEX_FILE"])
        git("add", "--update", cwd=folder, env=index)
        new = git("ls-files", "-z", "--others", "--exclude-standard", "--", *present, cwd=folder, env=index)
        if new:
            git("add", "--", *filter(None, new.split("\0")), cwd=folder, env=index)
        return git("write-tree", cwd=folder, env=index)


def is_recorded(project: Path, tree: str) -> bool:
    trees = git("for-each-ref", "--format=%(tree)", "refs/exps", cwd=project).split()
    return tree in (*trees, git("rev-parse", "HEAD^{tree}", cwd=project))


def save(project: Path, tree: str, name: str) -> str:
    """Keep `tree` as the experiment `name` of the present commit, and return its ref."""
    ref = _ref(project, name)
    git("update-ref", ref, _commit(project, tree, f"Experiment {name}"), "", cwd=project)  # "": never replace
    return ref


@contextlib.contextmanager
def worktree(project: Path, params_text: str) -> Iterator[None]:
    """Work in a copy of the project that has these settings and shares its caches. One at a time."""
    from dvc.logger import set_loggers_level
    from dvc.repo import Repo

    folder = project / CACHE / "worktree"
    _remove(project, folder)  # a killed run leaves its own
    start = _commit(project, snapshot(project), "The files that an experiment starts from")
    git("worktree", "add", "--force", "--detach", folder, start, cwd=project)
    os.environ[PROJECT_VARIABLE] = str(project)
    try:
        (folder / PARAMS).write_text(params_text, encoding="utf-8")
        with Repo(str(project)) as original, Repo(str(folder)) as copy, copy.config.edit("local") as config:
            # Links spare a copy of every photo, and are safe where nobody edits by hand.
            config["cache"] = {"dir": original.cache.local_cache_dir, "type": "reflink,hardlink,copy"}
        with contextlib.chdir(folder):
            with Repo() as copy, set_loggers_level(logging.ERROR):  # it warns of stages that have never run
                copy.checkout(force=True, allow_missing=True)
            yield
    finally:
        del os.environ[PROJECT_VARIABLE]
        _remove(project, folder)


def _remove(project: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    git("worktree", "remove", "--force", "--force", folder, cwd=project, check=False)


def _commit(project: Path, tree: str, message: str) -> str:
    return git("commit-tree", tree, "-p", "HEAD", "-m", message, cwd=project, env=commit_identity(project))


def _ref(project: Path, name: str) -> str:
    head = git("rev-parse", "HEAD", cwd=project)
    return f"refs/exps/{head[:2]}/{head[2:]}/{name}"
