"""Progress with time left: a bar on a terminal, an occasional line in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track as track_with_bar

Item = TypeVar("Item")

SECONDS_BETWEEN_LINES = 10


def track(items: Iterable[Item], title: str, total: int, done: int = 0) -> Iterator[Item]:
    """Yield `items`, which are what remains of `total` once `done` are finished."""
    if sys.stderr.isatty():
        yield from track_with_bar(
            items, escape(title), total=total, completed=done, console=Console(stderr=True), transient=True
        )
        return
    started = last_line = time.monotonic()
    for count, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if now - last_line >= SECONDS_BETWEEN_LINES:
            last_line = now
            left = timedelta(seconds=round((now - started) / count * (total - done - count)))
            print(f"{title}: {done + count}/{total}, {left} left", file=sys.stderr, flush=True)
