"""What a curated dataset must be before anything trains on it, as Great Expectations suites.

A suite is a table and the expectations it must meet. The table's `about` column names a row to the user.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import great_expectations.expectations as gxe
import pandas as pd

from pest_models.datasets.curation import LEAKS
from pest_models.datasets.settings import DataSettings, Kind
from pest_models.datasets.tables import (
    BOX_COLUMNS,
    DUPLICATE,
    IMAGE_COLUMNS,
    SET_ASIDE,
    SPLITS,
    USED,
    Dataset,
)

SPLIT_AFRESH = "set data.keep_source_splits to false and delete the model's ledger in splits/"


@dataclass(frozen=True)
class Suite:
    name: str
    table: pd.DataFrame
    checks: Mapping[str, gxe.Expectation]  # by the sentence that holds when they pass
    advice: str = ""


def schema_suites(dataset: Dataset) -> list[Suite]:
    """The other suites can be built only when these pass."""
    tables = {"images": (dataset.images, IMAGE_COLUMNS), "boxes": (dataset.boxes, BOX_COLUMNS)}
    columns = pd.DataFrame(
        {
            "about": f"{name}.{column}",
            "as_expected": column in table and (table.empty or _has_type(table[column], dtype)),
        }
        for name, (table, expected) in tables.items()
        for column, dtype in expected.items()
    )
    check = gxe.ExpectColumnValuesToBeInSet(column="as_expected", value_set=[True])
    return [Suite("schema", columns, {"Every column is present, of its type and without gaps": check})]


def content_suites(dataset: Dataset, kind: Kind, settings: DataSettings) -> list[Suite]:
    used = dataset.used()
    suites = [_set_aside(dataset, settings), _rows(dataset), _photos(used, kind), _leaks(dataset)]
    return [*suites, *([_boxes(used)] if kind == "detector" else []), _classes(used, kind)]


def _has_type(column: pd.Series, dtype: str) -> bool:
    right = pd.api.types.is_string_dtype(column) if dtype == "str" else column.dtype == dtype
    return bool(right and column.notna().all())


def _set_aside(dataset: Dataset, settings: DataSettings) -> Suite:
    images = dataset.images[~dataset.images.left_out]
    aside = images.status == SET_ASIDE
    check = gxe.ExpectColumnValuesToBeInSet(
        column="status", value_set=[USED, DUPLICATE], mostly=round(1 - settings.max_set_aside, 9)
    )
    leaking = dataset.problems.problem.str.startswith(LEAKS).sum() > aside.sum() / 2
    advice = (
        f"most leak across the source's own splits: {SPLIT_AFRESH}"
        if leaking
        else "mend what problems.csv lists, or raise data.max_set_aside"
    )
    sentence = f"At most {settings.max_set_aside * 100:g}% of the photos are set aside"
    return Suite("set aside", images[["status"]].assign(about=images.path), {sentence: check}, advice)


def _rows(dataset: Dataset) -> Suite:
    statuses = [USED, DUPLICATE, SET_ASIDE]
    checks = {
        "Every photo is listed once": gxe.ExpectColumnValuesToBeUnique(column="about"),
        "Every photo has a status": gxe.ExpectColumnValuesToBeInSet(column="status", value_set=statuses),
    }
    return Suite("rows", dataset.images[["status"]].assign(about=dataset.images.path), checks)


def _photos(used: Dataset, kind: Kind) -> Suite:
    table = used.images[["split", "group", "label", "hash"]].assign(about=used.images.path)
    checks = {
        "Every photo in use has a split": gxe.ExpectColumnValuesToBeInSet(
            column="split", value_set=[*SPLITS]
        ),
        "Every photo in use has a group": gxe.ExpectColumnValuesToNotBeInSet(column="group", value_set=[""]),
        "No file is used twice": gxe.ExpectColumnValuesToBeUnique(column="hash"),
    }
    if kind == "classifier":
        checks["Every photo in use has a class"] = gxe.ExpectColumnValuesToNotBeInSet(
            column="label", value_set=[""]
        )
    return Suite("photos", table, checks)


def _leaks(dataset: Dataset) -> Suite:
    used = dataset.used().images
    original = used.duplicate_of.where(used.duplicate_of != "", used.path)
    table = pd.DataFrame(
        {
            "about": used.path,
            "splits_of_group": used.split.groupby(used.group).transform("nunique"),
            "splits_of_copies": used.split.groupby(original).transform("nunique"),
        }
    )
    checks = {
        sentence: gxe.ExpectColumnValuesToBeBetween(column=column, max_value=1)
        for sentence, column in [
            ("No group crosses a split", "splits_of_group"),
            ("No duplicate crosses a split", "splits_of_copies"),
        ]
    }
    return Suite("leaks", table, checks)


def _boxes(used: Dataset) -> Suite:
    boxes = used.boxes.merge(used.images[["path", "width", "height"]].drop_duplicates("path"))
    margins = [boxes.xmin, boxes.ymin, boxes.width - boxes.xmax, boxes.height - boxes.ymax]
    sides = [boxes.xmax - boxes.xmin, boxes.ymax - boxes.ymin]
    table = boxes[["label"]].assign(
        about=boxes.path,
        margin=pd.concat(margins, axis=1).min(axis=1),
        side=pd.concat(sides, axis=1).min(axis=1),
    )
    checks = {
        "Every box lies in its photo": gxe.ExpectColumnValuesToBeBetween(column="margin", min_value=0),
        "Every box has an area": gxe.ExpectColumnValuesToBeBetween(
            column="side", min_value=0, strict_min=True
        ),
        "Every box has a class": gxe.ExpectColumnValuesToNotBeInSet(column="label", value_set=[""]),
    }
    return Suite("boxes", table, checks)


def _classes(used: Dataset, kind: Kind) -> Suite:
    examples = used.images
    if kind == "detector":
        examples = used.boxes[~(used.boxes.difficult | used.boxes.crowd)].merge(examples[["path", "split"]])
    counts = examples.groupby(["label", "split"]).size()
    rows = [
        (f"{label} in {split}", label, counts.get((label, split), 0))
        for label in used.classes()
        for split in SPLITS
    ]
    fewest = 2 if kind == "classifier" else 1
    checks = {
        f"There {'are two classes' if fewest == 2 else 'is a class'} or more": (
            gxe.ExpectColumnUniqueValueCountToBeBetween(column="label", min_value=fewest)
        ),
        "Every class is in every split": gxe.ExpectColumnValuesToBeBetween(column="examples", min_value=1),
    }
    advice = (
        "a class needs photos of three groups or more, and a place in each of the source's own splits: "
        f"add photos, merge or drop it in data.class_map, or {SPLIT_AFRESH}"
    )
    return Suite("classes", pd.DataFrame(rows, columns=["about", "label", "examples"]), checks, advice)
