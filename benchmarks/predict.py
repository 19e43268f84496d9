"""`pestflow predict` from a cold start, and its peak memory as the photos grow in number.

python -m benchmarks.predict MODEL PHOTOS [--counts 500 10000] [--side PIXELS]

The many photos are links to those in PHOTOS. --side cuts those to a square first. Small photos are quicker,
and the stricter test: they need less memory themselves, so growth shows sooner.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from benchmarks.photo_sets import photos_in
from pest_models.datasets.photos import open_photo

COMMAND = Path(sys.executable).with_name("pestflow")
REPEATS, DISTINCT_PHOTOS = 5, 100


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds and peak resident megabytes of one command."""
    started = time.perf_counter()
    process = subprocess.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"pestflow {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def cropped(photos: list[Path], side: int, folder: Path) -> list[Path]:
    for number, photo in enumerate(photos):
        image = open_photo(photo)
        left, top = (image.width - side) // 2, (image.height - side) // 2
        image.crop((left, top, left + side, top + side)).save(folder / f"{number}.jpg", quality=92)
    return sorted(folder.glob("*.jpg"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--counts", type=int, nargs="*", default=[500, 10_000])
    parser.add_argument("--side", type=int)
    options = parser.parse_args()
    photos = photos_in(options.photos)[:DISTINCT_PHOTOS]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        one_photo = ("predict", options.model, photos[0], "--out", scratch / "one")
        for title, arguments in (("--help", ("--help",)), ("one photo", one_photo)):
            seconds = statistics.median(measure(*arguments)[0] for _ in range(REPEATS))
            print(f"{title:>14}  {seconds:7.2f} s  (median of {REPEATS})", flush=True)
        if options.side:
            photos = cropped(photos, options.side, scratch)
        peaks = []
        for count in options.counts:
            folder = scratch / str(count)
            folder.mkdir()
            for number, photo in zip(range(count), cycle(photos)):
                (folder / f"{number}{photo.suffix}").symlink_to(photo.resolve())
            seconds, peak = measure("predict", options.model, folder, "--out", scratch / f"out-{count}")
            peaks.append(peak)
            print(f"{count:7,} photos  {seconds:7.2f} s  {peak:5.0f} MB  {peak / peaks[0]:.2f}x", flush=True)


if __name__ == "__main__":
    main()
