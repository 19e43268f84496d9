"""TD-Det for tiny objects and small budgets: a light trunk, one output level, and quality-aware scores."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pest_models.tddet.boxes import Annotated, area, cells_within, overlap_and_union
from pest_models.tddet.paper import PRIOR_LOGIT
from pest_models.tddet.pyramid import TopDown, by_point, grid_points
from pest_models.tddet.settings import DetectorSettings
from pest_models.tddet.tfpn import TFPN, resize
from pest_models.training.device import divisor

COARSEST_STRIDE = 16
NEIGHBOURHOOD = 4  # a box picks its positives among the 4 x 4 points nearest its centre
POSITIVES = 4
BOX_WEIGHT = 2.0


class Targets(NamedTuple):
    """The boxes of a whole batch, in one list."""

    boxes: Tensor  # (n, 4)
    labels: Tensor  # (n,)
    candidates: Tensor  # (n, 16): nearby points, as indices into the batch's N * P
    nearness: Tensor  # (n, 16): from 1 at the box's centre towards 0
    counted: Tensor  # (N * P,): false under ignored boxes


class FastTDDet(nn.Module):
    def __init__(self, settings: DetectorSettings, classes: int) -> None:
        super().__init__()
        width, self.stride, self.box_size = settings.width, settings.finest_stride, settings.box_size
        strides = [stride for stride in (4, 8, COARSEST_STRIDE) if stride >= self.stride]
        self.top_down = TopDown(settings, strides)
        self.tfpn = None
        if settings.tfpn:
            region = settings.crop_size // COARSEST_STRIDE
            self.tfpn = TFPN(width=width, levels=len(strides), fuse_at=-1, heads=2, region=region)
        layers = [
            (nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True))
            for _ in range(2)
        ]
        self.tower = nn.Sequential(*(layer for block in layers for layer in block))
        self.output = nn.Conv2d(width, 4 + classes, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([0.0] * 4 + [PRIOR_LOGIT] * classes))

    def forward(self, photos: Tensor) -> tuple[Tensor, Tensor]:
        """Class logits (N, P, C) and boxes (N, P, 4)."""
        levels = self.top_down(photos)
        finest = levels[0] if self.tfpn is None else levels[0] + resize(self.tfpn(levels), levels[0])
        rows = by_point(self.output(self.tower(finest)))
        # A centre and a size, not distances to the edges: the point need not lie inside a tiny box.
        centres = grid_points(finest, self.stride) + rows[..., :2] * (self.box_size / 2)
        halves = rows[..., 2:4].clamp(-4, 4).exp() * (self.box_size / 2)
        return rows[..., 4:], torch.cat([centres - halves, centres + halves], -1)

    def detect(self, photos: Tensor) -> tuple[Tensor, Tensor]:
        logits, boxes = self(photos)
        return boxes, logits.sigmoid()

    def targets(self, crops: list[Annotated]) -> Targets:
        side = len(crops[0].pixels) // self.stride
        counted = np.ones((len(crops), side, side), bool)
        for cells, crop in zip(counted, crops, strict=True):
            for box in crop.ignored:
                cells[cells_within(box, self.stride)] = False
        boxes = np.concatenate([crop.boxes for crop in crops]).astype(np.float32)
        crop_of_box = np.repeat(np.arange(len(crops)), [len(crop.boxes) for crop in crops])
        centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
        first = np.rint(centres / self.stride - NEIGHBOURHOOD / 2).astype(int).clip(0, side - NEIGHBOURHOOD)
        cells = first[:, None] + np.indices((NEIGHBOURHOOD, NEIGHBOURHOOD)).reshape(2, -1).T  # (n, 16, xy)
        offsets = ((cells + 0.5) * self.stride - centres[:, None]) / np.maximum(halves, self.stride)[:, None]
        arrays = (
            boxes,
            np.concatenate([crop.labels for crop in crops]),
            (crop_of_box[:, None] * side + cells[..., 1]) * side + cells[..., 0],
            np.exp(-np.square(offsets).sum(-1)).astype(np.float32),
            counted.ravel(),
        )
        return Targets(*map(torch.from_numpy, arrays))

    def loss(self, network: nn.Module, photos: Tensor, targets: Targets) -> Tensor:
        """`network` is this module as the training loop wraps it."""
        logits, boxes = (output.flatten(0, 1) for output in network(photos))
        points, won = choose_positives(targets)
        predicted, wanted = boxes[points], targets.boxes[:, None]
        overlap, union = overlap_and_union(predicted, wanted)
        hull = area(
            torch.maximum(predicted[..., 2:], wanted[..., 2:])
            - torch.minimum(predicted[..., :2], wanted[..., :2])
        )
        giou_loss = 1 - overlap / union + (hull - union) / hull
        iou = (overlap / union).detach()
        slots = (points * logits.shape[1] + targets.labels[:, None]).flatten()
        quality = logits.new_zeros(logits.numel()).index_add(0, slots, (iou * won).flatten()).view_as(logits)
        entropy = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
        weight = (logits.sigmoid() - quality).square()
        focal = entropy * weight * (targets.counted[:, None] | (quality > 0))
        return (focal.sum() + BOX_WEIGHT * (giou_loss * won).sum()) / divisor(won.sum(), 16)


def choose_positives(targets: Targets) -> tuple[Tensor, Tensor]:
    """Each box's nearest points (n, POSITIVES), and whether it won each from the other boxes that want it."""
    nearness, picks = targets.nearness.topk(POSITIVES, dim=1)
    points = targets.candidates.gather(1, picks)
    ranks = nearness.flatten().argsort(stable=True).argsort()
    best_claim = ranks.new_zeros(len(targets.counted)).scatter_reduce(0, points.flatten(), ranks, "amax")
    return points, best_claim[points] == ranks.view_as(points)
