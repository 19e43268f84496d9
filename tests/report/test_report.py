import base64
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from lxml import etree, html

from tasks import report
from tasks.layout import REPORT
from tasks.verdict import Verdict, write_verdict


@pytest.fixture
def rebuild(project, tmp_path, monkeypatch):
    """Makes the report elsewhere, from a copy of results/ and nothing else."""
    shutil.copytree(project.root / "results", tmp_path / "results")
    monkeypatch.chdir(tmp_path)

    def run(**changes):
        report.run(replace(project.params, **changes))
        return html.parse(REPORT).getroot()

    return run


def text(element):
    return " ".join(element.text_content().split())


@pytest.mark.parametrize("width", [1366, 360])
def test_it_opens_offline_fits_the_screen_and_shows_names_as_text(project, browser, width):
    # Without its own policy, which would hide a request that the page tries to make.
    page = browser.new_page(viewport={"width": width, "height": 768}, offline=True, bypass_csp=True)
    requests, events = [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("dialog", "pageerror", "console"):
        page.on(event, lambda happened: events.append(happened))
    page.goto((project.root / REPORT).as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert events == []
    assert page.locator("script, [onerror]").count() == 0
    assert page.evaluate(
        "document.images.length > 8 && [...document.images].every(image => image.naturalWidth)"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate("[...document.links].every(link => document.getElementById(link.hash.slice(1)))")
    assert sorted(page.locator(".confusion tbody th").all_inner_texts()) == sorted(project.classes)
    assert f"={project.markup}" in page.locator(".gallery figcaption").first.inner_text()
    lead = page.locator(".lead").first.bounding_box()
    assert lead["y"] + lead["height"] < 768


def test_print_cuts_off_no_table_and_opens_what_is_folded(project, browser):
    page = browser.new_page(viewport={"width": 688, "height": 1000})  # A4 within its margins
    page.goto((project.root / REPORT).as_uri())
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 688
    assert page.evaluate("document.querySelector('.checks li').checkVisibility()")


def test_the_same_results_give_the_same_bytes(project, rebuild):
    for timing in Path("results").rglob("timing.json"):
        timing.write_text("{}")
    rebuild()
    assert REPORT.read_bytes() == (project.root / REPORT).read_bytes()
    assert str(project.root) not in REPORT.read_text()


def test_the_figures_are_those_of_the_evaluation(project):
    page = html.parse(project.root / REPORT).getroot()
    aphids, pepper = (
        json.loads((project.root / f"metrics/{name}.json").read_text()) for name in ("aphids", "pepper")
    )
    first, second = map(text, page.find_class("overview")[0])
    assert f"off by {aphids['test']['count_mae']:.1f} a photo" in first
    assert f"right {pepper['test']['accuracy']:.0%} of the time" in second
    assert "So few test photos" in first

    photos = pd.read_csv(project.root / "results/pepper/evaluate/confusion.csv", dtype=str, na_filter=False)
    photos = photos.replace("'=1+1", "=1+1")
    header, *rows = page.find_class("confusion")[0].iter("tr")
    for row in rows:
        for column, cell in zip(header[1:], row[1:], strict=True):
            expected = ((photos.actual == text(row[0])) & (photos.predicted == text(column))).sum()
            assert text(cell) == str(expected or "·")


def test_every_chart_is_there_with_its_names_as_text(project):
    texts = {
        image.get("alt"): {*etree.fromstring(base64.b64decode(image.get("src").partition(",")[2])).itertext()}
        for image in html.parse(project.root / REPORT).xpath("//img[starts-with(@src, 'data:image/svg')]")
    }
    assert {"Predicted against true counts", "Accuracy by epoch", "Search convergence"} <= set(texts)
    assert {"coarse", "fine"} <= texts["AP50 by epoch"]
    assert {project.markup, project.classes[-1]} <= texts["Precision against recall"]


def test_only_listed_models_are_shown(rebuild):
    assert "pepper" not in text(rebuild(classifiers={}).body)
    assert "This project has no models" in text(rebuild(classifiers={}, detectors={}))


def test_a_model_without_results_or_with_failed_checks(rebuild):
    for folder in ("pepper", "aphids/evaluate", "aphids/train"):
        shutil.rmtree(f"results/{folder}")
    failed = {"name": "Every class is in training", "success": False, "observed": "fails for rust"}
    Path("results/aphids/validate/validation.json").write_text(json.dumps({"checks": [failed]}))
    page = text(rebuild())
    assert "Not trained yet. Run pestflow run pepper" in page
    assert "Its data failed the checks" in page and "Every class is in training: fails for rust" in page


def test_the_verdict_and_the_generated_sample_are_on_the_first_screen(project, rebuild):
    assert "Generated sample" not in text(html.parse(project.root / REPORT).getroot().body)
    metrics = Path("results/aphids/evaluate/metrics.json")
    metrics.write_text(json.dumps(json.loads(metrics.read_text()) | {"generated_sample": True}))
    change = {"low": -0.31, "high": -0.08}
    verdict = Verdict(
        published=False, reason="It is worse.", metric="ap50", candidate=0.5, champion=0.7, change=change
    )
    write_verdict(project.params.models["aphids"].paths, verdict)
    card = text(rebuild(classifiers={}).find_class("overview")[0])
    assert re.search(r"Not published.*Generated sample.*It is worse.*-0\.310 and -0\.080", card)
