"""All that the data report shows of a curated dataset, as plain values that JSON can hold."""

import base64
import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pest_models.datasets import signatures
from pest_models.datasets.copies import CONFLICTING_LABELS, DIFFERENT_BOXES
from pest_models.datasets.curation import LEAKS
from pest_models.datasets.formats.label_sheets import GROUPED
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.sheets import write_csv
from pest_models.datasets.shortcuts import random_split_leak, shortcut_scores
from pest_models.datasets.tables import CORNERS, DUPLICATE, SET_ASIDE, SPLITS, USED, Dataset

FILE = "findings.json"
SETS_SHOWN, PHOTOS_IN_A_SET, PHOTOS_SHOWN, PROBLEMS_SHOWN = 12, 4, 12, 100
BLURRED_BELOW = 1.5  # the sharpness left by a blur of about 0.5% of the side
DARK_BELOW, WASHED_OUT_ABOVE = 60, 150  # grey levels of the highlights, and of the shadows
BOX_SIDES = [0, 4, 8, 16, 32, 64, 128, 256]
BOX_COUNTS = [0, 1, 2, 5, 10, 20, 50, 100, 200]

Findings = dict[str, Any]


def describe(curated: Dataset, settings: DataSettings) -> Findings:
    """`curated` still has its signatures."""
    images, problems, used = curated.images, curated.problems, curated.used()
    grouped = images[images.status.isin([USED, DUPLICATE])]
    train_share = 1 - settings.val_share - settings.test_share
    return {
        "photos": len(images),
        "used": len(used.images),
        "duplicates": int((images.status == DUPLICATE).sum()),
        "set_aside": int((images.status == SET_ASIDE).sum()),
        "groups": used.images.group.nunique(),
        "groups_given": bool(settings.group_sheet or settings.group_column or settings.group_pattern)
        or bool(problems.problem.str.startswith(GROUPED).any()),
        "splits": {split: int((used.images.split == split).sum()) for split in SPLITS},
        "classes": _class_counts(used),
        "boxes": _box_spread(used) if len(used.boxes) else None,
        "random_split_leak": random_split_leak(grouped.group, train_share),
        "source_leaks": int(problems.problem.str.contains(f"^{LEAKS}|, which the source has in ").sum()),
        "shortcuts": shortcut_scores(used.images),
        **_sets(curated),
        **_poor_photos(used.images),
        "problems": _problems(problems[problems.action != DUPLICATE]),
    }


def write_findings(curated: Dataset, settings: DataSettings, folder: Path) -> Findings:
    findings = describe(curated, settings)
    write_csv(curated.problems, folder / "problems.csv")
    (folder / FILE).write_text(json.dumps(findings, indent=1) + "\n")
    return findings


def summary(findings: Findings) -> str:
    splits = ", ".join(f"{count:,} {split}" for split, count in findings["splits"].items())
    counts = "photos {photos:,}, duplicates {duplicates:,}, set aside {set_aside:,}, used {used:,}"
    labels = f"classes {len(findings['classes']):,}" if findings["classes"] else "no labels found"
    return f"{counts.format(**findings)} ({splits}), {labels}"


def _class_counts(used: Dataset) -> list[dict]:
    """Boxes by class and split if there are any, else photos."""
    counted = used.boxes.merge(used.images[["path", "split"]]) if len(used.boxes) else used.images
    counts = counted.groupby(["label", "split"]).size()
    return [
        {"name": name, "total": int(counts[name].sum())}
        | {split: int(counts.get((name, split), 0)) for split in SPLITS}
        for name in used.classes()
    ]


def _box_spread(used: Dataset) -> dict:
    left, top, right, bottom = used.boxes[CORNERS].to_numpy().T
    sides = np.sqrt((right - left) * (bottom - top))
    counts = used.boxes.path.value_counts().reindex(used.images.path, fill_value=0).to_numpy()
    return {
        "count": len(sides),
        "median_side": float(np.median(sides)),
        "median_count": float(np.median(counts)),
        "most": int(counts.max()),
        "sides": _histogram(sides, BOX_SIDES),
        "counts": _histogram(counts, BOX_COUNTS),
    }


def _histogram(values: np.ndarray, starts: list[int]) -> list[dict]:
    counts = np.histogram(values, [*starts, np.inf])[0]
    ends = [f"\N{EN DASH}{end - 1}" if end - 1 > start else "" for start, end in pairwise(starts)]
    names = [f"{start}{end}" for start, end in zip(starts, [*ends, "+"], strict=True)]
    return [{"name": name, "count": int(count)} for name, count in zip(names, counts, strict=True)]


def _sets(curated: Dataset) -> dict:
    images, problems = curated.images, curated.problems
    first = images.duplicate_of.where(images.duplicate_of != "", images.path)
    copies = images.assign(set=first)[first.isin(images.duplicate_of)].sort_values(
        "duplicate_of", kind="stable"
    )

    def sets_with(problem: str) -> pd.Series:
        named = problems.path[problems.problem.str.startswith(problem)]
        return copies.set.isin(copies.set[copies.path.isin(named)])

    conflicting, other_boxes = sets_with(CONFLICTING_LABELS), sets_with(DIFFERENT_BOXES)
    used = images[images.status == USED]
    return {
        "conflicts": _gallery_of_sets(copies[conflicting]),
        "other_boxes": _gallery_of_sets(copies[other_boxes], curated.boxes),
        "copies": _gallery_of_sets(copies[~conflicting & ~other_boxes]),
        "shots": _gallery_of_sets(used.assign(set=used.group)[used.group.duplicated(keep=False)]),
    }


def _gallery_of_sets(members: pd.DataFrame, boxes: pd.DataFrame | None = None) -> dict:
    sizes = members.set.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    shown = [
        {"size": int(size), "photos": _pictures(members[members.set == name].head(PHOTOS_IN_A_SET), boxes)}
        for name, size in sizes.head(SETS_SHOWN).items()
    ]
    return {"count": len(sizes), "photos": len(members), "shown": shown}


def _poor_photos(used: pd.DataFrame) -> dict:
    measures = [signatures.quality(photo) for photo in used.signature]
    quality = pd.DataFrame(measures, columns=signatures.Quality._fields, dtype=float)
    faults = {
        "dark": quality.highlights - DARK_BELOW,
        "washed_out": WASHED_OUT_ABOVE - quality.shadows,
    }
    exposed = (faults["dark"] >= 0) & (faults["washed_out"] >= 0)  # without contrast any photo seems soft
    faults["blurred"] = quality.sharpness[exposed] - BLURRED_BELOW
    worst_first = {
        name: margin[margin < 0].sort_values(kind="stable").index for name, margin in faults.items()
    }
    return {
        name: {"count": len(rows), "shown": _pictures(used.loc[rows[:PHOTOS_SHOWN]])}
        for name, rows in worst_first.items()
    }


def _pictures(images: pd.DataFrame, boxes: pd.DataFrame | None = None) -> list[dict]:
    pictures = images[["path", "label", "split", "status", "width", "height"]].to_dict("records")
    for picture, photo in zip(pictures, images.signature, strict=True):
        picture["jpeg"] = base64.b64encode(signatures.thumbnail_jpeg(photo)).decode()
        (across, _, left), (_, down, top), _ = signatures.frame(photo)
        picture["frame"] = np.rint(
            [left, top, across, down] * np.tile([picture["width"], picture["height"]], 2)
        ).tolist()
        own = None if boxes is None else boxes.loc[boxes.path == picture["path"], CORNERS]
        picture["boxes"] = None if own is None else own.round(1).to_numpy().tolist()
    return pictures


def _problems(problems: pd.DataFrame) -> dict:
    # One of each action in turn, so that a common one does not crowd the others out.
    turn = problems.groupby("action").cumcount()
    shown = problems.loc[turn.sort_values(kind="stable").index[:PROBLEMS_SHOWN]].sort_values(
        ["action", "path"]
    )
    actions = problems.action.value_counts().sort_index()
    return {"count": len(problems), "actions": actions.to_dict(), "shown": shown.to_dict("records")}
