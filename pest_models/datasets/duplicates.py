"""Which photos are copies of each other, and which are second shots of the same scene.

`lookalikes` proposes pairs, `alignment` measures them, and the thresholds here decide.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pest_models.datasets import signatures
from pest_models.datasets.alignment import Overlay, overlay, rough_warp
from pest_models.datasets.cores import on_every_core
from pest_models.datasets.lookalikes import LayoutIndex

COPY_AGREEMENT = 0.9
COPY_BLEMISH = 2.5
COPY_TILT = 0.01
SHOT_AGREEMENT = 0.55
MAX_ROUNDS = 6


class Link(NamedTuple):
    outer: int
    inner: int
    transform: np.ndarray  # as in `Overlay`
    is_copy: bool  # otherwise a near-identical shot


def find_links(hashes: Sequence[str], photos: Sequence[bytes]) -> list[Link]:
    """Enough links between positions in `photos` (signatures) to connect those that belong together."""
    first: dict[str, int] = {}
    links = [
        Link(first[digest], position, np.eye(3), True)
        for position, digest in enumerate(hashes)
        if first.setdefault(digest, position) != position
    ]
    # In order of content, so that renaming files changes nothing.
    distinct = [first[digest] for digest in sorted(first)]
    for outer, inner, found in related_pairs([photos[position] for position in distinct]):
        links.append(Link(distinct[outer], distinct[inner], found.transform, is_copy(found)))
    return links


def is_copy(found: Overlay) -> bool:
    return found.agreement >= COPY_AGREEMENT and found.blemish <= COPY_BLEMISH and found.tilt <= COPY_TILT


def related_pairs(photos: Sequence[bytes]) -> Iterator[tuple[int, int, Overlay]]:
    if len(photos) < 2:
        return
    small = np.stack([signatures.small_grey(photo) for photo in photos])
    index = LayoutIndex(small)

    def compare(pair: list[int]) -> Overlay | None:
        outer, inner, window, orientation = pair
        rough = rough_warp(small[outer], small[inner], window, orientation)
        if rough is None:
            return None
        return overlay(signatures.colour(photos[outer]), signatures.colour(photos[inner]), rough, orientation)

    # A photo's closest copies hide its further ones, so those that gained a relative are looked up again.
    families = asking = np.arange(len(photos))
    compared = np.empty(0, np.int64)
    joined: list[tuple[int, int]] = []
    for _ in range(MAX_ROUNDS):
        pairs = index.pairs(asking, families)
        pairs = pairs[~pairs.pair.isin(compared)]
        compared = np.concatenate([compared, pairs.pair])
        rows = pairs[["outer", "inner", "window", "orientation"]].to_numpy().tolist()
        known = len(joined)
        for found, row in zip(on_every_core(compare, rows, "Comparing similar photos"), rows, strict=True):
            if found and found.agreement >= SHOT_AGREEMENT:
                joined.append((row[0], row[1]))
                yield row[0], row[1], found
        if len(joined) == known:
            return
        families, asking = connected(len(photos), joined), np.unique(joined[known:])


def connected(count: int, pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """A number for each of `count` things, equal for those that a chain of `pairs` joins."""
    ends = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(len(pairs), bool), (ends[0], ends[1])), shape=(count, count))
    return connected_components(graph, directed=False)[1]
