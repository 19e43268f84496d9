"""AMWNet (TPSAO-AMWNet, Fig. 2): a timm trunk with ARPC and MTDFA inside it.

A ResNet trained from scratch has the modules straight after its stem, as in the paper. Any other trunk has
them as a residual branch that starts at zero, after its frozen blocks, so that no gradient crosses those.
"""

from typing import Any

import timm
import torch
from timm.models import ResNet, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from pest_models.amwnet.arpc import Arpc
from pest_models.amwnet.mtdfa import Mtdfa
from pest_models.amwnet.pieces import sparingly
from pest_models.amwnet.rivals import rival_module
from pest_models.amwnet.settings import ClassifierSettings
from pest_models.amwnet.trunk import Parts, Uncut, as_map, cut, lightened
from pest_models.errors import PestflowError
from pest_models.training.trunks import Normalise, create_trunk

BRANCH_WIDTH = 32
EXAMPLES = 512  # training photos whose embeddings say what is familiar
SIZED_FAMILIES = ("vision_transformer", "deit", "swin_transformer", "swin_transformer_v2", "eva")


class AmwNet(nn.Module):
    """uint8 photos (N, S, S, 3) to logits, each position's logits (N, classes, H, W), and familiarity."""

    examples: Tensor

    def __init__(self, front: nn.Module, back: "Back") -> None:
        super().__init__()
        self.front = front.requires_grad_(False).eval()  # never trained
        self.back = back
        self.register_buffer("examples", torch.zeros(EXAMPLES, back.classify.in_features))

    def forward(self, photos: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.back.to_map(self.front(photos))
        embedding = self.back.pool(features)
        _, channels, height, width = (int(length) for length in features.shape)
        positions = self.back.pool(features.permute(0, 2, 3, 1).reshape(-1, channels, 1, 1))
        evidence = self.back.logits(positions).view(-1, height, width, self.back.classify.out_features)
        familiarity = (functional.normalize(embedding) @ self.examples.T).amax(1)
        return self.back.logits(embedding), evidence.permute(0, 3, 1, 2), familiarity


class Pair(nn.Module):
    """An AMWNet and its companion, with their logits averaged. The first says what is familiar."""

    def __init__(self, main: nn.Module, companion: nn.Module) -> None:
        super().__init__()
        self.main, self.companion = main, companion

    def forward(self, photos: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, evidence, familiarity = self.main(photos)
        other_logits, other_evidence, _ = self.companion(photos)
        size = [int(length) for length in evidence.shape[2:]]
        other_evidence = functional.interpolate(other_evidence, size, mode="bilinear")
        return (logits + other_logits) / 2, (evidence + other_evidence) / 2, familiarity


class Back(nn.Module):
    """The part that learns: from the front's features to logits."""

    centre: Tensor
    spread: Tensor

    def __init__(self, *, stem: nn.Module, added: nn.Module, rest: Parts, width: int, classes: int) -> None:
        super().__init__()
        self.stem, self.added, self.pool = stem, added, rest.pool
        self.blocks = nn.Sequential(*rest.blocks, rest.to_map)
        self.classify = nn.Linear(width, classes)
        # Standardised embeddings let one range of learning rates suit every pretrained trunk.
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(()))

    def to_map(self, features: Tensor) -> Tensor:
        features = self.added(self.stem(features))
        for block in self.blocks:
            features = sparingly(block, features)
        return features

    def embed(self, features: Tensor) -> Tensor:
        return self.pool(self.to_map(features))

    def logits(self, embedding: Tensor) -> Tensor:
        return self.classify((embedding - self.centre) / self.spread)

    def forward(self, features: Tensor) -> Tensor:
        return self.logits(self.embed(features))


class Branch(nn.Module):
    """Adds what `modules` make of a narrowed copy of a map, or of tokens. At first it adds nothing."""

    def __init__(self, channels: int, modules: nn.Module) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(channels, BRANCH_WIDTH, 1, bias=False)
        self.inner = modules
        self.widen = nn.Conv2d(BRANCH_WIDTH, channels, 1, bias=False)
        nn.init.zeros_(self.widen.weight)

    def forward(self, features: Tensor) -> Tensor:
        change = self.widen(self.inner(self.narrow(as_map(features))))
        if features.ndim == 4:
            return features + change
        prefix = int(features.shape[1]) - int(change.shape[2]) * int(change.shape[3])
        return features + functional.pad(change.flatten(2).transpose(1, 2), (0, 0, prefix, 0))


def build_network(settings: ClassifierSettings, classes: int, *, fetch_weights: bool = True) -> AmwNet:
    """`fetch_weights=False` gives the same layers for a saved model's weights to fill."""
    trunk = sized_trunk(settings, pretrained=settings.pretrained and fetch_weights)
    normalise = Normalise(trunk)
    parts = cut(trunk) or Uncut.parts(trunk)
    frozen = round(settings.frozen_share * len(parts.blocks)) if settings.pretrained else 0
    front = nn.Sequential(normalise, *([parts.stem, *parts.blocks[:frozen]] if frozen else []))
    stem = nn.Identity() if frozen else parts.stem
    trained = parts.blocks[frozen:]
    if frozen and isinstance(trunk, VisionTransformer):
        trained = lightened(trained, trunk.num_prefix_tokens)
    rest = Parts(stem, trained, parts.to_map, parts.pool)

    early, late = nn.Sequential(front, stem), nn.Sequential(*rest.blocks, rest.to_map, rest.pool)
    try:
        with torch.no_grad():
            features = early.eval()(torch.zeros(1, settings.image_size, settings.image_size, 3))
            width = late.eval()(features).shape[1]
    except (AssertionError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise PestflowError(f"model.image_size: {settings.backbone} cannot take it: {cause}") from error

    _, channels, side, _ = as_map(features).shape
    if isinstance(trunk, ResNet) and not settings.pretrained and channels % 16 == 0:
        added: nn.Module = paper_modules(settings, channels, side)
    else:
        modules = paper_modules(settings, BRANCH_WIDTH, side)
        added = Branch(channels, modules) if len(modules) else modules
    return AmwNet(front, Back(stem=stem, added=added, rest=rest, width=width, classes=classes))


def paper_modules(settings: ClassifierSettings, width: int, side: int) -> nn.Sequential:
    switches = ((Arpc, settings.arpc), (Mtdfa, settings.mtdfa))
    rivals = [rival_module(settings.rival, width, side)] if settings.rival else []
    return nn.Sequential(*(module(width) for module, wanted in switches if wanted), *rivals)


def sized_trunk(settings: ClassifierSettings, *, pretrained: bool) -> nn.Module:
    options: dict[str, Any] = {"num_classes": 0}
    if timm.models.is_model_in_modules(settings.backbone, SIZED_FAMILIES):
        options["img_size"] = settings.image_size
    return create_trunk(settings.backbone, pretrained=pretrained, weights=settings.weights, **options)
