import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pest_models.datasets import cache, decoding
from pest_models.datasets.curation import curate
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.tables import Dataset
from pest_models.errors import PestflowError
from tasks import ingest, scan
from tasks.layout import cache_folder
from tasks.params import check_params


@pytest.fixture
def project(tmp_path, monkeypatch, folder):
    monkeypatch.chdir(tmp_path)
    folder.photos("a/1.jpg", "a/2.jpg", "b/1.jpg")
    return model_of("source")


def model_of(source, kind="classifiers"):
    models = {"m": {"data": {"sources": [source]}, "model": {"preset": "fast"}}}
    params = check_params({"seed": 0, "detectors": {}, "classifiers": {}, kind: models})
    return getattr(params, kind)["m"]


def run(model):
    scan.run(model)
    ingest.run(model)
    return Dataset.load(model.paths.ingested, model.paths.data)


def outputs(model):
    return {file: file.read_bytes() for file in model.paths.data.rglob("*") if file.is_file()}


def test_a_copy_of_the_project_without_the_cache_gives_the_same_bytes(project, folder, monkeypatch, tmp_path):
    run(project)
    first = outputs(project)
    shutil.copytree(folder.path, tmp_path / "clone/source", copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path / "clone")
    scan.run(project)
    shutil.rmtree(cache_folder())
    ingest.run(project)
    assert outputs(project) == first


def test_only_new_photos_are_hashed_and_decoded(project, folder, monkeypatch):
    for file in folder.path.rglob("*.jpg"):
        os.utime(file, (1e9, 1e9))
    run(project)
    hashed, decoded = set(), []
    hash_file, decode_photo = cache.hash_file, decoding.decode_photo
    monkeypatch.setattr(cache, "hash_file", lambda path: hashed.add(Path(path).name) or hash_file(path))
    monkeypatch.setattr(decoding, "decode_photo", lambda *args: decoded.append(1) or decode_photo(*args))
    folder.photos("b/new.jpg")
    (folder.path / "a/2.jpg").rename(folder.path / "b/moved.jpg")
    assert len(run(project).images) == 4
    assert (hashed, len(decoded)) == ({"new.jpg", "moved.jpg"}, 1)


def test_an_edit_that_keeps_size_and_time_is_noticed(project, folder):
    file = folder.path / "a/1.jpg"
    listings = set()
    for ending in (b"x", b"y"):
        file.write_bytes(file.read_bytes().rstrip(b"x") + ending)
        os.utime(file, (1e9, 1e9))
        run(project)
        listings.add(project.paths.listing.read_text())
    assert len(listings) == 2


def test_ingest_reads_exactly_the_listing(project, folder):
    scan.run(project)
    folder.photos("a/late.jpg")
    ingest.run(project)
    assert len(Dataset.load(project.paths.ingested, project.paths.data).images) == 3
    folder.photos("a/1.jpg")
    with pytest.raises(PestflowError, match=r"a/1\.jpg changed after"):
        ingest.run(project)


def test_ingested_photos_do_not_change_with_the_users_files(project, folder):
    dataset = run(project)
    folder.write("a/1.jpg", "edited")
    assert [cache.hash_file(file) for file in dataset.files()] == list(dataset.images["hash"])


def test_scanning_imports_nothing_heavy():
    heavy = "{'pandas', 'numpy', 'PIL', 'cv2', 'boto3', 'requests', 'torch'}"
    code = f"import sys, tasks.scan; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(("kind", "classes", "copies"), [("detectors", 2, 2), ("classifiers", 5, 3)])
def test_the_tiny_sample_is_repeatable_and_fills_every_split(project, kind, classes, copies):
    model = model_of("sample:tiny", kind)
    dataset = run(model)
    shutil.rmtree(cache_folder())
    assert run(model).fingerprint() == dataset.fingerprint()
    assert dataset.problems.empty
    curated = curate(dataset, DataSettings(), seed=0)
    assert (curated.images.status == "duplicate").sum() == copies
    assert [len(curated.used(split).classes()) for split in ("train", "val", "test")] == [classes] * 3
