"""Train the default detector on a dataset with several seeds, export it, and score it on the test part.

python -m benchmarks.detector_accuracy SOURCE --seeds 0 1 2 --out DIR
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from pest_models.datasets.curation import curate
from pest_models.datasets.intake import read_sources
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.tables import Dataset
from pest_models.inference.card import Card
from pest_models.inference.detector import Detector
from pest_models.metrics.detection import ap50
from pest_models.tddet.deploy import load_deployable, write_onnx
from pest_models.tddet.evaluation import Trial
from pest_models.tddet.recipes import recipe_for
from pest_models.tddet.settings import DetectorSettings
from pest_models.training.device import as_network
from pest_models.training.loop import Trained, train
from pest_models.training.saving import save_trained


def curated(source: str, cache: Path) -> Dataset:
    settings = DataSettings(sources=[source])
    return curate(read_sources(settings, "detector", cache), settings, seed=0)


def train_and_export(dataset: Dataset, settings: DetectorSettings, seed: int, folder: Path) -> Trained:
    """What the train and export stages do."""
    recipe = recipe_for(dataset, settings, seed)
    trained = train(recipe.job(), title=f"Seed {seed}")
    save_trained(folder, trained.network, recipe.card(), dataset)
    write_onnx(folder, recipe.card())
    Trial.run(Detector.load(folder), dataset.used("val"), "Calibrating").calibrated().detector.card.save(
        folder
    )
    return trained


def scores(dataset: Dataset, folder: Path) -> dict[str, float]:
    exported = Detector.load(folder)
    in_torch = replace(exported, network=as_network(load_deployable(folder, Card.load(folder))))
    val, test = (Trial.run(exported, dataset.used(split), split) for split in ("val", "test"))
    metrics, unexported = test.metrics(), Trial.run(in_torch, dataset.used("test"), "test, in torch")
    return {
        "val ap50": ap50(val.found, val.truths, len(exported.card.classes)),
        **{name: metrics[name] for name in ("ap50", "ap", "count_mae", "count_mean")},
        "ap50 in torch": ap50(unexported.found, unexported.truths, len(exported.card.classes)),
        "s a photo": test.seconds_per_photo,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, required=True, help="a model folder is left here for each seed")
    arguments = parser.parse_args()
    rows = {}
    with tempfile.TemporaryDirectory() as cache:
        dataset = curated(arguments.source, Path(cache))
        for seed in arguments.seeds:
            trained = train_and_export(dataset, DetectorSettings(), seed, arguments.out / str(seed))
            rows[f"seed {seed}"] = {
                "minutes": trained.seconds / 60,
                **scores(dataset, arguments.out / str(seed)),
            }
            print(rows[f"seed {seed}"], flush=True)
    table = pd.DataFrame(rows)
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())


if __name__ == "__main__":
    main()
