"""A project trained by the real stages, on photos and classes whose names hold markup and formulas."""

import contextlib
import importlib
import shutil
from types import SimpleNamespace

import pytest

from pest_models.datasets.sample import write_aphids, write_leaves
from pest_models.datasets.sample_aphids import SPECIES
from tasks import report
from tasks.params import check_params

MARKUP = "<img src=x onerror=alert(1)>"
CLASSES = ["=1+1", MARKUP, "NA", "01", "_$x^$ 锈病"]
STAGES = {
    "aphids": "scan ingest curate validate train_detector export_detector evaluate_detector",
    "pepper": "scan ingest curate expand search train_classifier export_classifier evaluate_classifier",
}
DETECTOR = {"steps": 4, "batch_size": 2, "pretrained": False}
CLASSIFIER = {"backbone": "resnet18", "image_size": 32, "epochs": 2, "pretrained": False}


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    write_aphids(root / "aphids", photos=12, side=128)
    write_leaves(root / "leaves", per_class=7, side=64)
    for file in [*root.glob("aphids/*/*"), *root.glob("leaves/*/*")]:
        file.rename(file.with_name(f"={MARKUP}{file.name}"))
    for folder, name in zip(sorted(root.glob("leaves/*")), CLASSES, strict=True):
        folder.rename(folder.with_name(name))
    species = dict(zip(SPECIES, [MARKUP, CLASSES[-1]], strict=True))
    params = check_params(
        {
            "seed": 0,
            "detectors": {
                "aphids": {"data": {"sources": ["aphids"], "class_map": species}, "model": DETECTOR}
            },
            "classifiers": {"pepper": {"data": {"sources": ["leaves"]}, "model": CLASSIFIER}},
        }
    )
    with contextlib.chdir(root):
        for name, stages in STAGES.items():
            for stage in stages.split():
                importlib.import_module(f"tasks.{stage}").run(params.models[name])
        report.run(params)
    return SimpleNamespace(root=root, params=params, classes=CLASSES, markup=MARKUP)


@pytest.fixture(scope="module")  # Playwright holds an event loop, which other tests must not inherit
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs `chromium` on PATH: `apt-get install chromium`")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
