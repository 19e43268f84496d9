"""Make a classifier's model folder: weights, ONNX, and the calibration that suits validation."""

import shutil
from dataclasses import replace

import numpy as np

from pest_models.amwnet.deploy import write_onnx
from pest_models.datasets.tables import Dataset
from pest_models.inference.card import Card
from pest_models.inference.classifier import Classifier
from pest_models.metrics.calibration import choose_thresholds
from pest_models.progress import track
from tasks.params import Model


def run(model: Model) -> None:
    folder = model.paths.model
    shutil.copytree(model.paths.checkpoint, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    write_onnx(folder, Card.load(folder))
    classifier, val = Classifier.load(folder), Dataset.load(model.paths.curated, model.paths.data).used("val")
    files = track(val.files(), f"Calibrating {model.name}", len(val.images))
    logits, _, familiarity = zip(*(classifier.outputs(classifier.open(file)) for file in files), strict=True)
    labels = np.array([classifier.card.classes.index(label) for label in val.images.label])
    thresholds = choose_thresholds(np.stack(logits), labels, np.array(familiarity))
    replace(classifier.card, thresholds=thresholds).save(folder)
