"""Git as a subprocess, with its failures as one line."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from pest_models.errors import PestflowError


def git(*arguments: str | Path, cwd: Path, env: Mapping[str, str] | None = None, check: bool = True) -> str:
    """What the command prints. Without `check`, a failure gives an empty text."""
    if shutil.which("git") is None:
        raise PestflowError("This needs git, which is not installed")
    done = subprocess.run(
        ["git", *arguments], cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    if done.returncode and check:
        raise PestflowError(f"git {arguments[0]} failed: {' '.join(done.stderr.split())}")
    return "" if done.returncode else done.stdout.strip()


def commit_identity(folder: Path) -> dict[str, str]:
    """Variables that let a commit through where nobody has told git their name, as on a server."""
    if git("var", "GIT_COMMITTER_IDENT", cwd=folder, check=False):
        return {}
    identity = {"NAME": "pestflow", "EMAIL": "pestflow@localhost"}
    return {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
