"""Muon (Jordan et al., 2024): momentum, with each weight matrix's step made nearly orthogonal.

timm's and torch's work in bfloat16, which on a CPU without it takes twice as long as the rest of a step.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
QUINTIC = (3.4445, -4.7750, 2.0315)  # five rounds of it take singular values to about 1
ADAMW_STEP = 0.2  # the usual root mean square of AdamW's step, so that one rate suits both


class Muon(torch.optim.AdamW):
    """Biases, norms and depthwise filters mix no channels, and are left to AdamW."""

    def __init__(self, network: nn.Module, rate: float, weight_decay: float) -> None:
        weights = list(network.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in weights if is_matrix(weight)]},
            {"params": [weight for weight in weights if weight.ndim > 1 and not is_matrix(weight)]},
            {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
        ]
        super().__init__(groups, rate, betas=(0.9, 0.99), weight_decay=weight_decay, foreach=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        matrices = self.param_groups[0]
        for weight in matrices["params"]:
            if weight.grad is None:
                continue
            # AdamW expects a `step` in every state that it loads.
            state = self.state[weight] or {"step": torch.zeros(()), "exp_avg": torch.zeros_like(weight)}
            self.state[weight] = state
            direction = orthogonalised(state["exp_avg"].lerp_(weight.grad, 1 - MOMENTUM).flatten(1))
            length = matrices["lr"] * ADAMW_STEP * math.sqrt(max(direction.shape))
            weight.mul_(1 - matrices["lr"] * matrices["weight_decay"])
            weight.sub_(direction.reshape(weight.shape), alpha=length)
            weight.grad = None  # so that AdamW passes over it
        return super().step(closure)


def is_matrix(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(weight.shape[:2]) > 1


def orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz: the same singular vectors, for less than an SVD costs."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
