"""Every variant of every shipped study, at tiny size. tests/pipeline takes one study through the flow."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.made_up import dots
from flows.request import check_request
from flows.study_plan import overrides_for, read_study, shipped_studies
from pest_models.amwnet.deploy import export_network
from pest_models.amwnet.training import train_classifier
from pest_models.inference.runtime import onnx_network
from pest_models.tddet.recipes import recipe_for
from pest_models.training.device import as_network
from pest_models.training.loop import train
from tasks.search import find_settings

PARAMS = Path(__file__).parents[2] / "params.yaml"
STUDIES = {name: read_study(path) for name, path in shipped_studies().items()}


def variants_of(name, folder):
    shutil.copy(PARAMS, folder)
    model = {"detector": "aphids", "classifier": "pepper"}[STUDIES[name].kind]
    requests = (
        check_request(None, overrides_for(STUDIES[name], model, key), None) for key in STUDIES[name].variants
    )
    variants = [request.params.models[model].model for request in requests]
    assert len(set(map(repr, variants))) == len(variants), "two variants are the same"
    return variants


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = dots(tmp_path, {"train": [1, 4, 1, 4], "val": [1, 4]}, (64, 64), 15)
    return replace(made, images=made.images.assign(label=["pale", "red"] * 3))


@pytest.mark.parametrize("name", [name for name, study in STUDIES.items() if study.kind == "detector"])
def test_every_detector_variant_trains(name, dataset, tmp_path):
    for settings in variants_of(name, tmp_path):
        backbone = settings.backbone if name == "backbones" else "test_resnet"
        tiny = replace(settings, pretrained=False, backbone=backbone, width=64, long_side=128, steps=2)
        history = train(recipe_for(dataset, tiny, 0).job(), title=name).history
        assert 0 < history.loss.iloc[-1] < np.inf


@pytest.mark.parametrize("name", [name for name, study in STUDIES.items() if study.kind == "classifier"])
def test_every_classifier_variant_searches_trains_and_exports(name, dataset, tmp_path):
    photo = np.random.default_rng(0).integers(256, size=(1, 64, 64, 3), dtype=np.uint8)
    for settings in variants_of(name, tmp_path):
        backbone = settings.backbone if name == "networks" else "test_resnet"
        search = replace(settings.search, particles=4, iterations=1, grid=2)
        tiny = replace(settings, pretrained=False, backbone=backbone, image_size=64, epochs=1, search=search)
        tiny = replace(tiny, **find_settings(dataset, tiny, 0).best)
        trained = train_classifier(dataset, tiny, 0)
        assert 0 < trained.history.val_loss.iloc[-1] < np.inf
        if name in ("networks", "attention"):
            expected, *_ = as_network(trained.network)(photo)
            export_network(tmp_path, trained.network.cpu(), 64)
            found, *_ = onnx_network(tmp_path / "model.onnx")(photo)
            np.testing.assert_allclose(found, expected, atol=1e-3, rtol=1e-2)
