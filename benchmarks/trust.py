"""Whether the count intervals cover what they claim, and how often a classifier says "unsure".

python -m benchmarks.trust PROJECT NAME [--foreign PHOTOS]

For a detector, the validation and test photos are divided at random, by group, into a calibration part as
large as validation and a check part. Each division chooses its own threshold and intervals.
For a classifier, PHOTOS are of something that it was not trained on.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pest_models.datasets.tables import Dataset
from pest_models.inference.detector import Detector
from pest_models.inference.predictor import Predictor
from pest_models.tddet.evaluation import Trial
from tasks.layout import Layout

DIVISIONS = 200


def part_of(trial: Trial, chosen: pd.Series) -> Trial:
    rows = np.flatnonzero(chosen)
    found, truths = [trial.found[row] for row in rows], [trial.truths[row] for row in rows]
    return replace(trial, images=trial.images.iloc[rows], found=found, truths=truths)


def scores(trial: Trial) -> dict[str, float]:
    table = trial.count_table()
    return {
        "mean count": table.true.mean(),
        "count error": (table.predicted - table.true).abs().mean(),
        "coverage": table.true.between(table.low, table.high).mean(),
        "interval width": (table.high - table.low).mean(),
    }


def count_coverage(detector: Detector, dataset: Dataset) -> pd.DataFrame:
    trial = Trial.run(detector, dataset.used("val", "test"), "Detecting")
    groups, split = trial.images.group, trial.images.split
    random = np.random.default_rng(0)
    divisions = []
    for _ in range(DIVISIONS):
        chosen = groups.isin(random.choice(groups.unique(), groups[split == "val"].nunique(), replace=False))
        calibrated = part_of(trial, chosen).calibrated().detector
        divisions.append(scores(replace(part_of(trial, ~chosen), detector=calibrated)))
    test = scores(part_of(trial, split == "test"))
    return pd.DataFrame(
        {"test photos": test, f"mean of {DIVISIONS} divisions": pd.DataFrame(divisions).mean()}
    )


def unsure_shares(predictor: Predictor, dataset: Dataset, foreign: list[Path]) -> pd.DataFrame:
    sets = {"test photos": dataset.used("test").files()} | {path.name: [path] for path in foreign}
    unsure = {name: [answer.unsure for answer in predictor.answers(*files)] for name, files in sets.items()}
    return pd.DataFrame(
        {name: {"photos": len(said), "unsure": np.mean(said)} for name, said in unsure.items()}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("name")
    parser.add_argument("--foreign", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    paths = Layout(options.name)
    dataset = Dataset.load(options.project / paths.curated, options.project / paths.data)
    predictor = Predictor.load(options.project / paths.model)
    if isinstance(predictor.model, Detector):
        print(count_coverage(predictor.model, dataset).round(3))
    else:
        print(unsure_shares(predictor, dataset, options.foreign).round(3))


if __name__ == "__main__":
    main()
