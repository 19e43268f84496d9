"""Training crops for `fast`. Most of a photo is empty leaf, so most go where there is something to learn."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np

from pest_models.datasets.photos import open_photo
from pest_models.datasets.tables import Dataset
from pest_models.inference.framing import Framing, scaled
from pest_models.inference.overlaps import areas
from pest_models.metrics.detection import truths_of
from pest_models.progress import track
from pest_models.tddet.boxes import Annotated

VISIBLE_SHARE = 0.6  # a box with less than this inside the crop is ignored
ANYWHERE, AT_MISTAKES = 0.15, 0.35  # shares of the crops; the rest hold an insect
SCALE_JITTER, ASPECT_JITTER, LIGHT_JITTER, TINT_JITTER = 0.1, 0.07, 0.2, 0.05  # as natural logarithms


class CropSource:
    """The training photos, each decoded once into a file that the system keeps in memory as far as it can."""

    def __init__(self, train: Dataset, classes: list[str], framing: Framing) -> None:
        self.sizes = train.images[["width", "height"]].to_numpy()
        self.factors = np.array([framing.factor(*size) for size in self.sizes])
        self.truths = truths_of(train, classes)
        # Photos that will be enlarged are stored as they are; each crop is enlarged by itself.
        stored = np.maximum(np.rint(self.sizes * np.minimum(self.factors, 1)[:, None]), 1).astype(int)
        ends = np.cumsum(stored.prod(1) * 3)
        with tempfile.TemporaryFile() as file:

            def decode(index: int) -> bytes:
                photo = open_photo(files[index], at_least=int(stored[index].min()))
                return scaled(photo, *stored[index]).tobytes()

            files = train.files()
            with ThreadPoolExecutor(4) as pool:
                file.writelines(track(pool.map(decode, range(len(files))), "Loading photos", len(files)))
            file.flush()
            store = np.asarray(np.memmap(file, np.uint8, "r"))
        self.photos = [
            pixels.reshape(height, width, 3)
            for pixels, (width, height) in zip(np.split(store, ends[:-1]), stored, strict=True)
        ]
        self.insects = np.concatenate(
            [places(index, truth.boxes[~truth.ignored]) for index, truth in enumerate(self.truths)]
        )

    def draw(self, random: np.random.Generator, side: int, zoom: float, mistakes: np.ndarray) -> Annotated:
        """A crop around an insect, around one of the model's `mistakes` (see `places`), or anywhere."""
        choice = random.random()
        if choice < ANYWHERE:
            index = int(random.integers(len(self.photos)))
            near = random.random(2) * self.sizes[index]
        else:
            pool = mistakes if choice < ANYWHERE + AT_MISTAKES and len(mistakes) else self.insects
            place = pool[random.integers(len(pool))]
            index, near = int(place[0]), place[1:]
        crop = self.cut(random, index, near, side, zoom)
        return replace(crop, pixels=recolour(crop.pixels, random))

    def cut(
        self, random: np.random.Generator, index: int, near: np.ndarray, side: int, zoom: float
    ) -> Annotated:
        """A square that holds the point `near` of a photo, at random scaled, flipped and transposed."""
        size, truth, photo = self.sizes[index], self.truths[index], self.photos[index]
        jitter = SCALE_JITTER * random.uniform(-1, 1) + ASPECT_JITTER * random.uniform(-1, 1, 2)
        scale = self.factors[index] * zoom * np.exp(jitter)
        half = side / 2 / scale
        centre = near + random.uniform(-0.8, 0.8, 2) * half
        # A little may hang over the edge, as the last window of a prediction does.
        slack = np.maximum(size / 2 - 0.8 * half, 0)
        centre = centre.clip(size / 2 - slack, size / 2 + slack)
        linear = (np.diag(scale * random.choice([-1, 1], 2)))[:: random.choice([-1, 1])]
        offset = side / 2 - linear @ centre

        from_stored = linear * (size / photo.shape[1::-1])
        # OpenCV counts from pixel centres, boxes from pixel edges.
        matrix = np.column_stack([from_stored, offset + from_stored.sum(1) / 2 - 0.5])
        pixels = cv2.warpAffine(photo, matrix, (side, side), flags=cv2.INTER_LINEAR)
        whole = np.sort(truth.boxes.reshape(-1, 2, 2) @ linear.T + offset, axis=1).reshape(-1, 4)
        boxes = whole.clip(0, side)
        learned = (areas(boxes) >= VISIBLE_SHARE * areas(whole)) & ~truth.ignored
        return Annotated(pixels, boxes[learned], truth.labels[learned], boxes[~learned & (areas(boxes) > 0)])


def places(photo: int, boxes: np.ndarray) -> np.ndarray:
    """Rows of photo index, x and y: the centres of `boxes`."""
    return np.column_stack([np.full(len(boxes), photo), (boxes[:, :2] + boxes[:, 2:]) / 2])


def recolour(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Another light: exposure, contrast, saturation and, slightly, white balance."""
    exposure, contrast, saturation = np.exp(random.uniform(-LIGHT_JITTER, LIGHT_JITTER, 3))
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    gains = exposure * np.exp(random.uniform(-TINT_JITTER, TINT_JITTER, (3, 1)))
    return cv2.transform(
        pixels, gains * np.column_stack([contrast * mixing, np.full(3, (1 - contrast) * 110)])
    )
