"""Large sets of distinct photos for timing, derived from a few real ones.

python -m benchmarks.photo_sets camera OUT COUNT FOLDER...   patchworks, as large as the photos in FOLDER
python -m benchmarks.photo_sets small OUT COUNT FOLDER...    warped photos of 256 px, with copies planted
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.planting import CHANGES, jpeg_quality
from pest_models.datasets.photos import open_photo
from pest_models.progress import track

SIDE = 256
PLANTED_EVERY = 50


def photos_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))


def write_camera_size(out: Path, count: int, folders: list[Path]) -> None:
    """Patches are never enlarged, so that a file costs as much to decode as a real one."""
    random = np.random.default_rng(0)
    pools = [
        [cv2.imread(str(path)) for path in photos_in(folder)[:: 1 + len(photos_in(folder)) // 16]]
        for folder in folders
    ]
    for number in track(range(count), "Writing", count):
        pool = pools[number % len(pools)]
        canvas = np.empty_like(pool[random.integers(len(pool))])
        for strip in np.array_split(canvas, 4):
            for patch in np.array_split(strip, 4, axis=1):
                height, width = patch.shape[:2]
                photo = pool[random.integers(len(pool))]
                top, left = random.integers(0, np.subtract(photo.shape[:2], (height, width)) + 1)
                patch[:] = cv2.flip(photo[top : top + height, left : left + width], random.integers(-1, 2))
        folder = out / f"class{number % len(pools)}"
        folder.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / f"{number:05}.jpg"), canvas, [cv2.IMWRITE_JPEG_QUALITY, 88])


def write_small(out: Path, count: int, folders: list[Path]) -> None:
    """Each is turned and bent into a new leaf on the same background. `N-copy.jpg` is a copy of `N.jpg`."""
    random = np.random.default_rng(0)
    paths = [path for folder in folders for path in photos_in(folder)]
    pool = [np.asarray(open_photo(path).resize((SIDE, SIDE))) for path in paths]
    grid = np.stack(np.meshgrid(*[np.arange(SIDE, dtype=np.float32) - SIDE / 2] * 2), axis=-1)
    kinds = list(CHANGES)
    for number in track(range(count), "Writing", count):
        if number % PLANTED_EVERY == PLANTED_EVERY - 1:
            continue  # its place is taken by a copy
        bend = cv2.resize(
            random.normal(0, 14, (5, 5, 2)).astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC
        )
        turn = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), random.uniform(0.8, 1.05)) + np.array(
            [0, 0, SIDE / 2]
        )
        chosen = random.integers(len(pool))
        where = cv2.transform(grid + bend, turn)
        image = Image.fromarray(
            cv2.remap(pool[chosen], where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        )
        folder = out / paths[chosen].parent.name
        folder.mkdir(parents=True, exist_ok=True)
        image.save(folder / f"{number:06}.jpg", quality=85)
        if number % PLANTED_EVERY == 0:
            kind = kinds[number // PLANTED_EVERY % len(kinds)]
            copy = CHANGES[kind](image, random)
            copy.save(folder / f"{number:06}-copy.jpg", quality=jpeg_quality(kind, random))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["camera", "small"])
    parser.add_argument("out", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    write = write_camera_size if arguments.kind == "camera" else write_small
    write(arguments.out, arguments.count, arguments.folders)
