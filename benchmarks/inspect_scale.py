"""How the time and memory of `pestflow inspect` grow from a tenth of a folder to all of it, and then by 1%.

python -m benchmarks.inspect_scale FOLDER      (made by `benchmarks.photo_sets small`)
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.photo_sets import photos_in

PESTFLOW = Path(sys.executable).with_name("pestflow")


def measure(source: Path, out: Path) -> dict[str, object]:
    """Memory is the most that the process and its workers held together."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([PESTFLOW, "inspect", source, "--out", out], stderr=subprocess.PIPE, text=True)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(
                peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)])
            )
            processor = sum(process.cpu_times()[:4])
        time.sleep(0.1)
    seconds, log = time.perf_counter() - start, process.stderr.read()
    if process.returncode:
        raise SystemExit(log)
    images = pd.read_csv(out / "images.csv", keep_default_na=False, dtype=str)
    scene = images.path.str.replace("-copy", "")
    sets = images.duplicate_of.where(images.duplicate_of != "", images.path).groupby(scene)
    planted = sets.size() == 2
    return {
        "photos": len(images),
        "seconds": round(seconds, 1),
        "CPU seconds": round(processor, 1),
        "peak MB": round(peak / 1e6),
        "planted found": f"{(sets.nunique()[planted] == 1).mean():.1%}",
        "distinct dropped": sets.ngroups - sets.first().nunique(),
        "largest group": images.group.value_counts().max(),
    }


def main(folder: Path) -> None:
    photos = sorted(photos_in(folder), key=lambda path: path.name)
    whole = round(len(photos) / 1.01)
    rows = {}
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        scratch, linked = Path(name), 0
        for title, count, out in [("a tenth", whole // 10, "a"), ("all", whole, "b"), ("1% more", None, "b")]:
            for photo in photos[linked:count]:
                link = scratch / "source" / photo.relative_to(folder)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.hardlink_to(photo)
            linked = count or 0
            rows[title] = measure(scratch / "source", scratch / out)
    table = pd.DataFrame(rows).T
    print(table.to_string())
    print(f"Ten times the photos take {table.seconds['all'] / table.seconds['a tenth']:.1f} times as long")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
