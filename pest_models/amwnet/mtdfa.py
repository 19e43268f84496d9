"""Minor triplet disease focus attention (TPSAO-AMWNet, Eq. 4-9 and 14-16).

The three gates pool one channels-last map along each of its axes, so nothing is permuted, and a gate returns
its plane of weights, so that no gated copy of the map is kept.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pest_models.amwnet.minor_attention import MinorAttention
from pest_models.amwnet.pieces import in_pieces, pieces

POOLED_AXES = (1, 2, 3)  # of (N, H, W, C), which leaves the planes CW, HC and HW


class Mtdfa(nn.Module):
    """(N, width, H, W) to the same shape."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.gates = nn.ModuleList(Gate() for _ in POOLED_AXES)
        self.minor = MinorAttention(width)
        self.fuse = nn.Conv2d(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 2, 3, 1)
        pools = (
            [s_pool(x, axis)[:, :2] for axis in POOLED_AXES] if torch.jit.is_tracing() else SPools.apply(x)
        )
        planes = [gate(pool).to(x.dtype) for gate, pool in zip(self.gates, pools, strict=True)]
        return in_pieces(self.attend, x, *planes).permute(0, 3, 1, 2)

    def attend(self, x: Tensor, cw: Tensor, hc: Tensor, hw: Tensor) -> Tensor:
        for_channels, for_space = (0.5 * self.fuse.weight.flatten(1)).chunk(2, 1)
        by_channel = x * (cw[:, None] + hc[:, :, None])  # Eq. 14
        by_space = self.minor(x) + x * hw[..., None]  # Eq. 15
        fused = functional.linear(by_channel.flatten(0, 2), for_channels, self.fuse.bias)
        return torch.addmm(fused, by_space.flatten(0, 2), for_space.T).view(x.shape)  # Eq. 16


class Gate(nn.Module):
    """Drsc and softmax (Eq. 7, 8): a pooled plane (N, 2, A, B) to weights (N, A, B) whose mean is 1.

    It has no biases, as the softmax would cancel them.
    """

    def __init__(self) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(2, 2, 7, padding=3, groups=2, bias=False)
        self.pointwise = nn.Conv2d(2, 1, 1, bias=False)
        self.shortcut = nn.Conv2d(2, 1, 1, bias=False)
        self.norm = nn.BatchNorm2d(1, affine=False)
        self.gain = nn.Parameter(torch.ones(()))

    def forward(self, pooled: Tensor) -> Tensor:
        separable = functional.conv2d(
            pooled, self.pointwise.weight * self.depthwise.weight.transpose(0, 1), padding=3
        )
        shortcut = self.norm((pooled * self.shortcut.weight).sum(1, keepdim=True))
        drsc = (separable + self.gain * shortcut)[:, 0]
        logits = drsc.flatten(1)
        return (logits.softmax(1, dtype=self.gain.dtype) * logits.shape[1]).view(drsc.shape)


def s_pool(x: Tensor, axis: int) -> Tensor:
    """Eq. 6 along `axis`: the maximum and the softmax-weighted mean, then the softmax's denominator."""
    peak = x.amax(axis, keepdim=True)
    weights = (x - peak).exp_()
    total = weights.sum(axis)
    return torch.stack([peak.squeeze(axis), weights.mul_(x).sum(axis) / total, total], 1)


class SPools(torch.autograd.Function):
    """S-Pool along all three axes, keeping nothing of the input's size but the input."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> tuple[Tensor, ...]:
        by_piece = [[s_pool(piece, axis) for axis in POOLED_AXES] for (piece,) in pieces(x)]
        pools = [torch.cat(parts).to(x.dtype) for parts in zip(*by_piece, strict=True)]
        context.save_for_backward(x, *pools)
        return tuple(pool[:, :2].contiguous() for pool in pools)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        whole, *pools = context.saved_tensors
        result = torch.zeros_like(whole)
        for x, to_x, *planes in pieces(whole, result, *pools, *gradients):
            for axis, pool, gradient in zip(POOLED_AXES, planes[:3], planes[3:], strict=True):
                peak, mean, total = pool.unsqueeze(axis + 1).unbind(1)
                to_peak, to_mean = gradient.unsqueeze(axis + 1).unbind(1)
                below_peak = x - peak
                at_peak = below_peak.sign().add_(1)
                to_x.addcmul_(at_peak, to_peak / at_peak.sum(axis, keepdim=True))
                # The mean's derivative is softmax(x) * (1 + x - mean).
                to_x.addcmul_(below_peak.exp_().mul_(torch.add(x, 1 - mean, out=at_peak)), to_mean / total)
        return result
