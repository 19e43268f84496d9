import json

import pandas as pd
import pytest
from lxml import html
from PIL import Image, ImageFilter, ImageOps

from pest_models.datasets.curation import curate
from pest_models.datasets.findings import describe, write_findings
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.shortcuts import random_split_leak, shortcut_scores
from pest_models.reporting.data_report import data_page, data_section

SETTINGS = DataSettings()


@pytest.mark.parametrize("giveaway", ["background", "source", None])
def test_a_shortcut_is_reported_only_where_there_is_one(giveaway, scene, dataset_of):
    rows = []
    for number in range(80):
        label, noise = number % 2, number // 2 % 2
        paper = ["white", "tan"][label if giveaway == "background" else noise]
        rows.append(
            {"image": ImageOps.expand(scene(number, (64, 64)), 12, paper), "label": str(label)}
            | {
                "source": str(label if giveaway == "source" else noise),
                "split": ["train", "test"][number // 40],
            }
        )
    rules = shortcut_scores(dataset_of(rows).images)["rules"]
    assert {rule["name"]: rule["score"] for rule in rules if rule["strong"]} == (
        {giveaway: 1} if giveaway else {}
    )


def test_the_leak_of_a_random_split():
    assert random_split_leak(pd.Series(["a", "a", "b", "c"]), 0.8) == pytest.approx(0.4)


def test_blurred_and_badly_exposed_photos_are_named(scene, dataset_of):
    rows = [
        {"path": "fine", "image": scene(0)},
        {"path": "on white", "image": ImageOps.expand(scene(1), 100, "white")},
        {"path": "blurred", "image": scene(2).filter(ImageFilter.GaussianBlur(4))},
        {"path": "dark", "image": scene(3).point(lambda level: level // 5)},
        {"path": "washed_out", "image": Image.blend(scene(4), Image.new("RGB", (240, 200), "white"), 0.7)},
    ]
    findings = describe(curate(dataset_of(rows), SETTINGS, 0), SETTINGS)
    for fault in ("blurred", "dark", "washed_out"):
        assert [photo["path"] for photo in findings[fault]["shown"]] == [fault]


def test_the_report_shows_copies_side_by_side_and_keeps_text_as_text(scene, dataset_of, tmp_path):
    name = '<b onclick="x">&.jpg'
    rows = [{"image": scene(0), "path": name}, {"image": scene(0).rotate(180)}, {}]
    boxes = [(name, "<i>aphid", 10, 10, 20, 20), ("1.jpg", "<i>aphid", 10, 10, 40, 40)]
    findings = write_findings(curate(dataset_of(rows, boxes), SETTINGS, 0), SETTINGS, tmp_path)
    assert json.loads((tmp_path / "findings.json").read_text()) == findings
    page = html.fromstring(str(data_section(tmp_path)))
    (card,) = page.find_class("data-photos")
    assert len(card.findall(".//image")) == len(card.findall(".//rect")) == 2
    assert name in card.text_content()
    assert "<i>aphid" in page.text_content()
    assert not page.xpath("//*[@onclick]")


def test_the_page_leaves_secrets_out_of_addresses(dataset_of):
    findings = describe(curate(dataset_of([{}]), SETTINGS, 0), SETTINGS)
    page = data_page(findings, ["https://me:secret@example.org/a.zip?token=secret"], generated=False)
    assert "https://example.org/a.zip<" in page
    assert "secret" not in page
