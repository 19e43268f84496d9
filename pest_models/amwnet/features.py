"""What a network's frozen front makes of photos, worked out once for each view."""

from collections.abc import Iterator

import numpy as np
import torch
from timm.layers import Attention
from torch import Tensor, nn

from pest_models.amwnet.network import Back
from pest_models.amwnet.photos import Photos
from pest_models.progress import track
from pest_models.training.device import cpu_has_bfloat16, side_by_side

MOST_BYTES_KEPT = 2**31  # past this the front is run at every step, on the same views
PHOTOS_AT_ONCE = 8
MOST_TOKENS_UNFUSED = 600  # unfused attention takes memory by their square


class Features:
    """`views` is None where nothing is frozen: each epoch then sees a new view, and nothing is kept."""

    def __init__(self, photos: Photos, front: nn.Module, views: int | None) -> None:
        self.photos, self.front, self.views = photos, front, views
        self.device = next(front.buffers()).device
        self.kept: Tensor | None = None
        self.cpu_bfloat16 = self.unfused = False
        if views is None:
            return
        first = self.through_front(photos.batch([0], [0]))[0]
        # It more than halves a transformer's time, and does nothing for small convolutions.
        self.cpu_bfloat16 = self.device.type == "cpu" and first.ndim == 2 and cpu_has_bfloat16()
        self.unfused = self.cpu_bfloat16 and len(first) <= MOST_TOKENS_UNFUSED
        self.choose_attention(front)
        if views * len(photos) * first.numel() * 2 > MOST_BYTES_KEPT:
            return
        kept = torch.empty(views, len(photos), *first.shape, dtype=torch.half)
        work = [(view, indices) for view in range(views) for indices in in_batches(np.arange(len(photos)))]

        def keep(batch: tuple[int, np.ndarray]) -> None:
            view, indices = batch
            kept[batch] = self.through_front(photos.batch(indices, [view] * len(indices))).cpu().half()

        list(track(side_by_side(keep, work, self.device), "Running the frozen blocks", len(work)))
        self.kept = kept

    def choose_attention(self, network: nn.Module) -> None:
        """torch's fused attention makes no use of a CPU's bfloat16; timm's two plain products do."""
        for module in network.modules():
            if self.unfused and isinstance(module, Attention):
                module.fused_attn = False  # type: ignore[misc]

    def fetch(self, indices: np.ndarray, epochs: np.ndarray) -> Tensor:
        """The part of the work that a loader's process can do; `finish` does the rest."""
        views = epochs % self.views if self.views else epochs
        return self.photos.batch(indices, views) if self.kept is None else self.kept[views, indices]

    def finish(self, fetched: Tensor) -> Tensor:
        fetched = fetched.to(self.device)
        features = (self.through_front(fetched) if self.kept is None else fetched).float()
        return features.contiguous(memory_format=torch.channels_last) if features.ndim == 4 else features

    @torch.no_grad()
    def through_front(self, photos: Tensor) -> Tensor:
        with self.fast_precision():
            return self.front(photos.to(self.device))

    def fast_precision(self) -> torch.autocast:
        if self.cpu_bfloat16:
            return torch.autocast("cpu", torch.bfloat16)
        return torch.autocast("cuda", torch.float16, enabled=self.device.type == "cuda")

    def embeddings(self, back: Back, indices: np.ndarray | None = None) -> Tensor:
        """Of each photo's first view, by `back` in eval mode."""

        def embed(batch: np.ndarray) -> Tensor:
            with torch.no_grad(), self.fast_precision():
                return back.embed(self.finish(self.fetch(batch, 0 * batch))).float()

        batches = in_batches(np.arange(len(self.photos)) if indices is None else indices)
        return torch.cat(list(side_by_side(embed, batches, self.device)))


def in_batches(indices: np.ndarray) -> Iterator[np.ndarray]:
    return (indices[start : start + PHOTOS_AT_ONCE] for start in range(0, len(indices), PHOTOS_AT_ONCE))
