"""A saved classifier as the network that prediction runs, in torch or as ONNX."""

from pathlib import Path

import torch
from torch import nn

from pest_models.amwnet.network import Pair, build_network
from pest_models.amwnet.settings import ClassifierSettings
from pest_models.inference.card import Card
from pest_models.training.saving import export_onnx, load_weights

FAST_GROUP = 16
SHAPING_SETTINGS = (
    "backbone",
    "pretrained",
    "frozen_share",
    "companion",
    "arpc",
    "mtdfa",
    "rival",
    "image_size",
)


def load_deployable(folder: Path, card: Card) -> nn.Module:
    settings = ClassifierSettings(**{name: card.settings[name] for name in SHAPING_SETTINGS})
    network: nn.Module = build_network(settings, len(card.classes), fetch_weights=False)
    if companion := settings.of_companion():
        network = Pair(network, build_network(companion, len(card.classes), fetch_weights=False))
    return load_weights(folder, network)


def write_onnx(folder: Path, card: Card) -> None:
    export_network(folder, load_deployable(folder, card), card.preprocessing["size"])


def export_network(folder: Path, network: nn.Module, size: int) -> None:
    """The graph takes one photo, so that no answer depends on the photos around it. Alters `network`."""
    for module in network.modules():
        if type(module) is nn.Conv2d:
            widen_groups(module)
    example = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    export_onnx(folder, network, example, outputs=["logits", "evidence", "familiarity"], free_axes={})


def widen_groups(conv: nn.Conv2d) -> None:
    """Merge narrow groups, with zeros between them: ONNX Runtime's fast kernels need 16 channels a group."""
    narrow = conv.in_channels // conv.groups
    if narrow not in (2, 4, 8) or conv.in_channels != conv.out_channels or conv.in_channels % FAST_GROUP:
        return
    own_group = (
        torch.arange(conv.out_channels)[:, None] % FAST_GROUP // narrow == torch.arange(FAST_GROUP) // narrow
    )
    conv.weight = nn.Parameter(
        conv.weight.repeat(1, FAST_GROUP // narrow, 1, 1) * own_group[:, :, None, None]
    )
    conv.groups = conv.in_channels // FAST_GROUP
