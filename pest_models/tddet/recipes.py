"""The two ways to train a detector, as jobs for the training loop: on crops, or on whole photos."""

from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pest_models.datasets.photos import open_photo
from pest_models.datasets.tables import Dataset
from pest_models.inference.card import Card
from pest_models.inference.detector import LOWEST_SCORE, Detector
from pest_models.inference.framing import Framing, on_black, scaled
from pest_models.inference.overlaps import shared_areas
from pest_models.metrics.detection import ap50, truths_of
from pest_models.progress import track
from pest_models.tddet.baselines import Baseline
from pest_models.tddet.boxes import Annotated
from pest_models.tddet.crops import CropSource, places
from pest_models.tddet.deploy import Deployable, build_network
from pest_models.tddet.muon import Muon
from pest_models.tddet.schedules import cosine_rate, paper_rate
from pest_models.tddet.settings import DetectorSettings
from pest_models.tddet.sizing import fit_to_data
from pest_models.training.device import as_network, device_of
from pest_models.training.loop import Job, Row

MOST_CHECKED_PHOTOS = 100  # of the validation part, at each check during training
COARSE_SCALE = 0.75  # of MTM's first phase on crops; at the paper's half, a small insect is a few pixels
MISTAKE_SCORE = 0.15  # a box on the background that scores this much is worth training on
MINED_PIXELS = 0.3  # a search for mistakes sees at most this share of the pixels that all the crops have


class Recipe:
    """What both ways share. `settings` and `framing` are fitted to the data."""

    coarse_share: float  # of the steps, that MTM trains at a lower resolution

    def __init__(self, dataset: Dataset, settings: DetectorSettings, seed: int) -> None:
        self.train, self.classes, self.seed = dataset.used("train"), dataset.classes(), seed
        self.settings, self.framing = fit_to_data(settings, self.train)
        self.steps = self.settings.steps or 1
        val = dataset.used("val")
        stride = -(-len(val.images) // MOST_CHECKED_PHOTOS)
        self.val = replace(val, images=val.images[::stride])
        torch.manual_seed(seed)
        self.network = build_network(self.settings, len(self.classes))

    def job(self) -> Job:
        raise NotImplementedError

    def job_with(self, **particulars: Any) -> Job:
        return Job(
            network=self.network,
            steps=self.steps,
            loss=lambda network, batch: self.network.loss(network, *batch),
            score=lambda row: np.nan_to_num(row["val_ap50"]),
            seed=self.seed,
            replay=not isinstance(self.network, Baseline),
            **particulars,
        )

    def is_coarse(self, step: int) -> bool:
        return self.settings.mtm and step < int(self.coarse_share * self.steps)

    def stacked(self, batch: list[Annotated]) -> tuple[Tensor, Any]:
        return torch.from_numpy(np.stack([photo.pixels for photo in batch])), self.network.targets(batch)

    def card(self) -> Card:
        """Before any threshold is chosen."""
        return Card(
            kind="detector",
            classes=self.classes,
            settings=asdict(self.settings),
            preprocessing=asdict(self.framing),
            thresholds={"score": LOWEST_SCORE},
        )

    def detector(self, network: Any) -> Detector:
        """The network under training, as prediction will use it."""
        return Detector(self.card(), as_network(Deployable(network)))

    def validate(self, network: nn.Module, done: int) -> Row:
        detector = self.detector(network)
        found = [detector.detect(open_photo(file)) for file in self.val.files()]
        return {
            "epoch": self.epochs_after(done),
            "phase": "coarse" if self.is_coarse(done - 1) else "fine",
            "val_ap50": ap50(found, truths_of(self.val, self.classes), len(self.classes)),
        }

    def epochs_after(self, done: int) -> float:
        raise NotImplementedError


class OnCrops(Recipe):
    coarse_share = 0.25  # with half, too few steps show insects at their true size

    def __init__(self, dataset: Dataset, settings: DetectorSettings, seed: int) -> None:
        super().__init__(dataset, settings, seed)
        self.source = CropSource(self.train, self.classes, self.framing)
        self.notes = {"mistakes": torch.zeros(0, 3)}

    def job(self) -> Job:
        return self.job_with(
            optimizer=self.optimizer,
            rate=lambda step: cosine_rate(step, self.steps),
            batch=self.batch,
            checks=[round(self.steps * share) for share in (0.25, 0.5, 0.75)],
            validate=self.validate_and_mine,
            clip=10.0,
            average=0.998,
            notes=self.notes,
        )

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        return Muon(network, self.settings.learning_rate, self.settings.weight_decay)

    def batch(self, step: int, share: slice) -> tuple[Tensor, Any]:
        side = self.settings.crop_size
        shown = 16 * round(side * COARSE_SCALE / 16) if self.is_coarse(step) else side
        mistakes = self.notes["mistakes"].numpy()
        return self.stacked(
            [
                self.source.draw(
                    np.random.default_rng([self.seed, step, slot]), shown, shown / side, mistakes
                )
                for slot in range(self.settings.batch_size)[share]
            ]
        )

    def validate_and_mine(self, network: nn.Module, done: int) -> Row:
        if done < self.steps:
            self.notes["mistakes"] = torch.from_numpy(self.false_alarms(self.detector(network), done))
        return self.validate(network, done)

    def false_alarms(self, detector: Detector, done: int) -> np.ndarray:
        """The `places` where it sees an insect and none is, in the training photos or a sample of them."""
        source, files = self.source, self.train.files()
        order = np.random.default_rng([self.seed, done]).permutation(len(files))
        pixels = np.cumsum((source.sizes.prod(1) * source.factors**2)[order])
        allowed = MINED_PIXELS * self.steps * self.settings.batch_size * self.settings.crop_size**2
        chosen, found = order[: max(pixels.searchsorted(allowed), 1)], []
        for index in track(chosen, "Looking for false alarms", len(chosen)):
            boxes = detector.detect(open_photo(files[index]), MISTAKE_SCORE).boxes
            alone = [not shared_areas(box, source.truths[index].boxes).any() for box in boxes]
            found.append(places(index, boxes[np.array(alone, bool)]))
        return np.concatenate(found)

    def epochs_after(self, done: int) -> float:
        """An epoch is one crop for each training box."""
        return done * self.settings.batch_size / len(self.source.insects)


class OnWholePhotos(Recipe):
    coarse_share = 0.5  # epochs 1 to 8 of the paper's 16

    def __init__(self, dataset: Dataset, settings: DetectorSettings, seed: int) -> None:
        super().__init__(dataset, settings, seed)
        self.files, self.truths = self.train.files(), truths_of(self.train, self.classes)
        self.sizes = self.train.images[["width", "height"]].to_numpy()

    def job(self) -> Job:
        epochs = min(self.settings.epochs, round(self.epochs_after(self.steps)))
        return self.job_with(
            optimizer=self.optimizer,
            rate=lambda step: paper_rate(step, self.steps),
            batch=self.batch,
            checks=[self.steps * epoch // epochs for epoch in range(1, epochs)],
            validate=self.validate,
            clip=35.0,
        )

    def optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.SGD(
            [weight for weight in network.parameters() if weight.requires_grad],
            self.settings.learning_rate,
            momentum=0.9,
            weight_decay=self.settings.weight_decay,
            fused=device_of(network).type == "cuda",
        )

    def batch(self, step: int, share: slice) -> tuple[Tensor, Any]:
        settings, framing = self.settings, self.framing
        if self.is_coarse(step):
            framing = Framing(within=((settings.long_side + 1) // 2, (settings.short_side + 1) // 2))
        draws = []
        for position in range(step * settings.batch_size, (step + 1) * settings.batch_size):
            epoch, place = divmod(position, len(self.files))
            order, flips = shuffle(self.seed, epoch, len(self.files))
            draws.append((order[place], flips[place]))
        # Padded for the whole batch, so that a photo looks the same however the batch is shared out.
        width, height = np.max([framing.scaled_size(*self.sizes[index]) for index, _ in draws], axis=0)
        canvas = (framing.padded(width), framing.padded(height))
        return self.stacked([self.photo(index, flip, framing, canvas) for index, flip in draws[share]])

    def photo(self, index: int, flip: bool, framing: Framing, canvas: tuple[int, int]) -> Annotated:
        size, truth = framing.scaled_size(*self.sizes[index]), self.truths[index]
        pixels = scaled(open_photo(self.files[index], at_least=min(size)), *size)
        boxes = truth.boxes * np.tile(size / self.sizes[index], 2)
        if flip:
            pixels = pixels[:, ::-1]
            boxes[:, [0, 2]] = size[0] - boxes[:, [2, 0]]
        pixels = on_black(pixels, *canvas)
        return Annotated(pixels, boxes[~truth.ignored], truth.labels[~truth.ignored], boxes[truth.ignored])

    def epochs_after(self, done: int) -> float:
        return done * self.settings.batch_size / len(self.files)


@lru_cache(maxsize=2)
def shuffle(seed: int, epoch: int, photos: int) -> tuple[np.ndarray, np.ndarray]:
    """An epoch's order of photos, and which are flipped."""
    random = np.random.default_rng([seed, epoch])
    return random.permutation(photos), random.random(photos) < 0.5


def recipe_for(dataset: Dataset, settings: DetectorSettings, seed: int) -> Recipe:
    return (OnCrops if settings.architecture == "td-det-fast" else OnWholePhotos)(dataset, settings, seed)
