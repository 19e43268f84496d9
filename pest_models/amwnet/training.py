"""Training a classifier: the two recipes, as a job for the shared loop."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from pest_models.amwnet.features import Features
from pest_models.amwnet.loss import class_weights, poly_loss, wfr_loss
from pest_models.amwnet.network import EXAMPLES, AmwNet, Pair, build_network
from pest_models.amwnet.photos import Photos
from pest_models.amwnet.settings import ClassifierSettings
from pest_models.datasets.tables import Dataset
from pest_models.errors import PestflowError
from pest_models.training.device import best_device
from pest_models.training.loop import Job, Row, Trained, train

WARM_UP = 0.15  # of the steps
PHOTOS_TO_STANDARDISE = 64
COMPANION_EPOCHS = 1.6  # for each of the main network's: it has more to learn, and its epochs are cheap


class Course:
    """A dataset's train and val photos, ready to train on any number of times. It never reads test photos."""

    def __init__(
        self, dataset: Dataset, settings: ClassifierSettings, seed: int, *, share: float = 1.0
    ) -> None:
        """Each run takes `share` of a full training's steps."""
        self.classes, self.settings, self.seed = dataset.classes(), settings, seed
        for split in ("train", "val"):
            if dataset.used(split).images.empty:
                raise PestflowError(f"A classifier needs {split} photos, and there are none")
        part = dataset.used("train")
        labels = pd.Index(self.classes).get_indexer(part.images.label)
        self.weights = class_weights(self.classes, labels, settings.class_weights)
        self.epochs = share * epochs_for(settings, len(labels))
        if self.epochs < 1:  # photos that no step will reach need no preparing
            reached = order(seed, 0, len(labels))[
                : max(math.ceil(self.epochs * len(labels)), PHOTOS_TO_STANDARDISE)
            ]
            self.epochs *= len(labels) / len(reached)
            part = replace(part, images=part.images.iloc[reached])
        self.train_photos = Photos(part, self.classes, settings, seed)
        self.val_photos = Photos(dataset.used("val"), self.classes, settings)
        self.views = min(settings.views, max(1, int(self.epochs)))

    @cached_property
    def start(self) -> tuple[AmwNet, Features, Features]:
        """The untrained network, and its front's view of the train and val photos."""
        torch.manual_seed(self.seed)
        network = build_network(self.settings, len(self.classes)).eval()
        network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        frozen = any(True for _ in network.front.parameters())
        lessons = Features(self.train_photos, network.front, self.views if frozen else None)
        checks = Features(self.val_photos, network.front, 1 if frozen else None)
        lessons.choose_attention(network.back)
        if self.settings.pretrained:
            back = network.back
            embeddings = lessons.embeddings(back, self.spread_over_classes(PHOTOS_TO_STANDARDISE))
            back.centre.copy_(embeddings.mean(0))
            back.spread.copy_(embeddings.std(0, correction=0).mean().clamp_min(1e-3))
            nn.init.zeros_(back.classify.weight)
            nn.init.zeros_(back.classify.bias)
        return network, lessons, checks

    def spread_over_classes(self, most: int) -> np.ndarray:
        """Indices of at most `most` training photos, taking from each class in turn."""
        labels = self.train_photos.labels.numpy()
        turn = np.empty(len(labels))
        for label in np.unique(labels):
            turn[labels == label] = np.random.default_rng(self.seed).permutation((labels == label).sum())
        return np.argsort(turn, kind="stable")[:most]

    def job(self, settings: ClassifierSettings) -> Job:
        """Training with `settings`, which differ from the course's only in what can be searched."""
        network, lessons, checks = self.start
        labels, count = self.train_photos.labels, len(self.train_photos)
        batch_size = max(2, min(settings.batch_size, count))
        steps_in_epoch = count / batch_size
        steps = max(2, math.ceil(self.epochs * steps_in_epoch))
        criterion = criterion_for(settings, torch.tensor(self.weights, device=lessons.device))

        def batch(step: int, part: slice) -> tuple[Tensor, Tensor]:
            epochs, places = np.divmod(np.arange(step * batch_size, (step + 1) * batch_size)[part], count)
            indices = np.array(
                [order(self.seed, epoch, count)[place] for epoch, place in zip(epochs, places, strict=True)]
            )
            return lessons.fetch(indices, epochs), labels[indices]

        def loss(back: nn.Module, fetched: tuple[Tensor, Tensor]) -> Tensor:
            features = lessons.finish(fetched[0])
            with torch.autocast("cpu", torch.bfloat16, enabled=lessons.cpu_bfloat16):
                logits = back(features)
            return criterion(logits.float(), fetched[1])

        def validate(back: Any, done: int) -> Row:
            logits, truth = back.logits(checks.embeddings(back)).float().cpu(), self.val_photos.labels
            return {
                "epoch": round(done / steps_in_epoch, 2),
                "phase": "main",
                "val_loss": functional.cross_entropy(logits, truth).item(),
                "val_accuracy": (logits.argmax(1) == truth).double().mean().item(),
            }

        modern = settings.recipe == "modern"
        return Job(
            network=copy.deepcopy(network.back),
            optimizer=partial(optimizer_for, settings),
            steps=steps,
            rate=partial(warm_cosine, steps=steps) if modern else lambda step: 1.0,
            batch=batch,
            loss=loss,
            checks={round(epoch * steps_in_epoch) for epoch in range(1, math.ceil(self.epochs))},
            validate=validate,
            # While the rate is still high, a good loss on a few photos is luck.
            score=lambda row: -math.inf if modern and row["step"] <= steps / 2 else -row["val_loss"],
            clip=1.0 if modern else None,
            seed=self.seed,
            replay=lessons.views is None,
        )

    def train(self, title: str, resume: Path | None = None) -> Trained:
        """The whole network, with the weights that did best on the val photos."""
        trained = train(self.job(self.settings), title=title, resume=resume)
        start, lessons, _ = self.start
        back: Any = trained.network
        network = AmwNet(start.front, back).to(lessons.device).eval()
        examples = functional.normalize(lessons.embeddings(back, self.spread_over_classes(EXAMPLES)))
        network.examples.copy_(examples[torch.arange(EXAMPLES) % len(examples)])
        return replace(trained, network=network)


def train_classifier(
    dataset: Dataset, settings: ClassifierSettings, seed: int, resume: Path | None = None
) -> Trained:
    """AMWNet, then its companion if it has one. The history runs on through both."""
    main = Course(dataset, settings, seed).train("Training the classifier", resume)
    if not (plain := settings.of_companion()):
        return main
    epochs = round(COMPANION_EPOCHS * epochs_for(settings, len(dataset.used("train").images)))
    other = Course(dataset, replace(plain, epochs=epochs), seed).train(
        "Training its companion", resume and resume / "companion"
    )
    end, later = main.history.iloc[-1], other.history
    later = later.assign(step=later.step + end.step, epoch=later.epoch + end.epoch, phase="companion")
    return Trained(
        Pair(main.network, other.network).eval(),
        pd.concat([main.history, later], ignore_index=True),
        main.seconds + other.seconds,
        main.seconds_per_step,
    )


def epochs_for(settings: ClassifierSettings, photos: int) -> int:
    """A larger dataset gets more steps but fewer epochs."""
    if settings.epochs:
        return settings.epochs
    epochs = min(5, max(2, round(100 / math.sqrt(photos))))
    return epochs if settings.pretrained else 20 * epochs


def criterion_for(settings: ClassifierSettings, weights: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    if settings.loss == "wfr":
        return partial(wfr_loss, weights=weights, gamma=settings.gamma, beta=settings.beta)
    return poly_loss if settings.loss == "poly" else functional.cross_entropy


def optimizer_for(settings: ClassifierSettings, back: nn.Module) -> torch.optim.Optimizer:
    """AdamW, which without weight decay is the paper's Adam."""
    assert settings.learning_rate is not None, "the search sets it"
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, weight in back.named_parameters():
        fresh = not settings.pretrained or name.startswith(("added.", "classify."))
        rate = settings.learning_rate * (1 if fresh else settings.trunk_rate)
        groups.setdefault((rate, settings.weight_decay if weight.ndim > 1 else 0.0), []).append(weight)
    options = [
        {"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()
    ]
    return torch.optim.AdamW(options, fused=True)


def warm_cosine(step: int, *, steps: int) -> float:
    warm = WARM_UP * steps
    return min((step + 1) / warm, 0.5 + 0.5 * math.cos(math.pi * max(0, step - warm) / (steps - warm)))


@lru_cache(maxsize=4)
def order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
