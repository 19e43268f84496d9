"""Sparing a CPU's memory: a batch is worked through a few photos at a time, and large maps are not kept.

At 112x112x64 one photo's map is 3 MB and a batch's is 100 MB. On a CPU the first stays in cache and is reused
by the allocator; the second is fetched from memory and faulted in afresh for every operation.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

VALUES_IN_A_PIECE = 2**21
MOST_VALUES_KEPT = 2**23


def pieces(*batches: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Matching slices of `batches`, sized by the first. A GPU and a traced graph take the batch whole."""
    first = batches[0]
    if first.device.type != "cpu" or torch.jit.is_tracing() or first.numel() <= VALUES_IN_A_PIECE:
        return iter([batches])
    photos = max(1, VALUES_IN_A_PIECE // first[0].numel())
    return zip(*(batch.split(photos) for batch in batches), strict=True)


def in_pieces(function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
    """`function(*batches)`, which treats each photo alone. Between pieces only the inputs are kept."""
    parts = list(pieces(*batches))
    if len(parts) == 1:
        return function(*batches)
    if not torch.is_grad_enabled():
        return torch.cat([function(*part) for part in parts])
    return torch.cat([checkpoint(function, *part, use_reentrant=False) for part in parts])


def sparingly(block: nn.Module, features: Tensor) -> Tensor:
    """`block(features)`. What a large input makes inside it is worked out again for the backward pass."""
    if not (features.requires_grad and features.device.type == "cpu" and features.numel() > MOST_VALUES_KEPT):
        return block(features)
    contexts = nullcontext(), statistics_held(block)
    return checkpoint(block, features, use_reentrant=False, context_fn=lambda: contexts)


@contextmanager
def statistics_held(block: nn.Module) -> Iterator[None]:
    """A second pass must not move batch norm's running statistics again."""
    momenta = {norm: norm.momentum for norm in block.modules() if isinstance(norm, nn.BatchNorm2d)}
    for norm in momenta:
        norm.momentum = 0.0
    try:
        yield
    finally:
        for norm, momentum in momenta.items():
            norm.momentum = momentum
