"""K-fold cross-validation by group. Each fold takes its own validation photos from its training part."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pest_models.amwnet.photos import Photos
from pest_models.amwnet.settings import ClassifierSettings
from pest_models.amwnet.training import train_classifier
from pest_models.datasets.splits import folds
from pest_models.datasets.tables import Dataset
from pest_models.errors import PestflowError
from pest_models.training.device import as_network

INNER_FOLDS = 8  # one of them validates

Tune = Callable[[Dataset], ClassifierSettings]  # searches on a dataset's train and val photos


def fold_datasets(dataset: Dataset, k: int, seed: int) -> Iterator[Dataset]:
    """`dataset` split anew for each fold. Every photo is a test photo once."""
    dataset = dataset.used()
    if (groups := dataset.images.group.nunique()) < 2 * k:
        raise PestflowError(
            f"model.folds: {k} folds need at least {2 * k} groups of photos, and there are {groups}"
        )
    fold_of_photo = folds(dataset, k, seed)
    for fold in np.unique(fold_of_photo):
        inside = fold_of_photo != fold
        rest = replace(dataset, images=dataset.images[inside].reset_index(drop=True))
        inner = folds(rest, min(INNER_FOLDS, rest.images.group.nunique()), seed)
        split = np.full(len(inside), "test", dtype=object)
        split[inside] = np.where(inner == inner.min(), "val", "train")
        yield replace(dataset, images=dataset.images.assign(split=split))


def predict_fold(dataset: Dataset, tune: Tune, seed: int) -> pd.DataFrame:
    """Search and train on one fold. Its test rows, with `actual` and `predicted`."""
    settings, test = tune(dataset), dataset.used("test")
    network, classes = as_network(train_classifier(dataset, settings, seed).network), dataset.classes()
    photos = Photos(test, classes, settings)
    best = [network(photos.batch([index], [0]).numpy())[0].argmax() for index in range(len(photos))]
    return test.images.assign(actual=test.images.label, predicted=[classes[index] for index in best])


def cross_validate(dataset: Dataset, k: int, tune: Tune, seed: int) -> pd.DataFrame:
    parts = fold_datasets(dataset, k, seed)
    answers = [predict_fold(part, tune, seed).assign(fold=fold) for fold, part in enumerate(parts, start=1)]
    return pd.concat(answers, ignore_index=True)
