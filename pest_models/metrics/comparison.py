"""Two models on the same photos, none of which either learned from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from pest_models.datasets.tables import Dataset
from pest_models.inference.card import SEEN_FILE, Card
from pest_models.inference.classifier import Classifier
from pest_models.inference.detector import Detector
from pest_models.metrics.bootstrap import interval
from pest_models.metrics.classification import Confusion
from pest_models.metrics.detection import IOUS, average_precision, rank, truths_of

Score = Callable[[np.ndarray], float]  # of the photos with these row numbers

METRICS = {"detector": "ap50", "classifier": "macro_f1"}
FEWEST_GROUPS = 5  # with fewer, a bootstrap's interval means nothing


@dataclass(frozen=True, kw_only=True)
class Comparison:
    candidate: float
    champion: float
    change: dict[str, float] | None  # the 95% interval of candidate - champion, paired by group
    photos: int


def compare(candidate: Path, champion: Path, dataset: Dataset) -> Comparison | None:
    """None if no test photo can judge both."""
    test = unseen_test_photos(dataset, candidate, champion)
    if test.images.empty:
        return None
    scorer = _detector_score if Card.load(candidate).kind == "detector" else _classifier_score
    new, old = scorer(candidate, test), scorer(champion, test)
    every = np.arange(len(test.images))
    if np.isnan(new(every)):  # they hold no insect to find
        return None
    groups = test.images.group
    change = (
        interval(groups, lambda rows: new(rows) - old(rows)) if groups.nunique() >= FEWEST_GROUPS else None
    )
    return Comparison(candidate=new(every), champion=old(every), change=change, photos=len(every))


def unseen_test_photos(dataset: Dataset, *models: Path) -> Dataset:
    """Without any photo that a model was trained or tuned on, its copies, and the rest of its group."""
    seen = set(
        chain.from_iterable((model / SEEN_FILE).read_text(encoding="utf-8").split() for model in models)
    )
    images = dataset.images
    known = images[images.hash.isin(seen)]
    groups = images.group[images.path.isin({*known.path, *known.duplicate_of})]
    return replace(dataset, images=images[~images.group.isin(groups)]).used("test")


def _detector_score(folder: Path, test: Dataset) -> Score:
    detector = Detector.load(folder)
    # By name, and over the photos' classes: a class that the model lacks counts against it.
    classes = list(dict.fromkeys([*detector.card.classes, *test.classes()]))
    found = detector.detect_files(test.files(), "Comparing detectors")
    truths = truths_of(test, classes)
    rankings = [rank(found, truths, label, ious=IOUS[:1]) for label in range(len(classes))]
    return lambda rows: average_precision(rankings, times=np.bincount(rows, minlength=len(found)))


def _classifier_score(folder: Path, test: Dataset) -> Score:
    diagnoses = Classifier.load(folder).diagnose_files(test.files(), "Comparing classifiers")
    answers = [diagnosis.label for diagnosis in diagnoses]
    confusion = Confusion(test.images.assign(actual=test.images.label, predicted=answers))
    return lambda rows: confusion.overall(rows)[METRICS["classifier"]]
