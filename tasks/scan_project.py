"""The first stage of every run: refuse what cannot work before anything is deleted, then write the stamps."""

import json
from typing import Any

from pest_models.amwnet.settings import ClassifierSettings
from pest_models.datasets.sources import local_path
from pest_models.errors import PestflowError
from tasks.layout import PARAMS, REPORT, RESULTS, STAMPS, project_root
from tasks.params import Model, Params
from tasks.pipeline import read_stages
from tasks.stamps import make_stamp, read_stamp


def run(params: Params) -> None:
    for model in params.models.values():
        _keep_sources_apart_from_outputs(model, params)
    stamps = {}
    for stage in read_stages(params):
        if stage.stamp is None:
            continue
        stamps[stage.stamp] = stamp = make_stamp(stage, params)
        trains = stage.model and stage.module == f"train_{stage.model.kind}"
        if (
            trains
            and stage.model
            and _trunk(stamp, stage.model) != _trunk(read_stamp(stage.stamp), stage.model)
        ):
            _check_trunk(stage.model)

    for path in STAMPS.rglob("*.json"):
        if path not in stamps:
            path.unlink()
    for path, stamp in stamps.items():
        if read_stamp(path) != stamp:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # it may be a link into DVC's cache
            path.write_text(json.dumps(stamp, indent=1) + "\n", encoding="utf-8")
    RESULTS.mkdir(exist_ok=True)  # the report depends on it even when there is no model


def _keep_sources_apart_from_outputs(model: Model, params: Params) -> None:
    """DVC deletes a stage's outputs, so photos kept among them would be lost."""
    root = project_root()
    outputs = [RESULTS, REPORT.parent]
    for other in params.models.values():
        outputs += [other.paths.data, other.paths.checkpoint, other.paths.model]
    for source in model.data.sources:
        path = local_path(source.partition("#")[0], root).resolve()
        for output in outputs:
            resolved = (root / output).resolve()
            if path.is_relative_to(resolved) or resolved.is_relative_to(path):
                raise PestflowError(
                    f"{PARAMS}: {model.kind}s.{model.name}.data.sources: {source} overlaps {output}, "
                    f"which the pipeline overwrites; keep your photos elsewhere, such as in data/raw/"
                )


def _trunk(stamp: dict[str, Any], model: Model) -> tuple[Any, ...]:
    settings = stamp.get("settings", {}).get(f"{model.kind}s.{model.name}.model", {})
    return tuple(map(settings.get, ("backbone", "pretrained", "weights", "companion", "companion_weights")))


def _check_trunk(model: Model) -> None:
    """Fetch the pretrained weights now, not after the photos have been read. Costs an import of torch."""
    settings = model.model
    if not settings.pretrained:
        return
    from pest_models.training.trunks import create_trunk

    try:
        create_trunk(settings.backbone, pretrained=True, weights=settings.weights)
        if isinstance(settings, ClassifierSettings) and settings.companion:
            names = ("companion", "companion_weights")
            create_trunk(settings.companion, pretrained=True, weights=settings.companion_weights, keys=names)
    except PestflowError as error:
        raise PestflowError(f"{model.kind}s.{model.name}: {error}") from error
