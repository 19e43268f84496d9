"""Answers for any number of photos: a few at a time."""

import mimetypes
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
from PIL import Image

from pest_models.datasets.file_names import folder_of, is_archive, printable, suffix_of
from pest_models.datasets.photos import UnreadablePhoto, open_photo
from pest_models.datasets.sources import Found, find_files
from pest_models.errors import PestflowError
from pest_models.inference.answers import DOUBTFUL, UNFAMILIAR, UNSURE, Answer, Count
from pest_models.inference.card import CARD_FILE, Card
from pest_models.inference.classifier import Classifier
from pest_models.inference.detector import Detector
from pest_models.inference.framing import Framing
from pest_models.inference.out_folder import MANIFEST, PICTURE_FOLDERS
from pest_models.inference.published import resolve_model
from pest_models.inference.runtime import PHOTOS_AT_ONCE, load_network

Item = TypeVar("Item")
Result = TypeVar("Result")
Source = str | os.PathLike[str]

THREADS = max(2, PHOTOS_AT_ONCE)  # on one core too, a download need not hold the network up
RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".avif")


@dataclass(frozen=True)
class Seen:
    """A photo on its way through. Only a few exist at once."""

    found: Found
    image: Image.Image | None
    answer: Answer

    def drop_download(self) -> None:
        """Or a large bucket would fill the disk."""
        if self.found.remote:
            Path(self.found.local).unlink(missing_ok=True)


@dataclass(frozen=True)
class Predictor:
    model: Detector | Classifier
    min_score: float | None = None

    @classmethod
    def load(cls, model: Source, min_score: float | None = None) -> "Predictor":
        """From a model folder, or a published model in a folder or S3."""
        if min_score is not None and not 0 <= min_score <= 1:
            raise PestflowError(f"--min-score is {min_score}: give a score from 0 to 1")
        with TemporaryDirectory(prefix="pestflow-") as cache:
            folder = resolve_model(os.fspath(model), Path(cache))
            try:
                return cls(_load_model(folder), min_score)
            except (LookupError, TypeError, ValueError) as error:
                raise PestflowError(f"{folder / CARD_FILE} is damaged: {error!r}") from error

    @property
    def card(self) -> Card:
        return self.model.card

    @property
    def calibrated(self) -> bool:
        """Whether a detector's count intervals hold: they were measured at its own threshold."""
        return self.min_score in (None, self.card.thresholds["score"])

    def answers(self, *sources: Source) -> Iterator[Answer]:
        """One for each photo in the files, folders, archives or s3:// addresses."""
        with TemporaryDirectory(prefix="pestflow-") as cache:
            for seen in self.look_at(find_photos(sources, Path(cache))[0]):
                seen.drop_download()
                yield seen.answer

    def look_at(self, photos: Iterable[Found]) -> Iterator[Seen]:
        return in_background(self._look, photos)

    def _look(self, found: Found) -> Seen:
        path = printable(found.name)
        try:
            file = found.fetch()
            image = open_photo(file) if isinstance(self.model, Detector) else self.model.open(file)
        except PestflowError as error:
            problem = error.reason if isinstance(error, UnreadablePhoto) else str(error)
            return Seen(found, None, Answer(path=path, problem=problem))
        if isinstance(self.model, Detector):
            return Seen(found, image, self._count(self.model, path, image))
        return Seen(found, image, self._diagnose(self.model, path, image))

    def _count(self, detector: Detector, path: str, image: Image.Image) -> Answer:
        detections = detector.detect(image, self.min_score)

        def counted(insects: int, label: str | None = None) -> Count:
            if not self.calibrated:
                return Count(insects, None, None)
            return Count(insects, *detector.count_interval(insects, label))

        classes = self.card.classes
        insects = np.bincount(detections.labels, minlength=len(classes)).tolist()
        by_class = {name: counted(count, name) for name, count in zip(classes, insects, strict=True)}
        count, low, high = counted(sum(insects))
        return Answer(path=path, count=count, low=low, high=high, by_class=by_class, detections=detections)

    def _diagnose(self, classifier: Classifier, path: str, image: Image.Image) -> Answer:
        diagnosis = classifier.diagnose(image, self.min_score)
        return Answer(
            path=path,
            label=UNSURE if diagnosis.unsure else diagnosis.label,
            confidence=diagnosis.confidence,
            best_guess=diagnosis.label,
            doubt=UNFAMILIAR if diagnosis.unfamiliar else DOUBTFUL if diagnosis.unsure else "",
            heat_map=diagnosis.heat_map,
        )


def _load_model(folder: Path) -> Detector | Classifier:
    """Uses each part of the card, so that a damaged one is found before the first photo."""
    card = Card.load(folder)
    if card.kind == "classifier":
        classifier = Classifier(card, load_network(folder, card))
        blank = classifier.diagnose(Image.new("RGB", (8, 8)))
        dict(zip(card.classes, blank.probabilities, strict=True))
        return classifier
    detector = Detector(card, load_network(folder, card))
    Framing(**card.preprocessing).scaled_size(1, 1)
    float(card.thresholds["score"])
    for label, _ in zip([None, *card.classes], [None, *card.thresholds["spread_by_class"]], strict=True):
        detector.count_interval(0, label)
    return detector


def find_photos(sources: Sequence[Source], cache: Path) -> tuple[list[Found], list[str]]:
    """The photos, and the names of the other files. What an earlier prediction drew or copied is no photo."""
    names = list(dict.fromkeys(os.fspath(source) for source in sources))
    files = find_files(names, cache)
    earlier = tuple(
        f"{folder_of(file.name)}/{folder}/".lstrip("/")
        for file in files
        if f"/{file.name}".endswith(f"/{MANIFEST}")
        for folder in PICTURE_FOLDERS
    )
    photos, others = [], []
    for file in files:
        if _is_picture(file) and not file.name.startswith(earlier):
            photos.append(file)
        else:
            others.append(printable(file.name))
    if not photos:
        archive = next((f"; to read {name}, name it itself" for name in others if is_archive(name)), "")
        raise PestflowError(f"There are no photos in {', '.join(names)}{archive}")
    return photos, others


def in_background(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on threads, never more than a few items ahead of its reader."""
    with ThreadPoolExecutor(THREADS) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > THREADS + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _is_picture(file: Found) -> bool:
    """Also in a format that cannot be read, so that it is listed with that reason."""
    suffix = suffix_of(file.name)
    return file.is_photo or suffix in RAW_SUFFIXES or mimetypes.types_map.get(suffix, "").startswith("image/")
