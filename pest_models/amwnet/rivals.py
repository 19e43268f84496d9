"""The modules that the paper compares ARPC and MTDFA with (Tables 5 and 6). Each keeps a map's shape."""

import math

from timm.layers.cbam import CbamModule
from timm.layers.halo_attn import HaloAttn
from torch import Tensor, cat, nn
from torch.nn import functional

from pest_models.amwnet.arpc import KERNELS_AND_GROUPS

HALO_BLOCK = 8


def rival_module(name: str, width: int, side: int) -> nn.Module:
    """For maps (N, width, side, side)."""
    if name == "halo":
        return Halo(width, num_heads=4, block_size=math.gcd(side, HALO_BLOCK))
    return {"pyramid": PyramidConv, "cbam": CbamModule, "polarized": PolarizedAttention}[name](width)


class Halo(HaloAttn):
    """timm's halo attention, with its windows cut in a way that ONNX can hold."""

    def forward(self, x: Tensor) -> Tensor:
        block, across = self.block_size, int(x.shape[3]) // self.block_size

        def windows(features: Tensor, halo: int) -> Tensor:
            """(photos x heads, blocks, positions, channels)."""
            columns = functional.unfold(features, block + 2 * halo, padding=halo, stride=block)
            return columns.view(len(x) * self.num_heads, -1, (block + 2 * halo) ** 2, across**2).transpose(
                1, 3
            )

        queries = windows(self.q(x), 0)
        keys, values = windows(self.kv(x), self.halo_size).split([self.dim_head_qk, self.dim_head_v], 3)
        attended = (self.scale * queries @ keys.transpose(2, 3) + self.pos_embed(queries)).softmax(3) @ values
        by_block = attended.reshape(-1, across, across, block, block, self.dim_head_v)
        return by_block.permute(0, 5, 1, 3, 2, 4).reshape(x.shape)


class PyramidConv(nn.Module):
    """ARPC's four convolutions, each giving a quarter of the channels, with no weights, residual or SE."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pyramid = nn.ModuleList(
            nn.Conv2d(width, width // 4, size, padding=size // 2, groups=min(groups, width // 4), bias=False)
            for size, groups in KERNELS_AND_GROUPS
        )
        self.norm = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(cat([conv(x) for conv in self.pyramid], 1)).relu()


class PolarizedAttention(nn.Module):
    """Polarized self-attention in parallel: one gate keeps only the channels, the other only the plane."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.position_query, self.channel_values = nn.Conv2d(width, 1, 1), nn.Conv2d(width, half, 1)
        self.widen = nn.Sequential(nn.Linear(half, width), nn.LayerNorm(width))
        self.channel_query, self.position_values = nn.Conv2d(width, half, 1), nn.Conv2d(width, half, 1)

    def forward(self, x: Tensor) -> Tensor:
        over_positions = self.position_query(x).flatten(2).softmax(2)
        by_channel = self.widen((self.channel_values(x).flatten(2) * over_positions).sum(2))
        over_channels = self.channel_query(x).mean((2, 3), keepdim=True).softmax(1)
        by_position = (self.position_values(x) * over_channels).sum(1, keepdim=True)
        return x * (by_channel[:, :, None, None].sigmoid() + by_position.sigmoid())
