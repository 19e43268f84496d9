"""Labelled photos, decoded once, and the augmented views of them that training sees."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from pest_models.amwnet.framing import Framing
from pest_models.amwnet.settings import ClassifierSettings
from pest_models.datasets.photos import open_photo
from pest_models.datasets.tables import Dataset
from pest_models.progress import track

MOST_BYTES_KEPT = 2**31  # photos past this are decoded each time they are needed
SMALLEST_CROP = {"paper": 0.08, "modern": 0.5}  # of a photo's area
WIDEST_CROP = 4 / 3


class Photos:
    """With a `seed` they are for training, and come augmented; without, as prediction frames them."""

    def __init__(
        self, dataset: Dataset, classes: Sequence[str], settings: ClassifierSettings, seed: int | None = None
    ) -> None:
        self.files = [file.absolute() for file in dataset.files()]
        self.labels = torch.tensor([classes.index(label) for label in dataset.images.label])
        self.framing, self.recipe, self.seed = Framing.of(settings), settings.recipe, seed
        kept = range(min(len(self), MOST_BYTES_KEPT // (3 * self.framing.decode_at_least**2)))
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            self.kept = list(track(pool.map(self.decode, kept), "Reading photos", len(kept)))

    def __len__(self) -> int:
        return len(self.files)

    def decode(self, index: int) -> np.ndarray:
        side = self.framing.decode_at_least
        image = open_photo(self.files[index], at_least=side)
        if self.seed is None:
            return self.framing.frame(image)
        return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))

    def view(self, index: int, number: int) -> np.ndarray:
        pixels = self.kept[index] if index < len(self.kept) else self.decode(index)
        if self.seed is None:
            return pixels
        random = np.random.default_rng([self.seed, index, number])
        box = random_box(random, len(pixels), SMALLEST_CROP[self.recipe])
        size = self.framing.size
        pixels = np.asarray(Image.fromarray(pixels).resize((size, size), Image.Resampling.BILINEAR, box))
        if self.recipe == "modern":  # a leaf has no right way up
            pixels = np.rot90(pixels, int(random.integers(4)))
        return pixels[:, ::-1] if random.random() < 0.5 else pixels

    def batch(self, indices: Iterable[int], numbers: Iterable[int]) -> Tensor:
        """uint8 (N, S, S, 3): view `numbers[i]` of photo `indices[i]`."""
        views = [self.view(int(index), int(number)) for index, number in zip(indices, numbers, strict=False)]
        return torch.from_numpy(np.ascontiguousarray(np.stack(views)))


def random_box(random: np.random.Generator, side: int, smallest: float) -> tuple[float, float, float, float]:
    area, aspect = random.uniform(smallest, 1), WIDEST_CROP ** random.uniform(-1, 1)
    width, height = (side * min(1, math.sqrt(area * stretch)) for stretch in (aspect, 1 / aspect))
    left, top = random.uniform(0, side - width), random.uniform(0, side - height)
    return left, top, min(side, left + width), min(side, top + height)
