import subprocess
import sys

import pandas as pd
import pytest

from pest_models.datasets import signatures
from pest_models.datasets.findings import summary
from pest_models.datasets.settings import DataSettings
from pest_models.errors import PestflowError
from pest_models.reporting.inspection import inspect_sources

COMMAND = """
import atexit, sys
atexit.register(lambda: print({"torch", "prefect", "great_expectations", "dvc"} & set(sys.modules)))
from pestflow.cli import main
main()
"""


@pytest.fixture
def source(tmp_path, scene):
    folder = tmp_path / "leaves"
    for number, label in enumerate(["rust", "rust", "blight", "healthy"]):
        (folder / label).mkdir(parents=True, exist_ok=True)
        scene(number).save(folder / label / f"plant{number // 2}_{number}.jpg")
    scene(3).rotate(180).resize((180, 150)).save(folder / "healthy" / "turned.png")
    (folder / "healthy" / "broken.jpg").write_bytes(b"")
    return folder


def test_the_command_writes_its_tables_and_loads_no_heavy_library(source, tmp_path):
    options = ["--out", tmp_path / "out", "--class-map", "rust=spot", "--group-pattern", r"plant\d"]
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, "inspect", source, *options],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "classes 3" in done.stdout and done.stdout.endswith("report.html\nset()\n")
    images = pd.read_csv(tmp_path / "out/images.csv", keep_default_na=False, index_col="path")
    assert images.status.value_counts().to_dict() == {"used": 4, "duplicate": 1, "set aside": 1}
    assert images.duplicate_of["healthy/turned.png"] == "healthy/plant1_3.jpg"
    assert images.loc["rust/plant0_1.jpg", ["label", "width", "height"]].tolist() == ["spot", 240, 200]
    assert images.group[images.status == "used"].nunique() == 2
    problems = pd.read_csv(tmp_path / "out/problems.csv", index_col="path")
    assert problems.index[problems.action == "set aside"].tolist() == ["healthy/broken.jpg"]
    assert (tmp_path / "out/boxes.csv").read_text().startswith("path,label,xmin,ymin,xmax,ymax")
    assert "Duplicates: 2 photos in 1 set" in (tmp_path / "out/report.html").read_text()


def test_it_never_writes_among_or_over_the_users_files(source, tmp_path):
    settings = DataSettings(sources=(str(source),))
    with pytest.raises(PestflowError, match="inside the source"):
        inspect_sources(settings, source / "check")
    (tmp_path / "images.csv").write_text("my labels")
    with pytest.raises(PestflowError, match="not from an earlier inspection"):
        inspect_sources(settings, tmp_path)


def test_a_source_with_nothing_readable_still_gets_its_report(tmp_path):
    (tmp_path / "photos/rust").mkdir(parents=True)
    (tmp_path / "photos/rust/a.jpg").write_bytes(b"not a photo")
    findings = inspect_sources(DataSettings(sources=(str(tmp_path / "photos"),)), tmp_path / "out")
    assert (findings["used"], findings["set_aside"]) == (0, 1)


def test_photos_without_labels_are_said_to_have_none(source, tmp_path):
    findings = inspect_sources(DataSettings(sources=(str(source / "healthy"),)), tmp_path / "out")
    assert summary(findings).endswith("no labels found")


def test_a_second_look_decodes_only_what_is_new(source, scene, tmp_path, monkeypatch):
    settings = DataSettings(sources=(str(source),))
    inspect_sources(settings, tmp_path / "out")
    scene(9, (100, 90)).save(source / "rust" / "new.jpg")
    decoded, summarise = [], signatures.signature
    monkeypatch.setattr(signatures, "signature", lambda image: decoded.append(image.size) or summarise(image))
    assert inspect_sources(settings, tmp_path / "out")["used"] == 5
    assert decoded == [(100, 90)]
