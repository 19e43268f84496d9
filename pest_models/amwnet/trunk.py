"""A timm network cut into steps, so that the first can be frozen and the paper's modules put between two."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from timm.models import ConvNeXt, EfficientNet, MobileNetV3, ResNet, VisionTransformer
from torch import Tensor, nn

KEPT_SIDE = 0.625  # of the square of patches, in training: 100 of 256 patches


@dataclass(frozen=True)
class Parts:
    stem: nn.Module
    blocks: list[nn.Module]
    to_map: nn.Module  # the last block's output to a map (N, C, H, W)
    pool: nn.Module  # a map to vectors (N, D)


def cut(trunk: Any) -> Parts | None:
    """The parts of a trunk that has no classifier, or None for a family whose inside is not known here."""
    chain = nn.Sequential
    kind = type(trunk)
    if issubclass(kind, ResNet):
        first, *rest = [block for number in (1, 2, 3, 4) for block in getattr(trunk, f"layer{number}")]
        stem = chain(trunk.conv1, trunk.bn1, trunk.act1)
        return Parts(stem, [chain(trunk.maxpool, first), *rest], nn.Identity(), trunk.global_pool)
    if issubclass(kind, ConvNeXt):
        blocks: list[nn.Module] = []
        for stage in trunk.stages:
            blocks += [chain(stage.downsample, stage.blocks[0]), *stage.blocks[1:]]
        return Parts(trunk.stem, blocks, trunk.norm_pre, trunk.head)
    if issubclass(kind, EfficientNet | MobileNetV3):
        stem, blocks = chain(trunk.conv_stem, trunk.bn1), [block for stage in trunk.blocks for block in stage]
        if issubclass(kind, EfficientNet):
            return Parts(stem, blocks, chain(trunk.conv_head, trunk.bn2), trunk.global_pool)
        pool = chain(trunk.global_pool, trunk.conv_head, trunk.norm_head, trunk.act2, nn.Flatten())
        return Parts(stem, blocks, nn.Identity(), pool)
    if kind is VisionTransformer and trunk.global_pool == "token":
        blocks, to_map = list(trunk.blocks), chain(trunk.norm, TokensToMap(trunk.num_prefix_tokens))
        trunk.blocks = trunk.norm = nn.Identity()  # what is left embeds the patches
        return Parts(Features(trunk), blocks, to_map, mean_pool())
    return None


def lightened(blocks: list[nn.Module], prefix: int) -> list[nn.Module]:
    """A transformer's trained blocks: on a sample of the patches, and without the last of several.

    The last block serves the pretraining task, and the one before it tells leaves apart better.
    """
    return [SomePatches(prefix), *(blocks[:-1] if len(blocks) > 1 else blocks)]


class SomePatches(nn.Module):
    """In training, a random square number of the patches. Each already knows its place."""

    def __init__(self, prefix: int) -> None:
        super().__init__()
        self.prefix = prefix

    def forward(self, tokens: Tensor) -> Tensor:
        if not self.training:
            return tokens
        patches = tokens[:, self.prefix :]
        kept = math.ceil(KEPT_SIDE * math.sqrt(patches.shape[1])) ** 2
        chosen = torch.rand(patches.shape[:2], device=tokens.device).argsort(1)[:, :kept]
        return torch.cat([tokens[:, : self.prefix], patches.take_along_dim(chosen[..., None], 1)], 1)


class Uncut(nn.Module):
    """Any other timm network, whole. Its embedding is spread over its last map by strength."""

    def __init__(self, trunk: Any) -> None:
        super().__init__()
        self.trunk = trunk

    @classmethod
    def parts(cls, trunk: Any) -> Parts:
        return Parts(cls(trunk), [], nn.Identity(), mean_pool())

    def forward(self, x: Tensor) -> Tensor:
        features = self.trunk.forward_features(x)
        embedding = self.trunk.forward_head(features)
        if getattr(self.trunk, "output_fmt", None) == "NHWC":
            features = features.permute(0, 3, 1, 2)
        strength = as_map(features).detach().abs().mean(1, keepdim=True) + 1e-6
        return embedding[:, :, None, None] * (strength / strength.mean((2, 3), keepdim=True))


def mean_pool() -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())


class Features(nn.Module):
    def __init__(self, trunk: Any) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, x: Tensor) -> Tensor:
        return self.trunk.forward_features(x)


class TokensToMap(nn.Module):
    """Every patch's features followed by the class token's, so that the pooled vector holds both."""

    def __init__(self, prefix: int) -> None:
        super().__init__()
        self.prefix = prefix

    def forward(self, tokens: Tensor) -> Tensor:
        patches = tokens[:, self.prefix :]
        return as_map(torch.cat([patches, tokens[:, :1].expand_as(patches)], 2))


def as_map(features: Tensor) -> Tensor:
    """Tokens (N, T, C), of which the last form a square, as a map (N, C, H, W). A map stays as it is."""
    if features.ndim == 4:
        return features
    side = math.isqrt(int(features.shape[1]))
    return features[:, -side * side :].reshape(-1, side, side, int(features.shape[2])).permute(0, 3, 1, 2)
