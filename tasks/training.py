"""What the stages that train share: where they resume from, and what they leave behind."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pest_models.datasets.tables import Dataset
from pest_models.inference.card import Card
from pest_models.training.loop import Trained
from pest_models.training.resume import resume_folder
from pest_models.training.saving import describe_data, save_trained
from tasks.params import Model, weights_files
from tasks.results import write_json


def resume_for(model: Model, stage: str, dataset: Dataset, *more: object) -> Path:
    """A checkpoint folder that no other settings, data or code share."""
    stamp = model.paths.stamp(f"train_{model.kind}" if stage == "train" else stage)
    code = stamp.read_text(encoding="utf-8") if stamp.is_file() else ""  # there is none outside DVC
    identity = (model.seed, asdict(model.model), dataset.fingerprint(), code, *more)
    return resume_folder(model.paths.resume(stage), *identity)


def save_training(
    model: Model, trained: Trained, dataset: Dataset, *, preprocessing: dict[str, Any], settings: Any
) -> None:
    """Write the checkpoint, its history and its timing. `settings` are those the training really used."""
    if int(os.environ.get("RANK", "0")):
        return  # of several processes, the first writes
    card = Card(
        kind=model.kind,
        classes=dataset.classes(),
        settings=asdict(settings) | {name: Path(file).name for name, file in weights_files(settings).items()},
        preprocessing=preprocessing,
        data=describe_data(dataset, generated=model.data.generated),
    )
    save_trained(model.paths.checkpoint, trained.network, card, dataset)
    results = model.paths.results("train")
    write_json(
        results / "timing.json", {"seconds": trained.seconds, "seconds_per_step": trained.seconds_per_step}
    )
    trained.history.to_csv(results / "history.csv", index=False, float_format="%.6g")
