"""How soon `fast` reaches the AP50 that torchvision's FCOS has after 30 minutes of two cores, and YOLO11n.

    OMP_NUM_THREADS=1 python -m benchmarks.detector_race SOURCE

Each trains in a process of its own and is timed in processor time, which other work does not add to.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.detector_accuracy import curated
from benchmarks.peer_detectors import Detect, train_fcos, train_yolo
from pest_models.datasets.photos import open_photo
from pest_models.datasets.tables import Dataset
from pest_models.metrics.detection import ap50, truths_of
from pest_models.tddet.recipes import recipe_for
from pest_models.tddet.settings import DetectorSettings
from pest_models.training.loop import train


def train_fast(dataset: Dataset, steps: int) -> Detect:
    """Like its peers, it does not stop to validate. Its searches for false alarms do count."""
    recipe = recipe_for(dataset, DetectorSettings(steps=steps), 0)
    recipe.validate = lambda *_: {}
    detector = recipe.detector(train(replace(recipe.job(), score=None), title="fast").network)
    return detector.detect


def scored(trainer: Callable[..., Detect], dataset: Dataset, *options: Any) -> dict[str, float]:
    started = time.process_time()
    detect = trainer(dataset, *options)
    row = {"core-minutes": (time.process_time() - started) / 60}
    for split in ("val", "test"):
        part = dataset.used(split)
        found = [detect(open_photo(file)) for file in part.files()]
        row[f"{split} AP50"] = ap50(found, truths_of(part, dataset.classes()), len(dataset.classes()))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--core-minutes", type=float, default=60, help="FCOS's budget")
    parser.add_argument("--yolo-epochs", type=int, default=10)
    arguments = parser.parse_args()
    rows: dict[str, dict[str, float]] = {}

    def enter(name: str, *task: Any) -> float:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            rows[name] = pool.apply(scored, task)
        print(name, rows[name], flush=True)
        return rows[name]["val AP50"]

    with tempfile.TemporaryDirectory() as scratch:
        dataset = curated(arguments.source, Path(scratch))
        goal = enter("FCOS, ImageNet ResNet-50", train_fcos, dataset, 60 * arguments.core_minutes)
        for steps in (100, 200, 400, 800, 1600, 3200):
            if enter(f"fast, ImageNet trunk, {steps} steps", train_fast, dataset, steps) >= goal:
                break
        enter("YOLO11n, random weights", train_yolo, dataset, arguments.yolo_epochs, Path(scratch, "yolo"))
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
