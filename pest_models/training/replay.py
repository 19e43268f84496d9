"""CUDA graphs for training. A small batch keeps a GPU waiting for Python; a recorded pass does not."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

MOST_SHAPES = 12  # a recording holds a copy of the gradients


class Replayed(nn.Module):
    """Records `network`'s forward and backward passes once for each input shape, in bfloat16."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.recorded: dict[torch.Size, Callable[..., Any]] = {}
        self.pool = torch.cuda.graph_pool_handle()  # passes never interleave, so they can share memory

    def forward(self, photos: Tensor) -> Any:
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            if photos.shape not in self.recorded and len(self.recorded) < MOST_SHAPES:
                # Recording replaces a module's forward, so each shape gets a wrapper of its own.
                self.recorded[photos.shape] = torch.cuda.make_graphed_callables(  # type: ignore[assignment]
                    nn.Sequential(self.network), (photos.clone(),), allow_unused_input=True, pool=self.pool
                )
            outputs = self.recorded.get(photos.shape, self.network)(photos)
        return outputs.float() if isinstance(outputs, Tensor) else tuple(part.float() for part in outputs)
