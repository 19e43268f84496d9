import io
import os
import shutil
import sys
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest

from pest_models.datasets import archives
from pest_models.datasets.s3 import S3Object
from pest_models.datasets.sources import find_files, short_names
from pest_models.errors import PestflowError

LABELS = {"a/1.jpg": "a", "blé/2.jpg": "blé"}


@pytest.fixture
def leaves(folder):
    return folder.photos(*LABELS)


def packed(folder, kind):
    return shutil.make_archive(str(folder.path), kind, folder.path)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_archives(leaves, read, kind):
    assert read(packed(leaves, kind)).labels == LABELS


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_cut_short_is_refused(leaves, read, kind):
    archive = packed(leaves, kind)
    size = Path(archive).stat().st_size // 2
    if kind == "tar":  # between two files, where tarfile itself sees nothing wrong
        with tarfile.open(archive) as opened:
            size = opened.getmembers()[-1].offset
    os.truncate(archive, size)
    with pytest.raises(PestflowError, match="cut short"):
        read(archive)


@pytest.mark.parametrize("name", ["../../../out.jpg", "a\\..\\..\\..\\..\\out.jpg", "{}/out.jpg"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, read, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name.format(tmp_path), "x")
    with pytest.raises(PestflowError, match="outside the archive's folder"):
        read(tmp_path / "a.zip")
    assert not list(tmp_path.rglob("out.jpg")) and not list((tmp_path / "cache/archives").iterdir())


def test_tar_links_are_copies_and_stay_inside(leaves, read):
    (leaves.path / "a/link.jpg").symlink_to("1.jpg")
    assert read(packed(leaves, "tar")).labels == LABELS | {"a/link.jpg": "a"}
    (leaves.path / "a/out.jpg").symlink_to(leaves.path / "a/1.jpg")
    with pytest.raises(PestflowError, match="link to no file in the archive"):
        read(packed(leaves, "tar"))


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_the_unpacked_size_is_limited(leaves, read, monkeypatch, kind):
    monkeypatch.setattr(archives, "GIGABYTE", 1000)
    leaves.write("a/zeros.bmp", bytes(2_000_000))
    with pytest.raises(PestflowError, match="unpacks to more than"):
        read(packed(leaves, kind))


def test_a_download_is_repeated_only_when_the_file_changed(leaves, tmp_path, read):
    answers = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, code):
            answers.append(code)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        os.utime(packed(leaves, "zip"), (1e9, 1e9))
        assert read(f"{url}/source.zip?token=secret").labels == LABELS
        assert set(read(f"{url}/source.zip?token=secret").dataset.images.source) == {"source.zip"}
        packed(leaves.photos("a/3.jpg"), "zip")
        assert len(read(f"{url}/source.zip?token=secret").labels) == 3
        with pytest.raises(PestflowError, match=r"gone\.zip: the server answered 404"):
            read(f"{url}/gone.zip?token=secret")
        with pytest.raises(PestflowError, match="is a web page"):
            read(f"{url}/source/")
        server.shutdown()
    assert answers[:3] == [200, 304, 200]


def test_kaggle_handles(leaves, read, monkeypatch):
    hub = SimpleNamespace(
        dataset_download={"owner/leaves/versions/2": str(leaves)}.__getitem__,
        competition_download={"leaves": str(leaves)}.__getitem__,
    )
    monkeypatch.setitem(sys.modules, "kagglehub", hub)
    assert (
        read("kaggle://owner/leaves/versions/2").labels
        == read("kaggle://competitions/leaves").labels
        == LABELS
    )
    monkeypatch.setitem(sys.modules, "kagglehub", None)
    with pytest.raises(PestflowError, match=r"pestflow\[kaggle\]"):
        read("kaggle://owner/leaves")


def test_s3_downloads_only_new_objects(s3, leaves, read, monkeypatch):
    downloaded = []
    download = S3Object.download
    monkeypatch.setattr(
        S3Object, "download", lambda self, to: (downloaded.append(self.key), download(self, to))
    )
    for name in LABELS:
        s3.client.upload_file(str(leaves.path / name), s3.bucket, f"plot1/{name}")
    s3.client.upload_file(packed(leaves, "zip"), s3.bucket, "plot10/all.zip")
    assert read(f"{s3.url}/plot1").labels == LABELS

    downloaded.clear()
    for name in ("a/1.jpg", "a/3.jpg"):
        s3.client.upload_file(str(leaves.photos(name).path / name), s3.bucket, f"plot1/{name}")
    assert read(f"{s3.url}/plot1/").dataset.fingerprint() == read(leaves).dataset.fingerprint()
    assert sorted(downloaded) == ["plot1/a/1.jpg", "plot1/a/3.jpg"]
    assert read(f"{s3.url}/plot10/all.zip").labels == LABELS
    for missing in (f"{s3.url}/plot", f"{s3.url}-other"):
        with pytest.raises(PestflowError, match=missing):
            read(missing)


def test_s3_listings_go_past_one_page(s3, tmp_path):
    names = [f"{number:04}.jpg" for number in range(1050)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: s3.client.put_object(Bucket=s3.bucket, Key=key, Body=io.BytesIO()), names))
    found = find_files([s3.url], tmp_path)
    assert [file.name for file in found] == names
    assert not (tmp_path / "objects").exists() and found[-1].fetch().exists()


def test_files_and_folders_get_unique_names(folder, tmp_path):
    folder.photos("x/1.jpg", "y/1.jpg", "2.jpg", "z/3.jpg")
    sources = [str(folder.path / name) for name in ("x/1.jpg", "y/1.jpg", "2.jpg", "z")]
    assert [file.name for file in find_files(sources, tmp_path)] == ["x/1.jpg", "y/1.jpg", "2.jpg", "z/3.jpg"]
    assert short_names(["/data/a", "/data/a/", "s3://bucket/b/"]) == ["a", "a (2)", "b"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{}/gone", "does not exist"),
        ("{}", "holds no JPEG"),
        ("gs://bucket", "starts with"),
        ("{}#x", "no folder x"),
    ],
)
def test_a_wrong_source_gets_one_line(folder, read, source, message):
    with pytest.raises(PestflowError, match=message):
        read(source.format(folder))
