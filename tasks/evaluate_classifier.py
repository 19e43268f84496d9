"""Score the exported classifier through the code that `pestflow predict` uses; cross-validate if asked."""

import time
from dataclasses import replace
from typing import Any

from pest_models.amwnet.settings import ClassifierSettings
from pest_models.datasets.sheets import write_csv
from pest_models.datasets.tables import Dataset
from pest_models.inference.classifier import Classifier
from pest_models.inference.galleries import write_galleries
from pest_models.metrics.classification import intervals, overall_scores, score_answers
from tasks.params import Model
from tasks.results import write_evaluation


def run(model: Model) -> None:
    assert isinstance(model.model, ClassifierSettings)
    dataset = Dataset.load(model.paths.curated, model.paths.data)
    classifier, scored = Classifier.load(model.paths.model), dataset.used("val", "test")
    started = time.perf_counter()
    diagnoses = classifier.diagnose_files(scored.files(), f"Scoring {model.name}")
    timing = {"seconds_per_photo": (time.perf_counter() - started) / len(diagnoses)}
    answers = scored.images[["path", "split", "group", "source"]].assign(
        actual=scored.images.label,
        predicted=[diagnosis.label for diagnosis in diagnoses],
        confidence=[diagnosis.confidence for diagnosis in diagnoses],
        unsure=[diagnosis.unsure for diagnosis in diagnoses],
    )

    scores = {split: score_answers(answers[answers.split == split]) for split in ("val", "test")}
    if model.model.folds:
        scores["cross_validation"] = cross_validation(dataset, model.model, model.model.folds, model.seed)
    results = model.paths.results("evaluate")
    write_evaluation(model, classifier.card, scores, timing)
    write_csv(answers.round(6), results / "predictions.csv")
    write_csv(answers.loc[answers.split == "test", ["actual", "predicted"]], results / "confusion.csv")
    by_path = dict(zip(answers.path, diagnoses, strict=True))
    write_galleries(results / "galleries", dataset, by_path, classifier.card.classes)


def cross_validation(dataset: Dataset, settings: ClassifierSettings, folds: int, seed: int) -> dict[str, Any]:
    from pest_models.amwnet.cross_validation import cross_validate  # only this needs torch
    from tasks.search import find_settings

    answers = cross_validate(
        dataset, folds, lambda fold: replace(settings, **find_settings(fold, settings, seed).best), seed
    )
    rows: dict[str, Any] = {f"fold {fold}": overall_scores(part) for fold, part in answers.groupby("fold")}
    return rows | {
        "all": overall_scores(answers) | {"intervals": intervals(answers, ["accuracy", "macro_f1"])}
    }
