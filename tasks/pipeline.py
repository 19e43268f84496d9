"""Our stages as dvc.yaml declares them. Asking DVC would cost every stage a second."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pest_models.errors import PestflowError
from tasks.layout import PIPELINE, STAMPS
from tasks.params import Model, Params, read_yaml

COMMAND = ["pestflow", "stage"]


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str  # DVC's, such as train_detector@aphids
    module: str  # in tasks/
    model: Model | None
    deps: list[Path]
    params: list[str]
    persisted: list[Path]  # the outputs that DVC does not delete before the stage

    @property
    def stamp(self) -> Path | None:
        return next((path for path in self.deps if path.is_relative_to(STAMPS)), None)


def read_stages(params: Params) -> list[Stage]:
    loops = {"${detectors}": params.detectors, "${classifiers}": params.classifiers}
    stages = []
    for name, entry in read_yaml(PIPELINE)["stages"].items():
        body = entry.get("do", entry)
        if not str(body["cmd"]).startswith(shlex.join(COMMAND)):
            continue  # one that the user added
        if "foreach" in entry:
            stages += [_stage(f"{name}@{key}", body, model) for key, model in loops[entry["foreach"]].items()]
        else:
            stages.append(_stage(name, body, None))
    return stages


def find_stage(params: Params, module: str, model_name: str | None) -> Stage:
    for stage in read_stages(params):
        if (stage.module, stage.model and stage.model.name) == (module, model_name):
            return stage
    raise PestflowError(f"{PIPELINE} has no stage that runs {module} {model_name or ''}".rstrip())


def _stage(name: str, body: dict[str, Any], model: Model | None) -> Stage:
    def fill(text: str) -> str:
        return text.replace("${key}", model.name) if model else text

    outputs = [*body.get("outs", []), *body.get("metrics", []), *body.get("plots", [])]
    options = {
        path: flags for output in outputs if isinstance(output, dict) for path, flags in output.items()
    }
    return Stage(
        name=name,
        module=body["cmd"].split()[len(COMMAND)],
        model=model,
        deps=[Path(fill(path)) for path in body.get("deps", [])],
        params=[fill(key) for key in body.get("params", [])],
        persisted=[Path(fill(path)) for path, flags in options.items() if flags.get("persist")],
    )
