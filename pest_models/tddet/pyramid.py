"""From photos to a feature pyramid: a timm trunk, the FPN, and the T-FPN on top."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from pest_models.errors import PestflowError
from pest_models.tddet.settings import DetectorSettings
from pest_models.tddet.tfpn import TFPN, resize
from pest_models.training.trunks import Normalise, create_trunk

PAPER_LEVELS = 5
COARSEST_TRUNK_STRIDE = 32


class TopDown(nn.Module):
    """The trunk's maps at `strides`, brought to one width, each with the coarser ones added in."""

    def __init__(self, settings: DetectorSettings, strides: Sequence[int]) -> None:
        super().__init__()
        self.trunk = feature_trunk(settings, strides)
        self.normalise = Normalise(self.trunk)
        channels = self.trunk.feature_info.channels()
        self.laterals = nn.ModuleList(nn.Conv2d(count, settings.width, 1) for count in channels)

    def forward(self, photos: Tensor) -> list[Tensor]:
        maps = self.trunk(self.normalise(photos))
        levels = [lateral(features) for lateral, features in zip(self.laterals, maps, strict=True)]
        with torch.autocast(photos.device.type, enabled=False):  # autocast would widen the maps to fp32
            for index in reversed(range(len(levels) - 1)):
                levels[index] = levels[index] + functional.interpolate(levels[index + 1], scale_factor=2.0)
        return levels


def feature_trunk(settings: DetectorSettings, strides: Sequence[int]) -> Any:
    """The backbone, giving its maps at `strides` and cut off after the last."""
    whole: Any = create_trunk(settings.backbone, pretrained=False)
    info = getattr(whole, "feature_info", [])
    available = [level["reduction"] for level in getattr(info, "info", info)]
    if not set(strides) <= set(available):
        raise PestflowError(
            f"model.backbone: {settings.backbone} has no feature maps at strides {list(strides)}"
        )
    # Where a network offers it, this also drops the unused layers and settles the axis order.
    getter: dict[str, Any] = {"feature_cls": "getter"} if hasattr(whole, "forward_intermediates") else {}
    return create_trunk(
        settings.backbone,
        pretrained=settings.pretrained,
        weights=settings.weights,
        features_only=True,
        out_indices=[len(available) - 1 - available[::-1].index(stride) for stride in strides],
        **getter,
    )


class Pyramid(nn.Module):
    """The paper's five levels, from `finest_stride` up. Photos' sides are multiples of 32."""

    def __init__(self, settings: DetectorSettings, finest_stride: int) -> None:
        super().__init__()
        width = settings.width
        self.strides = [finest_stride << level for level in range(PAPER_LEVELS)]
        from_trunk = [stride for stride in self.strides if stride <= COARSEST_TRUNK_STRIDE]
        self.top_down = TopDown(settings, from_trunk)
        self.outputs = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in from_trunk)
        self.coarser = nn.ModuleList(
            nn.Conv2d(width, width, 3, stride=2, padding=1) for _ in range(PAPER_LEVELS - len(from_trunk))
        )
        for layer in (*self.top_down.laterals, *self.outputs, *self.coarser):
            nn.init.xavier_uniform_(layer.get_parameter("weight"))
            nn.init.zeros_(layer.get_parameter("bias"))
        self.tfpn = TFPN(width=width, levels=PAPER_LEVELS, fuse_at=1, heads=8) if settings.tfpn else None
        self.frozen_norms = freeze_early_layers(self.top_down.trunk) if settings.pretrained else []

    def forward(self, photos: Tensor) -> list[Tensor]:
        levels = [output(level) for output, level in zip(self.outputs, self.top_down(photos), strict=True)]
        for index, coarser in enumerate(self.coarser):
            levels.append(coarser(levels[-1].relu() if index else levels[-1]))
        if self.tfpn is None:
            return levels
        refinement = self.tfpn(levels)
        return [level + resize(refinement, level) for level in levels]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for norm in self.frozen_norms:
            norm.eval()
        return self


def freeze_early_layers(trunk: Any) -> list[nn.Module]:
    """Freeze all up to stride 4 (a ResNet's stem and first stage) and every batch norm; return the norms."""
    first_stage = [level["module"] for level in trunk.feature_info.info if level["reduction"] <= 4][-1]
    weights = list(trunk.named_parameters())
    marker = f"_{first_stage}_".replace(".", "_")  # timm flattens some networks' names
    last = max(index for index, (name, _) in enumerate(weights) if marker in f"_{name}".replace(".", "_"))
    for _, weight in weights[: last + 1]:
        weight.requires_grad_(False)
    return [layer.requires_grad_(False) for layer in trunk.modules() if isinstance(layer, nn.BatchNorm2d)]


def grid_points(level: Tensor, stride: int) -> Tensor:
    """The centres (H * W, 2) of a level's cells, as x and y in pixels, row by row."""
    ys, xs = (torch.arange(side, device=level.device, dtype=torch.float32) for side in level.shape[-2:])
    return (torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1).reshape(-1, 2) + 0.5) * stride


def by_point(level: Tensor) -> Tensor:
    """A map (N, C, H, W) as fp32 rows (N, H * W, C), in the order of `grid_points`."""
    return level.permute(0, 2, 3, 1).flatten(1, 2).float()
