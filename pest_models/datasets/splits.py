"""Train, validation and test splits, and folds: by whole groups, with each class in proportion."""

from collections import defaultdict

import numpy as np
import pandas as pd
import xxhash

from pest_models.datasets.settings import DataSettings
from pest_models.datasets.tables import SPLITS, Dataset
from pest_models.errors import PestflowError

UNPLACED = -1


def rank(splits: pd.Series) -> pd.Series:
    """Positions in `SPLITS`, so that the larger wins a conflict; `UNPLACED` for anything else."""
    return splits.map({name: place for place, name in enumerate(SPLITS)}).fillna(UNPLACED).astype("int64")


def assign_splits(used: Dataset, remembered: pd.Series, settings: DataSettings, seed: int) -> pd.Series:
    """The split of each group. `used.images.split` is the sources' own; `remembered` ranks earlier groups."""
    images = used.images
    own = rank(images.split)
    # A split is filled only from the sources that bring none of their own.
    brought = pd.DataFrame({name: images.split == name for name in SPLITS[1:]}).groupby(images.source)
    closed = brought.transform("any").groupby(images.group).any()
    held_out = own.where(own > 0, UNPLACED).groupby(images.group).max()
    places = np.maximum(held_out, remembered.reindex(held_out.index, fill_value=UNPLACED))
    members = _class_members(used)
    for (has_val, has_test), pool in closed.groupby(["val", "test"]):
        val, test = 0.0 if has_val else settings.val_share, 0.0 if has_test else settings.test_share
        in_pool = members[members.group.isin(pool.index)]
        places[pool.index] = _deal(in_pool, places[pool.index], [1 - val - test, val, test], seed)
    return places.map(dict(enumerate(SPLITS)))


def folds(dataset: Dataset, k: int, seed: int) -> np.ndarray:
    """A fold from 0 to k - 1 for each row of `dataset.images`."""
    groups = dataset.images.group
    if groups.nunique() < k:
        raise PestflowError(f"{k} folds need {k} groups of photos, and there are {groups.nunique()}")
    unplaced = pd.Series(UNPLACED, index=groups.unique())
    return groups.map(_deal(_class_members(dataset), unplaced, [1 / k] * k, seed)).to_numpy()


def _class_members(dataset: Dataset) -> pd.DataFrame:
    """How many `photos` of a `group` show each `label`, and a `key` for the group that ignores file names."""
    images, boxes = dataset.images, dataset.boxes
    scored = boxes.loc[~(boxes.difficult | boxes.crowd), ["path", "label"]].drop_duplicates()
    shown = images[["path", "group", "label"]].merge(scored, on="path", how="left", suffixes=("", "_of_box"))
    shown["label"] = shown.label_of_box.fillna(shown.label)
    members = shown.groupby(["group", "label"]).size().reset_index(name="photos")
    keys = images.sort_values("hash").drop_duplicates("group").set_index("group").hash
    return members.assign(key=members.group.map(keys))


def _deal(members: pd.DataFrame, places: pd.Series, shares: list[float], seed: int) -> pd.Series:
    """Give each unplaced group to the part that is furthest behind in the group's rarest class."""
    groups_of = members.label.value_counts().to_dict()
    photos_of = members.groupby("label").photos.sum().to_dict()
    placed = places.to_dict()
    have: dict[str, list[int]] = {label: [0] * len(shares) for label in groups_of}
    left = dict.fromkeys(groups_of, 0)
    waiting: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for group, label, photos, key in members[["group", "label", "photos", "key"]].to_numpy().tolist():
        if placed[group] == UNPLACED:
            waiting[group, key][label] = photos
            left[label] += 1
        else:
            have[label][placed[group]] += photos

    parts = [part for part, share in enumerate(shares) if share > 0]
    queue = []
    for (group, key), counts in waiting.items():
        rarest = min(counts, key=lambda label: (not label, groups_of[label], label))
        # A group that could fill much of a part goes early, while the small ones can still make up for it.
        bulk = counts[rarest] if counts[rarest] > photos_of[rarest] / 20 else 0
        lot = xxhash.xxh3_64_intdigest(key.encode(), seed)
        queue.append((groups_of[rarest], -bulk, lot, group, rarest, counts))
    everything = [sum(held[part] for held in have.values()) for part in range(len(shares))]
    for *_, group, rarest, counts in sorted(queue):
        empty = [part for part in parts if not have[rarest][part]]
        _, _, part = min(
            ((have[rarest][part] + counts[rarest] / 2) / shares[part], everything[part], part)
            for part in (empty if left[rarest] <= len(empty) else parts)
        )
        placed[group] = part
        for label, photos in counts.items():
            have[label][part] += photos
            everything[part] += photos
            left[label] -= 1
    return pd.Series(placed)
