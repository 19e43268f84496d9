"""`pestflow inspect` beside CleanVision's full check, and reading plus duplicate search beside PHash.

python -m benchmarks.inspect_speed FOLDER      (benchmarks.photo_sets makes a folder)

The first pair are whole processes. The second pair are timed after their imports. No cache is warm but the
operating system's.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.duplicates import pestflow_pairs, phash_pairs
from benchmarks.photo_sets import photos_in

PESTFLOW = Path(sys.executable).with_name("pestflow")
CLEANVISION = (
    "import sys, cleanvision; cleanvision.Imagelab(data_path=sys.argv[1]).find_issues(verbose=False)"
)


def timed(work: Callable[[], object]) -> dict[str, float]:
    start, processor = time.perf_counter(), sum(os.times()[:4])
    work()
    return {"seconds": time.perf_counter() - start, "CPU seconds": sum(os.times()[:4]) - processor}


def main(folder: Path) -> None:
    import imagededup.methods  # noqa: F401  (it imports torch, which is not what is being timed)

    sizes = [len(photo.read_bytes()) for photo in photos_in(folder)]
    print(f"{len(sizes)} photos, {sum(sizes) / 1e6:.0f} MB, {os.cpu_count()} cores")
    run = partial(subprocess.run, check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as out:
        races = [
            {
                "pestflow inspect": partial(run, [PESTFLOW, "inspect", folder, "--out", out]),
                "CleanVision, every check": partial(run, [sys.executable, "-c", CLEANVISION, folder]),
            },
            {
                "pestflow, reading and duplicates": partial(pestflow_pairs, folder),
                "imagededup PHash": partial(phash_pairs, folder),
            },
        ]
        for race in races:
            table = pd.DataFrame({name: timed(work) for name, work in race.items()}).T
            table.loc["times faster"] = table.iloc[1] / table.iloc[0]
            print(table.round(1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
