"""WfrLoss (TPSAO-AMWNet, Eq. 17-19): weighted focal loss plus the norm of the logits."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from pest_models.errors import PestflowError

PAPER_WEIGHTS = {
    "anthracnose": 1.0,
    "phytophthorablight": 1.3,
    "healthy": 1.0,
    "bacterialspot": 1.0,
    "mosaicvirus": 1.2,
}


def wfr_loss(logits: Tensor, labels: Tensor, *, weights: Tensor, gamma: float, beta: float) -> Tensor:
    """The mean over a batch. `weights` has a value for each class."""
    log_true = logits.log_softmax(1).gather(1, labels[:, None])[:, 0]
    # Without the floor, a gamma below 1 has an infinite slope at a perfect answer.
    doubt = (-log_true.expm1()).clamp_min(torch.finfo(logits.dtype).tiny)
    focal = -weights[labels] * doubt**gamma * log_true  # Eq. 17
    return (focal + beta * logits.norm(dim=1)).mean()  # Eq. 18, 19


def poly_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Poly-1, which the paper compares WfrLoss with: cross-entropy plus the doubt in the right class."""
    log_true = logits.log_softmax(1).gather(1, labels[:, None])
    return (-log_true - log_true.expm1()).mean()


def class_weights(
    classes: Sequence[str], labels: np.ndarray, chosen: Mapping[str, float] | None
) -> list[float]:
    """Those `chosen` by name; else the paper's, for its five classes; else higher for rarer classes."""
    if chosen is not None:
        if unknown := sorted(set(chosen) - set(classes)):
            raise PestflowError(
                f"model.class_weights: there is no class {unknown[0]!r}; the classes are {', '.join(classes)}"
            )
        return [chosen.get(name, 1.0) for name in classes]
    plain_names = [re.sub(r"[\W_]", "", name.casefold()) for name in classes]
    if sorted(plain_names) == sorted(PAPER_WEIGHTS):
        return [PAPER_WEIGHTS[name] for name in plain_names]
    counts = np.bincount(labels, minlength=len(classes)).clip(min=1)
    return np.sqrt(counts.max() / counts).tolist()
