"""File-by-file work on every core. Threads are enough: hashing, decoding and I/O release the GIL."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

from pest_models.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_every_core(
    work: Callable[[Item], Result], items: Sequence[Item], title: str, threads: int = CORES
) -> Iterator[Result]:
    """Results in the order of `items`."""
    size = max(1, min(32, len(items) // (threads * 32)))  # a future for each small file would cost as much
    batches = (items[start : start + size] for start in range(0, len(items), size))
    pool = ThreadPoolExecutor(threads)
    try:
        results = pool.map(lambda batch: [work(item) for item in batch], batches)
        yield from track(chain.from_iterable(results), title, len(items)) if items else ()
    finally:
        pool.shutdown(cancel_futures=True)
