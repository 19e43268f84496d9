"""ARPC and MTDFA written line for line from their equations: the oracle for tests and the speed baseline.

Parameters have the names they have in `pest_models.amwnet`, so one state dict loads into both.
"""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional


class PlainArpc(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.pyramid = nn.ModuleList(
            nn.Conv2d(width, width, size, padding=size // 2, groups=groups, bias=False)
            for size, groups in ((3, 1), (5, 4), (7, 8), (9, 16))
        )
        self.adaptive = nn.Parameter(torch.zeros(4))
        self.residual = nn.Conv2d(width, width, 1, bias=False)
        self.squeeze = nn.Linear(4 * width, width // 4)
        self.excite = nn.Linear(width // 4, 4 * width)
        self.fuse = nn.Conv2d(4 * width, width, 1, bias=False)
        self.norm = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        w1, w2, w3, w4 = self.adaptive.softmax(0)  # Eq. 1
        c1, c2, c3, c4 = (conv(x) for conv in self.pyramid)
        combined = [w1 * c1 + w2 * c2 + w3 * c3 + w4 * c4, w1 * c2 + w2 * c3 + w3 * c4, w1 * c3 + w2 * c4]
        output = torch.cat([*combined, self.residual(x)], dim=1)  # Eq. 2
        importance = self.excite(self.squeeze(output.mean((2, 3))).relu()).sigmoid()  # Eq. 3
        return self.norm(self.fuse(output * importance[:, :, None, None])).relu()


class PlainGate(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(2, 2, 7, padding=3, groups=2, bias=False)
        self.pointwise = nn.Conv2d(2, 1, 1, bias=False)
        self.shortcut = nn.Conv2d(2, 1, 1, bias=False)
        self.norm = nn.BatchNorm2d(1, affine=False)
        self.gain = nn.Parameter(torch.ones(()))

    def forward(self, x: Tensor) -> Tensor:
        pooled = torch.stack([x.amax(1), (x.softmax(1) * x).sum(1)], dim=1)  # Eq. 6
        drsc = self.pointwise(self.depthwise(pooled)) + self.gain * self.norm(self.shortcut(pooled))  # Eq. 7
        attention = drsc.flatten(1).softmax(1).view_as(drsc) * drsc[0].numel()
        return x * attention  # Eq. 8


class PlainMinorAttention(nn.Module):
    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.value = nn.Linear(width, width, bias=False)
        self.attend = nn.Linear(width, heads * 81)
        self.project = nn.Linear(width, width)
        self.dropout = nn.Dropout(0.1)

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        x = x.permute(0, 2, 3, 1)
        unfolded = functional.unfold(self.value(x).permute(0, 3, 1, 2), 3, padding=1)  # Eq. 10
        unfolded = unfolded.reshape(batch, self.heads, -1, 9, height * width).permute(0, 1, 4, 3, 2)
        # Eq. 11: at stride 1 the pooling leaves its input as it is.
        logits = self.attend(x).reshape(batch, height * width, self.heads, 9, 9).transpose(1, 2)
        attention = (logits * (channels // self.heads) ** -0.5).softmax(-1)  # Eq. 12
        attended = (attention @ unfolded).permute(0, 1, 4, 3, 2).reshape(batch, channels * 9, -1)
        folded = functional.fold(attended, (height, width), 3, padding=1)
        return self.dropout(self.project(folded.permute(0, 2, 3, 1))).permute(0, 3, 1, 2)  # Eq. 13


class PlainMtdfa(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.gates = nn.ModuleList(PlainGate() for _ in range(3))
        self.minor = PlainMinorAttention(width)
        self.fuse = nn.Conv2d(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        cw = self.gates[0](x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)  # Eq. 4
        hc = self.gates[1](x.permute(0, 3, 2, 1)).permute(0, 3, 2, 1)  # Eq. 5
        hw = self.gates[2](x)  # Eq. 9
        return self.fuse(torch.cat([0.5 * (cw + hc), 0.5 * (hw + self.minor(x))], dim=1))  # Eq. 14-16


def plain_amwnet(classes: int) -> nn.Module:
    """The paper's network, from normalised photos (N, 3, H, W) to logits."""
    network = timm.create_model("resnext50_32x4d", num_classes=classes)
    network.maxpool = nn.Sequential(PlainArpc(), PlainMtdfa(), network.maxpool)
    return network
