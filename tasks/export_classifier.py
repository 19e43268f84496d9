"""Make a classifier's model folder: weights, ONNX, and the calibration that suits validation."""

import shutil
from dataclasses import replace

import numpy as np

from pest_models.amwnet.deploy import write_onnx
from pest_models.datasets.tables import Dataset
from pest_models.inference.card import Card
from pest_models.inference.classifier import Classifier
from pest_models.inference.runtime import for_each_photo
from pest_models.metrics.calibration import choose_thresholds
from tasks.params import Model


def run(model: Model) -> None:
    folder = model.paths.model
    shutil.copytree(model.paths.checkpoint, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    write_onnx(folder, Card.load(folder))
    classifier, val = Classifier.load(folder), Dataset.load(model.paths.curated, model.paths.data).used("val")
    outputs = for_each_photo(
        lambda file: classifier.outputs(classifier.open(file)), val.files(), f"Calibrating {model.name}"
    )
    logits, _, familiarity = zip(*outputs, strict=True)
    labels = np.array([classifier.card.classes.index(label) for label in val.images.label])
    thresholds = choose_thresholds(np.stack(logits), labels, np.array(familiarity))
    replace(classifier.card, thresholds=thresholds).save(folder)
