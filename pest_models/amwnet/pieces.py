"""Working through a batch a few photos at a time.

At 112x112x64 one photo's map is 3 MB and a batch's is 100 MB. On a CPU the first stays in cache and is reused
by the allocator; the second is fetched from memory and faulted in afresh for every operation.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

VALUES_IN_A_PIECE = 2**21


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
