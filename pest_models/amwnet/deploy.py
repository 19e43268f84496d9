"""A saved classifier as the network that prediction runs, in torch or as ONNX."""

from pathlib import Path

import torch
from torch import nn

from pest_models.amwnet.network import build_network
from pest_models.amwnet.settings import ClassifierSettings
from pest_models.inference.card import Card
from pest_models.training.saving import export_onnx, load_weights

SHAPING_SETTINGS = ("backbone", "pretrained", "frozen_share", "arpc", "mtdfa", "image_size")


def load_deployable(folder: Path, card: Card) -> nn.Module:
    settings = ClassifierSettings(**{name: card.settings[name] for name in SHAPING_SETTINGS})
    return load_weights(folder, build_network(settings, len(card.classes), fetch_weights=False))


def write_onnx(folder: Path, card: Card) -> None:
    """The graph takes one photo, so that no answer depends on the photos around it."""
    network, size = load_deployable(folder, card), card.preprocessing["size"]
    example = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    export_onnx(folder, network, example, outputs=["logits", "evidence", "familiarity"], free_axes={})
