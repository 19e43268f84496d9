"""Planted duplicates found, and distinct photos dropped, beside CleanVision and imagededup's PHash.

python -m benchmarks.duplicates FOLDER [--same PATTERN]

pestflow's thresholds were chosen on the photos at even positions, so copies are planted of the others.
Every file gets a random name first. Photos in whose names PATTERN finds the same text are known copies.
"""

import argparse
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.photo_sets import photos_in
from benchmarks.planting import CHANGES, jpeg_quality
from pest_models.datasets.curation import curate
from pest_models.datasets.duplicates import connected
from pest_models.datasets.intake import read_sources
from pest_models.datasets.photos import open_photo
from pest_models.datasets.settings import DataSettings

Pairs = list[tuple[str, str]]


def pestflow_pairs(folder: Path) -> Pairs:
    settings = DataSettings(sources=(str(folder),))
    with tempfile.TemporaryDirectory() as cache:
        images = curate(read_sources(settings, None, Path(cache)), settings, seed=0).images
    copies = images[images.duplicate_of != ""]
    return list(zip(copies.path, copies.duplicate_of, strict=True))


def cleanvision_pairs(folder: Path) -> Pairs:
    from cleanvision import Imagelab

    lab = Imagelab(data_path=str(folder), verbose=False)
    kinds = ("exact_duplicates", "near_duplicates")
    lab.find_issues({kind: {} for kind in kinds}, verbose=False)
    return [(first, other) for kind in kinds for first, *rest in lab.info[kind]["sets"] for other in rest]


def phash_pairs(folder: Path) -> Pairs:
    from imagededup.methods import PHash

    found = PHash(verbose=False).find_duplicates(image_dir=str(folder), recursive=True)
    return [(name, other) for name, others in found.items() for other in others]


TOOLS: dict[str, Callable[[Path], Pairs]] = {
    "pestflow": pestflow_pairs,
    "CleanVision": cleanvision_pairs,
    "PHash": phash_pairs,
}


def plant(photos: list[Path], each: int, same: str, seed: int, out: Path) -> pd.DataFrame:
    """A row for each file written, which is named by its row: its `kind`, `original` row and true `scene`."""
    random = np.random.default_rng(seed)
    kinds = ["exact", *CHANGES] * each
    chosen = np.resize(random.permutation(np.arange(1, len(photos), 2)), len(kinds))
    names = random.permutation(len(photos) + len(kinds))
    rows = []
    for name, original, kind in zip(
        names, [*range(len(photos)), *chosen], [""] * len(photos) + kinds, strict=True
    ):
        photo, file = photos[original], out / f"{name}.jpg"
        if kind in CHANGES:
            CHANGES[kind](open_photo(photo), random).save(file, quality=jpeg_quality(kind, random))
        else:
            shutil.copyfile(photo, file)
        shared = re.search(same, photo.name) if same else None
        rows.append({"kind": kind, "original": names[original], "scene": shared[0] if shared else str(photo)})
    return pd.DataFrame(rows, index=names).sort_index()


def score(files: pd.DataFrame, pairs: Pairs) -> dict[str, str]:
    sets = connected(len(files), [(int(Path(a).stem), int(Path(b).stem)) for a, b in pairs])
    files = files.assign(set=sets, found=sets == sets[files.original])
    planted, real = files[files.kind != ""], files[files.kind == ""]
    scores = {kind: f"{found:.1%}" for kind, found in planted.groupby("kind").found.mean().items()}
    scores[f"all {len(planted)} planted"] = f"{planted.found.mean():.1%}"
    pieces = real.drop_duplicates(["set", "scene"])
    if known := len(real) - real.scene.nunique():
        scores[f"{known} known copies found"] = str(len(real) - len(pieces))
    scores[f"{real.scene.nunique()} distinct, dropped"] = str(len(pieces) - real.set.nunique())
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--same", default="")
    parser.add_argument("--each", type=int, default=50, help="copies of each kind")
    parser.add_argument("--seed", type=int, default=8)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        files = plant(
            photos_in(arguments.folder), arguments.each, arguments.same, arguments.seed, Path(scratch)
        )
        print(pd.DataFrame({name: score(files, TOOLS[name](Path(scratch))) for name in arguments.tools}))
