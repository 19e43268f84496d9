import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
from PIL import Image

from pest_models.datasets.tables import BOX_COLUMNS, Dataset
from pest_models.inference.detector import Detections
from pest_models.inference.galleries import write_galleries


def captions(folder, answers, boxes=(), label=""):
    Image.new("RGB", (200, 100), "green").save(folder / "leaf.png")
    images = pd.DataFrame({"path": list(answers), "file": "leaf.png", "split": "test", "label": label})
    table = pd.DataFrame(boxes, columns=list(BOX_COLUMNS)).astype(BOX_COLUMNS)
    write_galleries(
        folder / "out", Dataset(images, table, pd.DataFrame(), folder), answers, ["green", "black"]
    )
    index = json.loads((folder / "out/index.json").read_text())
    assert all((folder / "out" / picture["file"]).is_file() for picture in index)
    return [(picture["gallery"], picture["path"], picture["caption"]) for picture in index]


def test_a_detectors_errors_and_disputed_labels(tmp_path):
    def found(*insects):
        x, scores, labels = np.array(insects).reshape(-1, 3).T
        return Detections(np.stack([x, x * 0, x + 10, x * 0 + 10], 1), scores, labels.astype(int))

    labelled = [
        ("right", 0, False),
        ("mixed", 0, False),
        ("mixed", 40, False),
        ("mixed", 80, True),
        ("blind", 0, False),
    ]
    boxes = [(path, "green", x, 0, x + 10, 10, difficult, False) for path, x, difficult in labelled]
    answers = {
        "right": found((2, 0.9, 0)),
        "mixed": found((80, 0.99, 0), (190, 0.95, 0), (0, 0.8, 1)),
        "blind": found(),
        "empty": found(),
    }
    assert captions(tmp_path, answers, boxes) == [
        ("worst", "mixed", "2 labelled: 1 missed, 1 extra"),
        ("worst", "blind", "1 labelled: 1 missed, 0 extra"),
        ("suspect", "mixed", "No label; model sees green (score 0.95)"),
        ("suspect", "mixed", "Labelled green; model sees black (score 0.80)"),
    ]


def test_only_a_confident_classifier_disputes_a_label(tmp_path):
    def says(label, confidence, unsure=False):
        return SimpleNamespace(label=label, confidence=confidence, unsure=unsure, heat_map=np.eye(7))

    answers = {
        "a": says("green", 0.99),
        "b": says("black", 0.6),
        "c": says("black", 0.95),
        "d": says("black", 0.97, True),
    }
    found = [(gallery, path) for gallery, path, _ in captions(tmp_path, answers, label="green")]
    assert found == [("worst", "d"), ("worst", "c"), ("worst", "b"), ("suspect", "c")]
