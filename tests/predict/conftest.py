"""A detector whose right answers are known: each red or blue pixel is one insect."""

import csv

import numpy as np
import onnx
import pytest
from PIL import Image

from pest_models.inference.card import ONNX_FILE, Card

SIDE = 64
GRAPH = """
<ir_version: 9, opset_import: ["": 18]>
dots (uint8[1, 64, 64, 3] photos) => (float[1, 4096, 4] boxes, float[1, 4096, 2] scores) {
    levels = Cast<to=1>(photos)
    pixels = Reshape(levels, shape)
    scores = MatMul(pixels, colours)
    boxes = Identity(around)
}
"""


@pytest.fixture
def make_model(tmp_path):
    def make(classes=("red", "blue")):
        y, x = np.mgrid[:SIDE, :SIDE].reshape(2, 1, -1)
        constants = {
            "shape": np.array([1, -1, 3]),
            "colours": np.array([[1, 0], [-1, -1], [0, 1]], np.float32) / 255,
            "around": np.stack([x - 2, y - 3, x + 3, y + 4], -1).astype(np.float32),
        }
        model = onnx.parser.parse_model(GRAPH)
        model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in constants.items())
        folder = tmp_path / "model"
        folder.mkdir()
        onnx.save(model, folder / ONNX_FILE)
        Card(
            kind="detector",
            classes=list(classes),
            settings={"architecture": "td-det-fast", "nms_iou": 0.4},
            preprocessing={"within": [SIDE, SIDE], "multiple": SIDE},
            thresholds={"score": 0.5, "spread": 0.5, "spread_by_class": dict.fromkeys(classes, 0.5)},
        ).save(folder)
        return folder

    return make


@pytest.fixture
def model(make_model):
    return make_model()


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def photo(photos):
    """Writes a PNG whose insects lie at (6, 6), (14, 6) and so on. Faint ones are red, and score 0.3."""

    def write(name, red=0, blue=0, faint=0, sideways=False):
        image = Image.new("RGB", (SIDE, 48))
        colours = [(255, 0, 0)] * red + [(0, 0, 255)] * blue + [(77, 0, 0)] * faint
        for number, colour in enumerate(colours):
            image.putpixel((6 + 8 * (number % 7), 6 + 9 * (number // 7)), colour)
        exif = Image.Exif()
        if sideways:
            image, exif[0x0112] = image.transpose(Image.Transpose.ROTATE_90), 6
        (photos / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(photos / name, "PNG", exif=exif)
        return photos / name

    return write


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def rows(out):
    def read(name):
        with (out / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return read
