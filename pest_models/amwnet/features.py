"""What a network's frozen front makes of photos, worked out once for each view."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from pest_models.amwnet.network import Back
from pest_models.amwnet.photos import Photos
from pest_models.progress import track
from pest_models.training.device import cpu_has_bfloat16

MOST_BYTES_KEPT = 2**31  # past this the front is run at every step, on the same views
PHOTOS_AT_ONCE = 8


class Features:
    """`views` is None where nothing is frozen: each epoch then sees a new view, and nothing is kept."""

    def __init__(self, photos: Photos, front: nn.Module, views: int | None) -> None:
        self.photos, self.front, self.views = photos, front, views
        self.device = next(front.buffers()).device
        self.kept: Tensor | None = None
        self.cpu_bfloat16 = False
        if views is None:
            return
        first = self.through_front(photos.batch([0], [0]))[0]
        # It more than halves a transformer's time, and does nothing for small convolutions.
        self.cpu_bfloat16 = self.device.type == "cpu" and first.ndim == 2 and cpu_has_bfloat16()
        if views * len(photos) * first.numel() * 2 > MOST_BYTES_KEPT:
            return
        kept = torch.empty(views, len(photos), *first.shape, dtype=torch.half)
        work = [(view, indices) for view in range(views) for indices in in_batches(np.arange(len(photos)))]
        for view, indices in track(work, "Running the frozen blocks", len(work)):
            kept[view, indices] = (
                self.through_front(photos.batch(indices, [view] * len(indices))).cpu().half()
            )
        self.kept = kept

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

    @torch.no_grad()
    def embeddings(self, back: Back, indices: np.ndarray | None = None) -> Tensor:
        """Of each photo's first view, by `back` in eval mode."""
        parts = []
        for batch in in_batches(np.arange(len(self.photos)) if indices is None else indices):
            with self.fast_precision():
                parts.append(back.embed(self.finish(self.fetch(batch, 0 * batch))).float())
        return torch.cat(parts)


def in_batches(indices: np.ndarray) -> Iterator[np.ndarray]:
    return (indices[start : start + PHOTOS_AT_ONCE] for start in range(0, len(indices), PHOTOS_AT_ONCE))
