"""How a photo becomes the network's input when it is not being trained on. Needs no torch."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from pest_models.amwnet.settings import ClassifierSettings


@dataclass(frozen=True)
class Framing:
    """Resize the whole photo to a square of side `resize`, then keep its middle `size`."""

    size: int
    resize: int

    @classmethod
    def of(cls, settings: ClassifierSettings) -> "Framing":
        size = settings.image_size
        return cls(size, round(size * 256 / 224) if settings.recipe == "paper" else size)

    @property
    def decode_at_least(self) -> int:
        """Leaves room for training's crops."""
        return round(self.size * 9 / 7)

    @property
    def kept(self) -> slice:
        margin = (self.resize - self.size) // 2
        return slice(margin, margin + self.size)

    def frame(self, image: Image.Image) -> np.ndarray:
        """uint8 (size, size, 3)."""
        square = image.resize((self.resize, self.resize), Image.Resampling.BILINEAR)
        return np.asarray(square)[self.kept, self.kept]
