import json
from dataclasses import replace

import pytest

from pest_models.datasets.settings import DataSettings
from pest_models.datasets.tables import SPLITS
from pest_models.errors import PestflowError
from tasks import validate
from tasks.params import check_params


@pytest.fixture
def dataset(dataset_of):
    rows = [{"split": SPLITS[n % 3], "label": "ab"[n % 2], "group": f"g{n}"} for n in range(12)]
    return dataset_of(rows, [(f"{n}.jpg", row["label"], 0, 0, 240, 200) for n, row in enumerate(rows)])


def failures(dataset, kind):
    checks = validate.check_dataset(dataset, kind, DataSettings())
    return {check["name"]: check["observed"] for check in checks if not check["success"]}


@pytest.mark.parametrize(
    ("table", "rows", "column", "value", "check", "observed"),
    [
        ("images", [0], "group", None, "Every column is present", "images.group"),
        ("images", [0, 1], "status", "set aside", "At most 10% of the photos are set aside", "2 of 12"),
        ("images", [0], "status", "lost", "Every photo has a status", "0.jpg"),
        ("images", [0], "path", "6.jpg", "Every photo is listed once", "6.jpg"),
        ("images", [0], "split", "", "Every photo in use has a split", "0.jpg"),
        ("images", [0], "group", "", "Every photo in use has a group", "0.jpg"),
        ("images", [0], "label", "", "Every photo in use has a class", "0.jpg"),
        ("images", [0, 2], "hash", "ab", "No file is used twice", "0.jpg, 2.jpg"),
        ("images", [0], "group", "g2", "No group crosses a split", "0.jpg, 2.jpg"),
        ("images", [0], "duplicate_of", "2.jpg", "No duplicate crosses a split", "0.jpg, 2.jpg"),
        ("images", [2, 8], "label", "b", "Every class is in every split", "(a in test)"),
        ("images", range(12), "label", "a", "There are two classes or more", "found 1"),
        ("boxes", [0], "xmax", 241.0, "Every box lies in its photo", "0.jpg"),
        ("boxes", [0], "ymin", 200.0, "Every box has an area", "0.jpg"),
        ("boxes", [0], "label", "", "Every box has a class", "0.jpg"),
        ("boxes", [2, 8], "difficult", True, "Every class is in every split", "(a in test)"),
    ],
)
def test_each_check_can_fail(dataset, table, rows, column, value, check, observed):
    if table == "images":
        dataset = replace(dataset, boxes=dataset.boxes[:0])
    getattr(dataset, table).loc[list(rows), column] = value
    ((name, found),) = failures(dataset, "detector" if table == "boxes" else "classifier").items()
    assert name.startswith(check)
    assert observed in found


def test_a_missing_or_mistyped_column_fails_the_schema(dataset):
    broken = replace(dataset, images=dataset.images.drop(columns="split").astype({"width": "str"}))
    assert "images.width, images.split" in str(failures(broken, "classifier"))


def test_a_detector_needs_boxes(dataset):
    empty = replace(dataset, images=dataset.images.assign(label=""), boxes=dataset.boxes[:0])
    assert list(failures(empty, "detector")) == ["There is a class or more"]


def test_the_stage_passes_good_data_and_stops_bad(dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    params = {
        "seed": 0,
        "detectors": {},
        "classifiers": {"leaf": {"data": {"sources": ["sample"]}, "model": {}}},
    }
    model = check_params(params).classifiers["leaf"]
    dataset.images.loc[[0, 1], ["status", "left_out"]] = "set aside", True  # on purpose, so not a fault
    dataset.save(model.paths.curated)
    validate.run(model)
    assert json.loads((model.paths.results("validate") / "validation.json").read_text())["success"]

    dataset.images.loc[2, "group"] = "g3"
    dataset.save(model.paths.curated)
    with pytest.raises(PestflowError, match=r"leaf: .*No group crosses a split.*2\.jpg, 3\.jpg"):
        validate.run(model)
