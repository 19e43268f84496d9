"""CUDA graphs. A small batch keeps a GPU waiting for Python; a recorded pass does not."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

MOST_SHAPES = 12  # a recording holds a copy of the gradients
UNRECORDED_CALLS = 3  # they warm the kernels up, and a rare shape would not repay its recording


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


class ReplayedPrediction:
    """Records `predict` for each input shape that keeps coming. A call overwrites earlier calls' outputs."""

    def __init__(self, predict: Callable[[Tensor], tuple[Tensor, ...]]) -> None:
        self.predict, self.pool = predict, torch.cuda.graph_pool_handle()
        self.calls: Counter[torch.Size] = Counter()
        self.recorded: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, tuple[Tensor, ...]]] = {}

    def __call__(self, photos: Tensor) -> tuple[Tensor, ...]:
        if photos.shape not in self.recorded:
            self.calls[photos.shape] += 1
            if self.calls[photos.shape] <= UNRECORDED_CALLS or len(self.recorded) == MOST_SHAPES:
                return self.predict(photos)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self.pool, capture_error_mode="thread_local"):
                self.recorded[photos.shape] = graph, photos, self.predict(photos)
        graph, inputs, outputs = self.recorded[photos.shape]
        inputs.copy_(photos)
        graph.replay()
        return outputs
