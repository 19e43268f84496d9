"""Diagnosing leaves with a model folder. On a CPU it needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from pest_models.amwnet.framing import Framing
from pest_models.datasets.photos import open_photo
from pest_models.errors import PestflowError
from pest_models.inference.card import Card
from pest_models.inference.runtime import Network, for_each_photo, load_network

HEAT_MAP_SIDE = 64


@dataclass(frozen=True)
class Diagnosis:
    label: str  # the likeliest class, also when unsure
    confidence: float  # its calibrated probability
    unsure: bool  # the photo is doubtful or unfamiliar
    probabilities: np.ndarray  # in the order of the card's classes
    heat_map: np.ndarray  # over the whole photo, from 0 to 1: where the evidence for `label` lies
    unfamiliar: bool = False  # unlike every training photo


@dataclass(frozen=True)
class Classifier:
    card: Card
    network: Network

    @classmethod
    def load(cls, folder: Path | str) -> "Classifier":
        card = Card.load(Path(folder))
        if card.kind != "classifier":
            raise PestflowError(f"{folder} holds a {card.kind}, not a classifier")
        return cls(card, load_network(Path(folder), card))

    @property
    def framing(self) -> Framing:
        return Framing(**self.card.preprocessing)

    def open(self, photo: Path | IO[bytes]) -> Image.Image:
        """The photo, decoded no larger than this model needs."""
        return open_photo(photo, at_least=self.framing.decode_at_least)

    def outputs(self, image: Image.Image) -> tuple[np.ndarray, np.ndarray, float]:
        """Logits, each position's logits (classes, H, W), and the cosine to the nearest training photo."""
        logits, evidence, familiarity = self.network(self.framing.frame(image.convert("RGB"))[None])
        return logits[0].astype(float), evidence[0], float(familiarity[0])

    def diagnose(self, image: Image.Image, min_confidence: float | None = None) -> Diagnosis:
        thresholds = self.card.thresholds
        if min_confidence is None:
            min_confidence = thresholds["min_confidence"]
        logits, evidence, familiarity = self.outputs(image)
        odds = np.exp((logits - logits.max()) / thresholds["temperature"])
        probabilities, best = odds / odds.sum(), int(logits.argmax())
        confidence, unfamiliar = float(probabilities[best]), familiarity < thresholds["min_familiarity"]
        unsure, heat = unfamiliar or confidence < min_confidence, heat_map(evidence, best, self.framing)
        return Diagnosis(self.card.classes[best], confidence, unsure, probabilities, heat, unfamiliar)

    def diagnose_files(self, files: Sequence[Path], title: str) -> list[Diagnosis]:
        return for_each_photo(lambda file: self.diagnose(self.open(file)), files, title)


def heat_map(evidence: np.ndarray, best: int, framing: Framing) -> np.ndarray:
    """Where class `best` scores above the mean class. A margin that the network never saw is 0."""
    support = np.maximum(evidence[best] - evidence.mean(0), 0).astype(np.float32)
    margin = round(HEAT_MAP_SIDE * framing.kept.start / framing.resize)
    side = HEAT_MAP_SIDE - 2 * margin
    smooth = np.asarray(Image.fromarray(support).resize((side, side), Image.Resampling.BILINEAR))
    return np.pad(smooth / max(smooth.max(), 1e-12), margin)
