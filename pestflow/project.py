"""A new project, made of the pipeline files of pestflow's own repository."""

import shutil
from pathlib import Path

from flows.git import commit_identity, git
from pest_models.errors import PestflowError

# pyproject.toml copies these into the wheel; in a clone they are read where they lie.
FILES = (
    "dvc.yaml",
    "params.yaml",
    "prefect.yaml",
    ".gitignore",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
    "data/README.md",
)
PACKAGED = Path(__file__).parent / "template"


def create_project(folder: Path) -> None:
    template = PACKAGED if PACKAGED.is_dir() else Path(__file__).parent.parent
    if folder.is_file():
        raise PestflowError(f"{folder} is a file: name a folder")
    if taken := [name for name in (".git", *FILES) if (folder / name).exists()]:
        raise PestflowError(f"{folder} already has {taken[0]}: name a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    git("init", "--quiet", cwd=folder)
    for name in FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(template / name, folder / name)
    git("add", "--force", *FILES, cwd=folder)
    git("commit", "--quiet", "--message", "Start a pestflow project", cwd=folder, env=commit_identity(folder))
