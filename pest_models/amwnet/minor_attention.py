"""MinorAttention (TPSAO-AMWNet, Eq. 10-13): outlook attention over 3x3 windows.

Unfolding, attending and folding add up to one 5x5 filter that differs by position and head. Applying that
filter needs no unfolded copy of the values, which would be nine times their size.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

HEADS = 4
WINDOW = list(product(range(3), repeat=2))
FILTER = list(product(range(5), repeat=2))


class MinorAttention(nn.Module):
    """(N, H, W, width) to the same shape."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.value = nn.Linear(width, width, bias=False)
        self.attend = nn.Linear(width, HEADS * 81)
        self.project = nn.Linear(width, width)
        self.dropout = nn.Dropout(0.1)

    def forward(self, x: Tensor) -> Tensor:
        batch, height, width, channels = x.shape
        # Positions go last, so that the softmax over nine logits runs along rows of pixels.
        columns = x.flatten(1, 2).transpose(1, 2)
        scale = (self.value.in_features // HEADS) ** -0.5
        weight, bias = scale * self.attend.weight, scale * self.attend.bias[:, None]
        logits = torch.baddbmm(bias, weight.expand(batch, -1, -1), columns)  # Eq. 11
        logits = logits.view(-1, 9, 9, height, width)
        values = torch.bmm(self.value.weight.expand(batch, -1, -1), columns)
        values = values.view(-1, channels // HEADS, height, width)
        if torch.jit.is_tracing():
            attended = filtered(padded(values), traceable_filters(logits))
        else:
            attended = Outlook.apply(values, logits.softmax(2, dtype=logits.dtype))  # Eq. 12
        rows = attended.view(batch, channels, -1).transpose(1, 2)
        projected = torch.baddbmm(self.project.bias, rows, self.project.weight.T.expand(batch, -1, -1))
        return self.dropout(projected.view(x.shape))  # Eq. 13


class Outlook(torch.autograd.Function):
    """Fold(attention @ Unfold(values)), for values (M, C, H, W) and attention (M, 9, 9, H, W).

    Autograd would answer each of the slices below with a zero-filled copy of the whole tensor.
    """

    @staticmethod
    def forward(context: Any, values: Tensor, attention: Tensor) -> Tensor:
        count, _, height, width = values.shape
        bordered = attention.new_zeros(count, 5, 5, height + 2, width + 2)
        for place, (row, column) in enumerate(WINDOW):
            share_of(bordered, row, column).add_(attention[:, place].unflatten(1, (3, 3)))
        values, filters = padded(values), bordered[..., 1:-1, 1:-1]
        context.save_for_backward(values, filters)
        return filtered(values, [filters[:, row, column, None] for row, column in FILTER])

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        values, filters = context.saved_tensors
        gradient = gradients[0].contiguous()
        count, _, height, width = gradient.shape
        to_values, scratch = torch.zeros_like(values), torch.empty_like(gradient)
        to_bordered = gradient.new_zeros(count, 5, 5, height + 2, width + 2)
        for row, column in FILTER:
            under_tap(to_values, row, column).addcmul_(gradient, filters[:, row, column, None])
            torch.mul(gradient, under_tap(values, row, column), out=scratch)
            to_bordered[:, row, column, 1:-1, 1:-1] = scratch.sum(1)
        to_attention = torch.stack([share_of(to_bordered, row, column) for row, column in WINDOW], 1)
        return under_tap(to_values, 2, 2), to_attention.flatten(2, 3)


def padded(values: Tensor) -> Tensor:
    return functional.pad(values, (2, 2, 2, 2))


def under_tap(padded_values: Tensor, row: int, column: int) -> Tensor:
    return padded_values[..., row : row - 4 or None, column : column - 4 or None]


def share_of(bordered: Tensor, row: int, column: int) -> Tensor:
    """The taps and positions of the filters that a window's place (row, column) contributes to."""
    taps = bordered[:, 2 - row : 5 - row, 2 - column : 5 - column]
    return taps[..., row : row - 2 or None, column : column - 2 or None]


def filtered(padded_values: Tensor, taps: Sequence[Tensor]) -> Tensor:
    result = under_tap(padded_values, 0, 0) * taps[0]
    for (row, column), tap in zip(FILTER[1:], taps[1:], strict=True):
        seen = under_tap(padded_values, row, column)
        # A traced addcmul also multiplies by its `value`, which is one more pass.
        result = result + seen * tap if torch.jit.is_tracing() else result.addcmul_(seen, tap)
    return result


def traceable_filters(logits: Tensor) -> list[Tensor]:
    """Eq. 12 and the filters of `Outlook.forward`, from steps that ONNX Runtime is quick at.

    Its softmax over a short axis, and its writes into slices, each take longer than the whole trunk.
    """
    taps: dict[tuple[int, ...], Tensor] = {}
    for of_place, (row, column) in zip(logits.unbind(1), WINDOW, strict=True):
        odds = (of_place - of_place.amax(1, keepdim=True)).exp()
        share = functional.pad(odds / odds.sum(1, keepdim=True), (column - 1, 1 - column, row - 1, 1 - row))
        for weight, (down, right) in zip(share.split(1, 1), WINDOW, strict=True):
            tap = (2 - row + down, 2 - column + right)
            taps[tap] = taps[tap] + weight if tap in taps else weight
    return [taps[tap] for tap in FILTER]
