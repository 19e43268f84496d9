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
PACK = 4  # pixels


class Arpc(nn.Module):
    """(N, width, H, W) to the same shape."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.pyramid = nn.ModuleList(
            (PackedConv if size > 5 else nn.Conv2d)(
                width, width, size, padding=size // 2, groups=groups, bias=False
            )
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

    def convolutions(self) -> list[nn.Conv2d]:
        return [conv for conv in self.pyramid if isinstance(conv, nn.Conv2d)]

    def mixers(self, x: Tensor) -> Tensor:
        """(N, 5, in, out): what the four convolutions' outputs, and `x` itself, add to the result."""
        width = self.residual.in_channels
        weights = self.adaptive.softmax(0)  # Eq. 1
        sums = torch.stack([functional.pad(weights[: 4 - row], (row, 0)) for row in range(3)])  # Eq. 2
        residual = self.residual.weight.flatten(1)

        # A convolution's mean is the convolution of its input's shifted means, so SE needs no output yet.
        shifted = shifted_means(x)
        means = []
        for conv in self.convolutions():
            taps = slice(REACH - conv.kernel_size[0] // 2, REACH + conv.kernel_size[0] // 2 + 1)
            kernels = conv.weight.reshape(conv.groups, width // conv.groups, -1)
            windows = shifted[:, :, taps, taps].reshape(-1, conv.groups, kernels.shape[2])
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


class PackedConv(nn.Conv2d):
    """A wide kernel over narrow groups, computed with four neighbouring pixels as one group's channels.

    Groups of four or eight channels leave most of a processor's vector unused. Packed, they fill it, and the
    kernel is three packs wide.
    """

    def forward(self, x: Tensor) -> Tensor:
        channels, height, width = (int(length) for length in x.shape[1:])
        groups, narrow, size = self.groups, channels // self.groups, self.kernel_size[0]
        if width % PACK or (narrow >= 8 and not torch.jit.is_tracing()):  # torch has kernels for eight
            return super().forward(x)
        pixel, pack = torch.arange(PACK, device=x.device), torch.arange(-1, 2, device=x.device)
        offset = PACK * pack + pixel[None, :, None] - pixel[:, None, None]  # (pixel out, pixel in, pack)
        picks = offset.flatten() == torch.arange(size, device=x.device)[:, None] - size // 2
        kernel = (self.weight @ picks.to(self.weight.dtype)).view(groups, narrow, narrow, size, PACK, PACK, 3)
        kernel = kernel.permute(0, 4, 1, 5, 2, 3, 6).reshape(PACK * channels, PACK * narrow, size, 3)

        packed = x.permute(0, 2, 3, 1).reshape(-1, PACK, groups, narrow).transpose(1, 2)
        packed = packed.reshape(-1, height, width // PACK, PACK * channels).permute(0, 3, 1, 2)
        result = functional.conv2d(packed, kernel, padding=(size // 2, 1), groups=groups)
        result = result.permute(0, 2, 3, 1).reshape(-1, groups, PACK, narrow).transpose(1, 2)
        return result.reshape(-1, height, width, channels).permute(0, 3, 1, 2)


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
