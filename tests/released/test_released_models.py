"""Models that a release saved must give the same answers with today's code and today's timm.

Real weights are too large to keep, so a record holds their names and shapes, and a seed fills them. To record
a new model format, run this file with that release installed: `python test_released_models.py VERSION`.
"""

import importlib
import json
import math
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from pest_models.inference.card import CARD_FILE, FORMAT_VERSION, WEIGHTS_FILE, Card
from pest_models.inference.runtime import DEPLOY_MODULES
from pest_models.training.device import as_network

HERE = Path(__file__).parent
RECORDS = sorted(HERE.glob("*/*.json"))


def seeded_weights(shapes):
    """Sized so that a signal neither dies out nor blows up on its way through a network."""
    random = np.random.RandomState(0)  # NumPy never changes this generator's stream
    weights = {}
    for name, shape in sorted(shapes.items()):
        noise = np.asarray(random.uniform(-1, 1, shape))
        if name.endswith((".mean", ".gain")):
            values = (1 + noise / 10) * (128 if name.endswith(".mean") else 1 / 64)
        elif len(shape) > 1:
            values = noise * math.sqrt(3 / math.prod(shape[1:]))
        else:
            values = noise / 10 + (not name.endswith(("bias", "running_mean", "centre")))
        weights[name] = np.asarray(values, np.float32)
    return weights


def answers(folder, record):
    """A few values from each output of the recorded model, for one noisy photo."""
    (folder / CARD_FILE).write_text(json.dumps(record["card"]))
    shapes = {name: [int(n) for n in shape.split()] for name, shape in record["shapes"].items()}
    save_file(seeded_weights(shapes), folder / WEIGHTS_FILE)
    card = Card.load(folder)
    network = importlib.import_module(DEPLOY_MODULES[card.kind]).load_deployable(folder, card)
    side = card.preprocessing.get("size", 256)
    outputs = as_network(network)(np.random.RandomState(0).randint(256, size=(1, side, side, 3), dtype="u1"))
    return [values.ravel()[:: values.size // 9 + 1].tolist() for values in outputs]


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_model_answers_as_it_did(path, tmp_path):
    record = json.loads(path.read_text())
    for now, then in zip(answers(tmp_path, record), record["answers"], strict=True):
        assert now == pytest.approx(then, rel=1e-3, abs=1e-4 * max(map(abs, then)))


def test_every_model_format_has_a_record():
    recorded = {json.loads(path.read_text())["card"]["format_version"] for path in RECORDS}
    assert recorded == set(range(1, FORMAT_VERSION + 1))


def presets():
    """The name, card and network of each. The two paper detectors differ only in a stride."""
    from pest_models.amwnet import network as amwnet
    from pest_models.amwnet.settings import PRESETS as CLASSIFIERS
    from pest_models.tddet import deploy as tddet
    from pest_models.tddet.settings import PRESETS as DETECTORS

    for name in ("fast", "paper-pv"):
        settings = DETECTORS[name]
        card = Card(kind="detector", classes=["a", "b"], settings=asdict(settings), preprocessing={})
        yield name, card, tddet.build_network(replace(settings, pretrained=False), 2)
    for name, settings in CLASSIFIERS.items():
        framing = {"size": settings.image_size}
        card = Card(kind="classifier", classes=["a", "b"], settings=asdict(settings), preprocessing=framing)
        parts = filter(None, (settings, settings.of_companion()))
        main, *companion = (amwnet.build_network(part, 2, fetch_weights=False) for part in parts)
        yield name, card, amwnet.Pair(main, *companion) if companion else main


if __name__ == "__main__":
    release = HERE / sys.argv[1]
    release.mkdir()
    for name, card, network in presets():
        shapes = {key: " ".join(map(str, tensor.shape)) for key, tensor in network.state_dict().items()}
        record = {"card": asdict(card), "shapes": shapes}
        with tempfile.TemporaryDirectory() as folder:
            record["answers"] = answers(Path(folder), record)
        (release / f"{card.kind}-{name}.json").write_text(json.dumps(record) + "\n")
