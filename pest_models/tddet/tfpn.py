"""The transformer feature pyramid (section 2.2.1): fuse the levels, FTM, CFRM, and add the result back."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class FTM(nn.Module):
    """The feature-wise transformer module (Eq. 1): one pre-norm block over tokens (N, T, C)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.projection = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        mapped = self.query_key_value(self.attention_norm(tokens))
        by_head = mapped.reshape(tokens.shape[0], -1, 3, self.heads, self.head_width).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*by_head.unbind(0))
        tokens = tokens + self.projection(attended.transpose(1, 2).flatten(2))
        return tokens + self.mlp(tokens)


class CFRM(nn.Module):
    """The channel-wise feature recalibration module (section 2.2.3), over tokens (N, T, C)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.relation = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        largest, mean = tokens.amax(1, keepdim=True), tokens.mean(1, keepdim=True)
        return tokens * torch.sigmoid(self.relation(largest) + self.relation(mean))


class TFPN(nn.Module):
    """Gives what is to be added to every level, at the size of level `fuse_at`.

    A network trained on crops sets `region` to a crop's side in tokens. On a larger input each such square
    is then refined by itself, as in training, and the cost grows with the area rather than its square.
    """

    def __init__(
        self, *, width: int, levels: int, fuse_at: int, heads: int, region: int | None = None
    ) -> None:
        super().__init__()
        self.width, self.fuse_at, self.region = width, fuse_at, region
        self.fuse = nn.Conv2d(levels * width, width, 1)
        self.ftm, self.cfrm = FTM(width, heads), CFRM(width)

    def forward(self, levels: list[Tensor]) -> Tensor:
        fused = self.fuse(torch.cat([resize(level, levels[self.fuse_at]) for level in levels], 1))
        count, _, height, width = fused.shape
        rows, columns = (self.region, self.region) if self.region and not self.training else (height, width)
        grid = fused.permute(0, 2, 3, 1).reshape(count, height // rows, rows, -1, columns, self.width)
        regions = grid.transpose(2, 3)
        tokens = self.cfrm(self.ftm(regions.reshape(-1, rows * columns, self.width)))
        return (
            tokens.reshape(regions.shape)
            .transpose(2, 3)
            .reshape(count, height, width, self.width)
            .permute(0, 3, 1, 2)
        )


def resize(features: Tensor, like: Tensor) -> Tensor:
    if features is like:
        return features
    with torch.autocast(features.device.type, enabled=False):  # autocast would widen it to fp32
        return functional.interpolate(features, like.shape[-2:], mode="bilinear")
