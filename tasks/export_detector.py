"""Make a detector's model folder: weights, ONNX, and the thresholds that suit validation."""

import shutil

from pest_models.datasets.tables import Dataset
from pest_models.inference.card import Card
from pest_models.inference.detector import Detector
from pest_models.tddet.deploy import write_onnx
from pest_models.tddet.evaluation import Trial
from tasks.params import Model


def run(model: Model) -> None:
    folder = model.paths.model
    shutil.copytree(model.paths.checkpoint, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    write_onnx(folder, Card.load(folder))
    val = Dataset.load(model.paths.curated, model.paths.data).used("val")
    Trial.run(Detector.load(folder), val, f"Calibrating {model.name}").calibrated().detector.card.save(folder)
