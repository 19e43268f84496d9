import io
import itertools

import numpy as np
import pytest
from PIL import Image

from pest_models.datasets.intake import read_sources
from pest_models.datasets.settings import DataSettings


class Folder:
    """A source under construction."""

    seeds = itertools.count()

    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def __str__(self):
        return str(self.path)

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def photos(self, *names, size=(80, 60)):
        """Each unlike any other."""
        for name in names:
            pixels = np.random.default_rng(next(self.seeds)).integers(0, 256, (6, 8, 3), np.uint8)
            Image.fromarray(pixels).resize(size).save(encoded := io.BytesIO(), "JPEG")
            self.write(name, encoded.getvalue())
        return self

    def voc(self, name, *boxes, size=(80, 60), label="aphid", head="", inside=""):
        frame = "<size><width>{}</width><height>{}</height></size>".format(*size) if size else ""
        corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
        objects = (
            f"<object><name>{label}</name>{inside}<bndbox>{corners.format(*b)}</bndbox></object>"
            for b in boxes
        )
        return self.write(name, f"<annotation>{head}{frame}{''.join(objects)}</annotation>")


class Reading:
    """A dataset as plain values."""

    def __init__(self, dataset):
        self.dataset = dataset
        used = dataset.used().images
        self.labels, self.splits, self.groups = (
            dict(zip(used.path, used[column], strict=True)) for column in ("label", "split", "group")
        )
        self.boxes = {path: [] for path in used.path}
        for box in dataset.boxes.itertuples():
            self.boxes[box.path].append((box.label, box.xmin, box.ymin, box.xmax, box.ymax))

    def problems(self, action):
        rows = self.dataset.problems[self.dataset.problems.action == action]
        return rows.groupby("path").problem.agg("; ".join).to_dict()


@pytest.fixture
def new_folder(tmp_path):
    return lambda name: Folder(tmp_path / name)


@pytest.fixture
def folder(new_folder):
    return new_folder("source")


@pytest.fixture
def read(tmp_path):
    def read(*sources, kind=None, **settings):
        settings = DataSettings(sources=tuple(map(str, sources)), **settings)
        return Reading(read_sources(settings, kind, tmp_path / "cache"))

    return read
