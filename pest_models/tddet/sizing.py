"""What `fast` takes from the training boxes: the working scale, the crop and the schedule's length."""

import math
from dataclasses import replace

import numpy as np

from pest_models.datasets.tables import Dataset
from pest_models.errors import PestflowError
from pest_models.inference.framing import Framing
from pest_models.tddet.settings import DetectorSettings

MOST_ENLARGEMENT = 4.0  # beyond it a photo only costs more
WINDOW_SIDE = 1536
CROPS_PER_BOX = 24
FEWEST_STEPS, MOST_STEPS = 300, 12_000


def fit_to_data(settings: DetectorSettings, train: Dataset) -> tuple[DetectorSettings, Framing]:
    """The settings with nothing left open, and how the model will see photos."""
    boxes = train.boxes[~(train.boxes.difficult | train.boxes.crowd)]
    if boxes.empty:
        raise PestflowError("The training photos have no boxes to learn from")
    if settings.architecture != "td-det-fast":
        steps = settings.steps or math.ceil(settings.epochs * len(train.images) / settings.batch_size)
        return replace(settings, steps=steps), Framing(within=(settings.long_side, settings.short_side))

    boxes = boxes.merge(train.images[["path", "width", "height"]], on="path")
    sides = boxes[["xmax", "ymax"]].to_numpy() - boxes[["xmin", "ymin"]].to_numpy()
    sizes, diagonals = np.sqrt(sides.prod(1)), np.hypot(boxes.width, boxes.height).to_numpy()
    # Cameras of different resolutions give insects a steady share of the frame, not a steady size in pixels.
    if np.log(sizes / diagonals).std() < 0.9 * np.log(sizes).std():
        diagonal = min(
            settings.box_size / np.median(sizes / diagonals), MOST_ENLARGEMENT * np.median(diagonals)
        )
        framing, factors = Framing(diagonal=round(diagonal)), diagonal / diagonals
    else:
        scale = to_quarter_octave(min(settings.box_size / float(np.median(sizes)), MOST_ENLARGEMENT))
        framing, factors = Framing(scale=scale), np.full(len(sizes), scale)

    large_box = np.percentile(sides.max(1) * factors, 99)
    crop = max(settings.crop_size, min(32 * math.ceil(1.5 * large_box / 32), WINDOW_SIDE // 4))
    steps = int(np.clip(CROPS_PER_BOX * len(boxes) // settings.batch_size, FEWEST_STEPS, MOST_STEPS))
    window = max(WINDOW_SIDE // crop, 3) * crop
    return (
        replace(settings, crop_size=crop, steps=settings.steps or steps),
        replace(
            framing,
            multiple=crop,
            window=window,
            overlap=max(crop // 2, min(math.ceil(1.5 * large_box), crop)),
        ),
    )


def to_quarter_octave(scale: float) -> float:
    """So that a few added photos do not move the scale."""
    return round(2 ** (round(4 * math.log2(scale)) / 4), 4)
