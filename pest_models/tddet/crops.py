"""Training crops for `fast`. Most of a photo is empty leaf, so most crops are placed where there is work to do."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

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


class CropSource:
    """The training photos, each decoded once into a file that the system keeps in memory as far as it can."""

    def __init__(self, train: Dataset, classes: list[str], framing: Framing, x: dict) -> None:
        self.x = x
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
        busy = []
        for index, pixels in enumerate(self.photos):
            grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
            sigma = 3 * min(1, 1 / self.factors[index])
            blob = (
                np.abs(cv2.GaussianBlur(grey, (0, 0), sigma) - cv2.GaussianBlur(grey, (0, 0), 2 * sigma))[
                    ::2, ::2
                ]
                ** 3
            )
            odds = np.cumsum(blob.ravel(), dtype=float)
            ys, xs = np.unravel_index(odds.searchsorted((np.arange(64) + 0.5) / 64 * odds[-1]), blob.shape)
            busy.append(
                np.column_stack(
                    [np.full(64, index), np.column_stack([xs, ys]) * self.sizes[index] / blob.shape[::-1]]
                )
            )
        self.busy = np.concatenate(busy)
        counts = np.bincount(self.insects[:, 0].astype(int))[self.insects[:, 0].astype(int)]
        odds = counts ** -x.get("even", 0.0)
        self.cumulative_odds = np.cumsum(odds / odds.sum())

    def draw(self, random: np.random.Generator, side: int, zoom: float, mistakes: np.ndarray) -> Annotated:
        """A crop around an insect, around one of the model's `mistakes` (see `places`), or anywhere."""
        x = self.x
        choice = random.random()
        if x.get("busy"):
            mistakes = self.busy
        if choice < x.get("anywhere", 0.25):
            index = random.integers(len(self.photos))
            centre = random.random(2) * self.sizes[index]
        else:
            if choice < x.get("anywhere", 0.25) + x.get("mine", 0) and len(mistakes):
                place = mistakes[random.integers(len(mistakes))]
            else:
                place = self.insects[
                    min(self.cumulative_odds.searchsorted(random.random()), len(self.insects) - 1)
                ]
            index, centre = int(place[0]), place[1:]
        crop = self.cut(random, index, centre, side, zoom)
        if random.random() < x.get("paste", 0):
            crop = self.paste(random, crop, side, zoom)
        return Annotated(
            recolour(crop.pixels, random, x.get("colour", 0.2), x.get("tint", 0.05)),
            crop.boxes,
            crop.labels,
            crop.ignored,
        )

    def paste(self, random, crop, side, zoom):
        place = self.insects[random.integers(len(self.insects))]
        other = self.cut(random, int(place[0]), place[1:], side, zoom)
        if len(crop.boxes) > 3:
            return crop
        mask = np.zeros((side, side), np.float32)
        for a, b, c, d in np.concatenate([other.boxes, other.ignored]).astype(int):
            mask[max(b - 4, 0) : d + 4, max(a - 4, 0) : c + 4] = 1
        for a, b, c, d in crop.boxes.astype(int):
            if mask[b:d, a:c].any():
                return crop
        mask = cv2.GaussianBlur(mask, (0, 0), 2)[..., None]
        shift = crop.pixels.mean((0, 1)) - other.pixels.mean((0, 1))
        pixels = (mask * (other.pixels + shift) + (1 - mask) * crop.pixels).clip(0, 255).astype(np.uint8)
        return Annotated(
            pixels,
            *(np.concatenate([getattr(crop, k), getattr(other, k)]) for k in ("boxes", "labels", "ignored")),
        )

    def cut(
        self, random: np.random.Generator, index: int, near: np.ndarray, side: int, zoom: float
    ) -> Annotated:
        """A square that holds the point `near` of a photo: scaled a little at random, flipped and transposed."""
        size, truth, photo = self.sizes[index], self.truths[index], self.photos[index]
        jitter = self.x.get("jitter", 0.2)
        scale = (
            self.factors[index]
            * zoom
            * np.exp(random.uniform(-jitter, jitter) + random.uniform(-1, 1, 2) * self.x.get("aspect", 0.07))
        )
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


def recolour(pixels: np.ndarray, random: np.random.Generator, amount: float, tint: float) -> np.ndarray:
    """Another light: exposure, contrast, saturation and, slightly, white balance."""
    exposure, contrast, saturation = np.exp(random.uniform(-amount, amount, 3))
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    gains = exposure * np.exp(random.uniform(-tint, tint, (3, 1)))
    return cv2.transform(
        pixels, gains * np.column_stack([contrast * mixing, np.full(3, (1 - contrast) * 110)])
    )
