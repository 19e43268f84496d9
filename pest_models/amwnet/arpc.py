"""Adaptive residual pyramid convolution with squeeze and excitation (TPSAO-AMWNet, Eq. 1-3).

Eq. 2's sums, the concatenation, SE's scaling and the last 1x1 convolution are all linear in the pyramid's
outputs. They are multiplied into one small matrix for each photo and branch, so the map that is four times as
wide as the input is never built.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pest_models.amwnet.pieces import in_pieces

KERNELS_AND_GROUPS = ((3, 1), (5, 4), (7, 8), (9, 16))
REACH = 4  # of the largest kernel
SE_REDUCTION = 16


class Arpc(nn.Module):
    """(N, width, H, W) to the same shape."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.pyramid = nn.ModuleList(
            nn.Conv2d(width, width, size, padding=size // 2, groups=groups, bias=False)
            for size, groups in KERNELS_AND_GROUPS
        )
        self.adaptive = nn.Parameter(torch.zeros(4))
        self.residual = nn.Conv2d(width, width, 1, bias=False)
        self.squeeze = nn.Linear(4 * width, 4 * width // SE_REDUCTION)
        self.excite = nn.Linear(4 * width // SE_REDUCTION, 4 * width)
        self.fuse = nn.Conv2d(4 * width, width, 1, bias=False)
        self.norm = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        mixed = in_pieces(self.mix, x.permute(0, 2, 3, 1), self.mixers(x))
        return self.norm(mixed.permute(0, 3, 1, 2)).relu_()

    def mixers(self, x: Tensor) -> Tensor:
        """(N, 5, in, out): what the four convolutions' outputs, and `x` itself, add to the result."""
        width = self.residual.in_channels
        weights = self.adaptive.softmax(0)  # Eq. 1
        sums = torch.stack([functional.pad(weights[: 4 - row], (row, 0)) for row in range(3)])  # Eq. 2
        residual = self.residual.weight.flatten(1)

        # A convolution's mean is the convolution of its input's shifted means, so SE needs no output yet.
        shifted = shifted_means(x)
        means = []
        for conv, (size, groups) in zip(self.pyramid, KERNELS_AND_GROUPS, strict=True):
            taps = slice(REACH - size // 2, REACH + size // 2 + 1)
            kernels = conv.get_parameter("weight").reshape(groups, width // groups, -1)
            windows = shifted[:, :, taps, taps].reshape(-1, groups, kernels.shape[2])
            means.append(torch.einsum("goi,ngi->ngo", kernels, windows).flatten(1))
        squeezed = [(sums @ torch.stack(means, 1)).flatten(1), shifted[:, :, REACH, REACH] @ residual.T]
        importance = self.excite(self.squeeze(torch.cat(squeezed, 1)).relu()).sigmoid()  # Eq. 3

        fuse = (importance[:, :, None] * self.fuse.weight.flatten(1).T).reshape(-1, 4, width, width)
        from_pyramid = torch.einsum("sb,nsio->nbio", sums, fuse[:, :3])
        return torch.cat([from_pyramid, residual.T @ fuse[:, 3:]], 1)

    def mix(self, x: Tensor, mixers: Tensor) -> Tensor:
        """`x` and the result are (N, H, W, width)."""
        *from_pyramid, from_input = mixers.unbind(1)
        mixed = x.flatten(1, 2) @ from_input
        for conv, mixer in zip(self.pyramid, from_pyramid, strict=True):
            mixed = torch.baddbmm(mixed, conv(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1, 2), mixer)
        return mixed.view(x.shape)


def shifted_means(x: Tensor) -> Tensor:
    """(N, C, 9, 9): the mean of what each tap of a zero-padded 9x9 kernel sees."""
    _, channels, height, width = x.shape
    by_row = seen_by_taps(height, x) @ x.permute(0, 2, 3, 1).flatten(2)
    by_both = seen_by_taps(width, x) @ by_row.reshape(-1, 2 * REACH + 1, width, channels)
    return by_both.permute(0, 3, 1, 2) / (height * width)


def seen_by_taps(length: int, like: Tensor) -> Tensor:
    """(9, length): 1 where a tap passes over a position."""
    reader = (
        torch.arange(length, device=like.device)
        - torch.arange(-REACH, REACH + 1, device=like.device)[:, None]
    )
    return ((reader >= 0) & (reader < length)).to(like.dtype)
