"""More training images, by flips and random crops, until the whole dataset has an exact size.

The paper expands before it splits, which leaves twins of its test images in training. Here only the
training part grows, its smaller classes first.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash
from PIL import Image

from pest_models.datasets.cache import hash_file
from pest_models.datasets.cores import on_every_core
from pest_models.datasets.photos import open_photo
from pest_models.datasets.tables import Dataset
from pest_models.errors import PestflowError

FLIPS = {"mirror": Image.Transpose.FLIP_LEFT_RIGHT, "flip": Image.Transpose.FLIP_TOP_BOTTOM}
MIN_CROP = 0.8  # of each side
MAX_SIDE = 1024  # no classifier here looks closer, and camera-size copies would fill the disk
MAX_TOTAL = 1_000_000


def expand(dataset: Dataset, total: int | None, seed: int, folder: Path) -> Dataset:
    """New images go in `folder`, under the dataset's root. Their rows have a `parent` and a `recipe`."""
    if total and total > MAX_TOTAL:
        raise PestflowError(f"expand_to is {total:,}; the limit is {MAX_TOTAL:,} images")
    originals = dataset.images.assign(parent="", recipe="")
    train = replace(dataset, images=originals).used("train").images
    missing = (total or 0) - len(dataset.used().images)
    if missing <= 0:
        return replace(dataset, images=originals)
    if train.empty:
        raise PestflowError("there are no training photos to expand")
    folder.mkdir(parents=True, exist_ok=True)
    counts = _children_per_photo(train, missing, seed)
    work = [(parent, count) for parent, count in zip(train.to_dict("records"), counts, strict=True) if count]
    families = on_every_core(
        lambda job: _write_children(job[0], job[1], seed, dataset.root, folder), work, "Expanding"
    )
    children = pd.DataFrame(row for family in families for row in family).astype(originals.dtypes)
    return replace(dataset, images=pd.concat([originals, children], ignore_index=True))


def apply_recipe(image: Image.Image, recipe: str) -> Image.Image:
    """A recipe reads `crop(left top right bottom) mirror flip`: fractions of the sides, then any flips."""
    corners = np.array(re.findall(r"[\d.]+", recipe), float) * (image.size * 2)
    left, top = np.floor(corners[:2]).astype(int).tolist()
    right, bottom = np.ceil(corners[2:]).astype(int).tolist()
    image = image.crop((left, top, right, bottom))
    for name, flip in FLIPS.items():
        if name in recipe:
            image = image.transpose(flip)
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    return image


def _children_per_photo(train: pd.DataFrame, missing: int, seed: int) -> list[int]:
    """Each new image goes to the class that is then smallest, and in it to the photos in turn."""
    sizes = train.label.value_counts().sort_index()
    steps = np.concatenate([np.arange(size, size + missing) for size in sizes])
    extra = np.bincount(np.argsort(steps, kind="stable")[:missing] // missing, minlength=len(sizes))
    each, rest = np.divmod(
        train.label.map(dict(zip(sizes.index, extra, strict=True))), train.label.map(sizes)
    )
    lots = train.hash.map(lambda digest: xxhash.xxh3_64_hexdigest(digest.encode(), seed))
    turn = train.label[lots.sort_values().index].groupby(train.label).cumcount().sort_index()
    return (each + (turn < rest)).tolist()


def _write_children(parent: dict, count: int, seed: int, root: Path, folder: Path) -> list[dict]:
    random = np.random.default_rng(xxhash.xxh3_64_intdigest(parent["hash"].encode(), seed))
    image = open_photo(root / parent["file"], at_least=MAX_SIDE)
    first_flips = random.integers(4)
    rows = []
    for number in range(1, count + 1):
        sides = random.uniform(MIN_CROP, 1, 2)
        start = random.uniform(0, 1 - sides)
        flips = [name for bit, name in enumerate(FLIPS) if (first_flips + number) >> bit & 1]
        recipe = " ".join(["crop({:.3f} {:.3f} {:.3f} {:.3f})".format(*start, *(start + sides)), *flips])
        child = apply_recipe(image, recipe)
        file = folder / f"{parent['hash']}-{number}.jpg"
        child.save(file, quality=95, subsampling=0)
        rows.append(
            parent
            | {"path": f"{parent['path']}#{number}", "parent": parent["path"], "recipe": recipe}
            | {
                "file": file.relative_to(root).as_posix(),
                "hash": hash_file(file),
                "size": file.stat().st_size,
            }
            | {"width": child.width, "height": child.height}
        )
    return rows
