"""Building a detector's network: to train, or from a model folder to predict."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from pest_models.inference.card import Card
from pest_models.tddet.baselines import Baseline
from pest_models.tddet.fast import FastTDDet
from pest_models.tddet.paper import PaperTDDet
from pest_models.tddet.settings import DetectorSettings
from pest_models.training.saving import export_onnx, load_weights

DetectorNetwork = FastTDDet | PaperTDDet | Baseline


def build_network(settings: DetectorSettings, classes: int) -> DetectorNetwork:
    if settings.architecture == "td-det-fast":
        return FastTDDet(settings, classes)
    return (PaperTDDet if settings.architecture == "td-det" else Baseline)(settings, classes)


class Deployable(nn.Module):
    """One window (1, H, W, 3) to candidate boxes (1, P, 4) and their scores (1, P, C)."""

    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, photos: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.detect(photos)


def load_deployable(folder: Path, card: Card) -> Deployable:
    network = build_network(replace(DetectorSettings(**card.settings), pretrained=False), len(card.classes))
    load_weights(folder, network)
    return Deployable(network).eval()


def write_onnx(folder: Path, card: Card) -> None:
    """Add the ONNX graph to a folder that holds the weights."""
    side = max(2 * card.preprocessing["multiple"], 256)
    example = torch.randint(
        256, (1, side, side, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
    )
    deployable = load_deployable(folder, card)
    export_onnx(folder, deployable, example, outputs=["boxes", "scores"], free_axes={1: "height", 2: "width"})
