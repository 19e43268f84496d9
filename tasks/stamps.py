"""A stage's stamp: digests of the code it imports, and its resolved settings.

Each stage depends on its stamp, so it goes stale when its own code changes, whether that lies in a clone or
in an installed package. DVC reads params.yaml after a stage ends and would record a late edit as if it had
been used; the stamp keeps what really was, so the next run sees the difference.
"""

import ast
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from pest_models.errors import PestflowError
from tasks.layout import PARAMS
from tasks.params import Params, weights_files
from tasks.pipeline import Stage

CODE = Path(__file__).parent.parent
PACKAGES = ("tasks", "pest_models")
# These reach a stage only as resolved settings, which the stamp holds anyway.
NEVER_FOLLOWED = ("tasks/params.py",)
# Shared modules pick a network's code by kind, so they import both.
OTHER_KIND = {"detector": "pest_models/amwnet/", "classifier": "pest_models/tddet/"}


def make_stamp(stage: Stage, params: Params) -> dict[str, Any]:
    skipped = (*NEVER_FOLLOWED, OTHER_KIND[stage.model.kind]) if stage.model else NEVER_FOLLOWED
    files = code_used_by(f"tasks/{stage.module}.py", skipped)
    return {"settings": _settings(stage, params), "code": {file: _code_digest(file) for file in files}}


def read_stamp(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):  # not yet written, or cut short
        return {}


def check_stamp(stage: Stage, params: Params) -> None:
    """Fail unless the settings and the code are still those that the run began with."""
    if stage.stamp is None:
        return
    stamp = read_stamp(stage.stamp)
    again = "run the pipeline again (`dvc repro`, without -s)"
    if stamp.get("settings") != _settings(stage, params):
        raise PestflowError(f"The settings of {stage.name} in {PARAMS} changed since the run began: {again}")
    for file, digest in stamp["code"].items():
        if not (CODE / file).is_file() or _code_digest(file) != digest:
            raise PestflowError(f"{file} changed since the run began: {again}")


def code_used_by(start: str, skipped: tuple[str, ...] = NEVER_FOLLOWED) -> list[str]:
    found, waiting = set(), [start]
    while waiting:
        file = waiting.pop()
        if file not in found and not file.startswith(skipped):
            found.add(file)
            waiting += _needed_by(file)
    return sorted(found)


@cache
def _needed_by(file: str) -> list[str]:
    """The files of ours that `file` imports, also inside functions, and the templates that it renders."""
    if not file.endswith(".py"):
        return []
    modules = []
    for node in ast.walk(ast.parse((CODE / file).read_bytes(), file)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:  # ruff forbids relative imports
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    files = [module.replace(".", "/") + ".py" for module in modules if module.partition(".")[0] in PACKAGES]
    if any(module.partition(".")[0] == "jinja2" for module in modules):
        templates = ((CODE / file).parent / "templates").rglob("[!.]*")
        files += [path.relative_to(CODE).as_posix() for path in templates]
    return [name for name in files if (CODE / name).is_file()]


def _code_digest(file: str) -> str:
    # Git may check the same file out with either line ending.
    return hashlib.sha256((CODE / file).read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _settings(stage: Stage, params: Params) -> dict[str, Any]:
    settings = {}
    for key in stage.params:
        value: Any = params
        for step in key.split("."):
            value = value[step] if isinstance(value, dict) else getattr(value, step)
        settings[key] = value
    return dict(json.loads(json.dumps(settings, default=_plain)))


def _plain(settings: Any) -> dict[str, Any]:
    """A weights file stands as its content, which may change, and not its path, which differs in a clone."""
    plain = dict(vars(settings))
    for setting, file in weights_files(settings).items():
        path = Path(file)
        if not path.is_file():
            raise PestflowError(f"{PARAMS}: model.{setting}: there is no file {path}")
        plain[setting] = _file_digest(path, path.stat().st_size, path.stat().st_mtime_ns)
    return plain


@cache
def _file_digest(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
