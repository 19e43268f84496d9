"""Score the exported detector, through the code that `pestflow predict` uses."""

import json

import pandas as pd

from pest_models.datasets.sheets import write_csv
from pest_models.datasets.tables import Dataset
from pest_models.inference.detector import Detector
from pest_models.inference.galleries import write_galleries
from pest_models.tddet.evaluation import Trial
from tasks.params import Model
from tasks.results import write_evaluation


def run(model: Model) -> None:
    dataset = Dataset.load(model.paths.curated, model.paths.data)
    detector = Detector.load(model.paths.model)
    card, results = detector.card, model.paths.results("evaluate")
    val, test = (
        Trial.run(detector, dataset.used(split), f"Scoring {model.name} on {split}")
        for split in ("val", "test")
    )

    scores = {"val": val.metrics(), "test": test.metrics()}
    training = json.loads((model.paths.results("train") / "timing.json").read_bytes())
    ap50 = scores["test"].get("ap50", 0.0)
    timing = {
        "seconds_per_photo": test.seconds_per_photo,
        "p_training": ap50 / training["seconds_per_step"],  # Eq. 10
        "p_testing": ap50 / test.seconds_per_photo,  # Eq. 11
    }
    write_evaluation(model, card, scores, timing)
    write_csv(test.pr_curves().round(6), results / "pr_curve.csv")
    write_csv(pd.concat([val.count_table(), test.count_table()]), results / "counts.csv")
    answers = {
        path: found.above(card.thresholds["score"])
        for trial in (val, test)
        for path, found in zip(trial.images.path, trial.found, strict=True)
    }
    write_galleries(results / "galleries", dataset, answers, card.classes)
