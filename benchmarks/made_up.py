"""Drawn photos, for checks and timings in which the content does not matter."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from pest_models.datasets.sample import write_leaves
from pest_models.datasets.tables import CORNERS, USED, Dataset

COLOURS = {"pale": (200, 240, 240), "red": (40, 40, 230)}


def dots(folder: Path, counts: dict[str, list[int]], size: tuple[int, int], side: int) -> Dataset:
    """For each split, a photo of `size` for each count of dots, `side` pixels across and none overlapping."""
    random = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    images, boxes = [], []
    columns, rows = (length // (side + 2) for length in size)
    for split, numbers in counts.items():
        for index, count in enumerate(numbers):
            name = f"{split}{index}.jpg"
            pixels = cv2.resize(random.integers(40, 120, (9, 12, 3), dtype=np.uint8), size)
            for order, cell in enumerate(random.choice(columns * rows, count, replace=False)):
                x, y = cell % columns * (side + 2) + 1, cell // columns * (side + 2) + 1
                label = list(COLOURS)[order % 2]
                cv2.circle(pixels, (int(x + side // 2), int(y + side // 2)), side // 2, COLOURS[label], -1)
                boxes.append((name, label, float(x), float(y), float(x + side), float(y + side)))
            cv2.imwrite(str(folder / name), pixels)
            images.append({"path": name, "file": name, "hash": name, "group": name, "split": split})
    return Dataset(
        pd.DataFrame(images).assign(width=size[0], height=size[1], label="", status=USED),
        pd.DataFrame(boxes, columns=["path", "label", *CORNERS]).assign(difficult=False, crowd=False),
        pd.DataFrame(),
        folder,
    )


def leaves(folder: Path, **sizes: int) -> Dataset:
    """The sample's leaves, with every fourth held out for validation."""
    write_leaves(folder, **sizes)
    names = sorted(file.relative_to(folder).as_posix() for file in folder.glob("*/*.jpg"))
    images = pd.DataFrame(dict.fromkeys(("path", "file", "hash", "group"), names)).assign(
        label=[Path(name).parent.name for name in names],
        split=np.where(np.arange(len(names)) % 4, "train", "val"),
        status=USED,
    )
    return Dataset(images, pd.DataFrame(columns=["path", "label"]), pd.DataFrame(), folder)
