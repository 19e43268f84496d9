"""The `fast` classifier, search included, against a plainly fine-tuned MobileNetV3 on the same folds.

python -m benchmarks.classifier_folds SOURCE --group-pattern 'IMG_\\d+' --seed 7
"""

import argparse
import tempfile
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import timm
import torch
from torch.nn import functional
from torchvision import transforms

from pest_models.amwnet.cross_validation import fold_datasets, predict_fold
from pest_models.amwnet.settings import PRESETS, ClassifierSettings
from pest_models.datasets.curation import curate
from pest_models.datasets.intake import read_sources
from pest_models.datasets.photos import open_photo
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.tables import Dataset
from pest_models.training.device import best_device
from tasks.search import find_settings

EPOCHS, BATCH = 8, 16


def source_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("source")
    parser.add_argument("--group-pattern")
    parser.add_argument("--group-sheet")
    parser.add_argument("--group-column")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def read_curated(options: argparse.Namespace) -> Dataset:
    grouping = {name: value for name, value in vars(options).items() if name.startswith("group_") and value}
    settings = DataSettings(sources=[options.source], **grouping)
    with tempfile.TemporaryDirectory() as cache:
        return curate(read_sources(settings, "classifier", Path(cache)), settings, options.seed)


def fast_errors(fold: Dataset, seed: int) -> int:
    def tune(dataset: Dataset) -> ClassifierSettings:
        return replace(PRESETS["fast"], **find_settings(dataset, PRESETS["fast"], seed).best)

    answers = predict_fold(fold, tune, seed)
    return int((answers.actual != answers.predicted).sum())


def mobilenet_errors(fold: Dataset, seed: int) -> int:
    """It chooses nothing on validation, so it trains on those photos too."""
    torch.manual_seed(seed)
    classes, device, known, test = fold.classes(), best_device(), fold.used("train", "val"), fold.used("test")
    network = timm.create_model(
        "mobilenetv3_large_100.ra_in1k", pretrained=True, num_classes=len(classes)
    ).to(device)
    finish = [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
    flips = [transforms.RandomHorizontalFlip(), transforms.RandomVerticalFlip()]
    augment = transforms.Compose([transforms.RandomResizedCrop(224, scale=(0.5, 1)), *flips, *finish])
    frame = transforms.Compose([transforms.Resize((224, 224)), *finish])
    photos = [open_photo(file, at_least=256) for file in known.files()]
    labels = torch.tensor([classes.index(label) for label in known.images.label])
    steps = len(photos) // BATCH
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=EPOCHS * steps)
    for _ in range(EPOCHS):
        for indices in torch.randperm(len(photos)).split(BATCH)[:steps]:
            batch = torch.stack([augment(photos[index]) for index in indices]).to(device)
            functional.cross_entropy(network(batch), labels[indices].to(device)).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    network.eval().requires_grad_(False)
    best = [
        int(network(frame(open_photo(file, at_least=256))[None].to(device)).argmax()) for file in test.files()
    ]
    return int((np.array(classes)[best] != test.images.label).sum())


def main() -> None:
    parser = source_parser(__doc__)
    parser.add_argument("--first", type=int, default=5, help="run only this many of the five folds")
    parser.add_argument("--only", choices=["fast", "mobilenet"])
    options = parser.parse_args()
    models = {"fast": fast_errors, "mobilenet": mobilenet_errors}
    errors, photos = dict.fromkeys([options.only] if options.only else models, 0), 0
    for number, fold in enumerate(
        islice(fold_datasets(read_curated(options), 5, options.seed), options.first), 1
    ):
        photos += (tested := len(fold.used("test").images))
        for name in errors:
            started = time.perf_counter()
            errors[name] += (wrong := models[name](fold, options.seed))
            seconds = time.perf_counter() - started
            print(f"fold {number} {name:10} {wrong:3} errors in {tested} {seconds:5.0f} s", flush=True)
    for name, wrong in errors.items():
        print(f"all    {name:10} {wrong:3} errors in {photos}, accuracy {1 - wrong / photos:.3f}")


if __name__ == "__main__":
    main()
