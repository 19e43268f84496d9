"""Training photos with their boxes. A box is xmin, ymin, xmax, ymax in pixels."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Annotated:
    pixels: np.ndarray  # (H, W, 3) uint8
    boxes: np.ndarray  # (n, 4)
    labels: np.ndarray  # (n,) class indices
    ignored: np.ndarray  # (m, 4): neither insect nor background


def cells_within(box: np.ndarray, stride: int) -> tuple[slice, slice]:
    """The rows and columns of a grid whose points lie strictly inside `box`."""
    left, top = (max(math.floor(edge / stride + 0.5), 0) for edge in box[:2])
    right, bottom = (max(math.ceil(edge / stride - 0.5), 0) for edge in box[2:])
    return slice(top, bottom), slice(left, right)


def overlap_and_union(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The two areas of Eq. 6, for boxes (..., 4) taken in pairs."""
    shared = torch.minimum(first[..., 2:], second[..., 2:]) - torch.maximum(first[..., :2], second[..., :2])
    overlap = area(shared.clamp(min=0))
    return overlap, area(first[..., 2:] - first[..., :2]) + area(
        second[..., 2:] - second[..., :2]
    ) - overlap + 1e-9


def area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]  # `prod` has a slow gradient where a side is zero
