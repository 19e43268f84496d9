"""TD-Det as published: the pyramid, an FCOS head, and its three losses (Eq. 2 to 5)."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import sigmoid_focal_loss

from pest_models.tddet.boxes import Annotated, cells_within, overlap_and_union
from pest_models.tddet.pyramid import Pyramid, by_point, grid_points
from pest_models.tddet.settings import DetectorSettings
from pest_models.training.device import divisor

BACKGROUND, IGNORED = -1, -2
PRIOR_LOGIT = -math.log(99)  # scores start at 0.01
LEVEL_REACH = 8  # a level takes the boxes that reach up to this many of its strides from a point


class Targets(NamedTuple):
    """What each grid point should predict."""

    labels: Tensor  # (N, P): a class, BACKGROUND or IGNORED
    boxes: Tensor  # (N, P, 4)
    centreness: Tensor  # (N, P), zero off the boxes


class PaperTDDet(nn.Module):
    def __init__(self, settings: DetectorSettings, classes: int) -> None:
        super().__init__()
        width = settings.width
        self.pyramid = Pyramid(settings, settings.finest_stride)
        self.class_tower, self.box_tower = tower(width), tower(width)
        self.classes = head_convolution(width, classes, bias=PRIOR_LOGIT)
        self.centreness, self.distances = head_convolution(width, 1), head_convolution(width, 4)
        self.scales = nn.Parameter(torch.ones(len(self.pyramid.strides)))

    def forward(self, photos: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Class logits (N, P, C), boxes (N, P, 4) and centre-ness logits (N, P), finest level first."""
        logits, boxes, centreness = [], [], []
        for index, level in enumerate(self.pyramid(photos)):
            stride = self.pyramid.strides[index]
            for_class, for_box = self.class_tower(level), self.box_tower(level)
            reach = (by_point(self.distances(for_box)) * self.scales[index]).clamp(max=8).exp() * stride
            points = grid_points(level, stride)
            logits.append(by_point(self.classes(for_class)))
            boxes.append(torch.cat([points - reach[..., :2], points + reach[..., 2:]], -1))
            centreness.append(by_point(self.centreness(for_box))[..., 0])
        return torch.cat(logits, 1), torch.cat(boxes, 1), torch.cat(centreness, 1)

    def detect(self, photos: Tensor) -> tuple[Tensor, Tensor]:
        logits, boxes, centreness = self(photos)
        return boxes, logits.sigmoid() * centreness.sigmoid()[..., None]

    def targets(self, batch: list[Annotated]) -> Targets:
        parts = zip(*(assign(photo, self.pyramid.strides) for photo in batch), strict=True)
        return Targets(*(torch.from_numpy(np.stack(part)) for part in parts))

    def loss(self, network: nn.Module, photos: Tensor, targets: Targets) -> Tensor:
        """`network` is this module as the training loop wraps it."""
        logits, boxes, centreness = network(photos)
        return fcos_losses(logits, boxes, centreness, targets).sum()


def tower(width: int) -> nn.Sequential:
    """Without normalisation, so it starts from weights that keep the signal's size."""
    convolutions = [head_convolution(width, width) for _ in range(4)]
    for convolution in convolutions:
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return nn.Sequential(*(layer for convolution in convolutions for layer in (convolution, nn.ReLU(True))))


def head_convolution(inputs: int, outputs: int, bias: float = 0.0) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1)
    nn.init.normal_(layer.weight, std=0.01)
    nn.init.constant_(layer.get_parameter("bias"), bias)
    return layer


def fcos_losses(logits: Tensor, boxes: Tensor, centreness: Tensor, targets: Targets) -> Tensor:
    """Eq. 3, 4 and 5. Masks stand in for indexing, so a GPU never waits for the count of positives."""
    positive = targets.labels >= 0
    positives = divisor(positive.sum(), 1)
    wanted = targets.labels[..., None] == torch.arange(logits.shape[-1], device=logits.device)
    focal = sigmoid_focal_loss(logits, wanted.float()) * (targets.labels != IGNORED)[..., None]
    overlap, union = overlap_and_union(boxes, targets.boxes)
    box = -(overlap / union).clamp(min=1e-6).log() * targets.centreness
    centre = functional.binary_cross_entropy_with_logits(centreness, targets.centreness, reduction="none")
    return torch.stack(
        [
            focal.sum() / positives,
            box.sum() / divisor(targets.centreness.sum(), 1e-6),
            (centre * positive).sum() / positives,
        ]
    )


def assign(photo: Annotated, strides: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One photo's `Targets`. A point goes to the smallest box around it that suits its level.

    Boxes are painted onto the grids, so memory does not grow with points times boxes.
    """
    height, width = photo.pixels.shape[:2]
    grids = [
        np.stack(
            np.meshgrid(*((np.arange(-(-side // stride)) + 0.5) * stride for side in (width, height))), -1
        )
        for stride in strides
    ]
    owners = [np.full(grid.shape[:2], BACKGROUND) for grid in grids]
    limits = [0, *(LEVEL_REACH * stride for stride in strides[:-1]), math.inf]
    for box in photo.ignored:
        for owner, stride in zip(owners, strides, strict=True):
            owner[cells_within(box, stride)] = IGNORED

    sides = photo.boxes[:, 2:] - photo.boxes[:, :2]
    for index in np.argsort(-sides.prod(1), kind="stable"):
        box, longest = photo.boxes[index], sides[index].max()
        for level, stride in enumerate(strides):
            if longest > limits[level] and longest / 2 <= limits[level + 1]:
                cells = cells_within(box, stride)
                reach = np.maximum(grids[level][cells] - box[:2], box[2:] - grids[level][cells]).max(-1)
                owners[level][cells][(reach > limits[level]) & (reach <= limits[level + 1])] = index
    # A box smaller than the stride may hold no point: it takes its nearest.
    for index in np.setdiff1d(np.arange(len(sides)), np.concatenate(owners, axis=None)):
        column, row = ((photo.boxes[index, :2] + sides[index] / 2) // strides[0]).astype(int)
        owners[0][row, column] = index

    labels = np.concatenate(owners, axis=None)
    positive = labels >= 0
    boxes, centreness = np.zeros((len(labels), 4), np.float32), np.zeros(len(labels), np.float32)
    boxes[positive] = photo.boxes[labels[positive]]
    labels[positive] = photo.labels[labels[positive]]
    points = np.concatenate([grid.reshape(-1, 2) for grid in grids])[positive]
    # The floor of one pixel gives a point just outside its tiny box something to learn.
    before, after = np.maximum(points - boxes[positive, :2], 1), np.maximum(boxes[positive, 2:] - points, 1)
    centreness[positive] = np.sqrt((np.minimum(before, after) / np.maximum(before, after)).prod(1))
    return labels, boxes, centreness
