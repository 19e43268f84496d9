"""Tiny classifiers through the real stages."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from distributed import LocalCluster
from PIL import Image
from safetensors.torch import save_file

from pest_models.amwnet import features
from pest_models.amwnet.cross_validation import fold_datasets
from pest_models.amwnet.deploy import load_deployable
from pest_models.amwnet.training import Course
from pest_models.amwnet.trials import Trial
from pest_models.datasets.tables import BOX_COLUMNS, PROBLEM_COLUMNS, Dataset
from pest_models.inference.classifier import Classifier
from pest_models.training.device import as_network
from tasks import evaluate_classifier, export_classifier, search, train_classifier
from tasks.params import check_params

TINTS = {"green": (60, 160, 60), "rust": (160, 90, 40), "yellow": (190, 190, 50)}


def tinted_photos(root):
    random, rows = np.random.default_rng(0), []
    root.mkdir(parents=True)
    for label, tint in TINTS.items():
        for number, split in enumerate(["train"] * 8 + ["val"] * 4 + ["test"] * 4):
            name = f"{label}{number}.png"
            Image.fromarray(random.normal(tint, 20, (40, 50, 3)).clip(0, 255).astype("uint8")).save(
                root / name
            )
            named = dict.fromkeys(("path", "hash", "file"), name)
            rows.append(named | {"label": label, "split": split, "group": f"{label}{number // 2}"})
    images = pd.DataFrame(rows).assign(source="field", status="used", width=50, height=40, duplicate_of="")
    empty = [
        pd.DataFrame(columns=list(columns)).astype(columns) for columns in (BOX_COLUMNS, PROBLEM_COLUMNS)
    ]
    return Dataset(images, *empty, root)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    torch.manual_seed(0)
    save_file(timm.create_model("test_convnext").state_dict(), folder / "trunk.safetensors")
    settings = {"backbone": "test_convnext", "weights": str(folder / "trunk.safetensors"), "image_size": 64}
    save_file(timm.create_model("test_convnext2").state_dict(), folder / "companion.safetensors")
    settings |= {"companion": "test_convnext2", "companion_weights": str(folder / "companion.safetensors")}
    settings |= {"epochs": 4, "batch_size": 8, "folds": 2}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        leaves = {"data": {"sources": ["photos"]}, "model": settings}
        model = check_params({"seed": 0, "detectors": {}, "classifiers": {"leaves": leaves}}).classifiers[
            "leaves"
        ]
        dataset = tinted_photos(folder / model.paths.data)
        dataset.save(model.paths.curated)
        dataset.save(model.paths.expanded)
        for stage in (search, train_classifier, export_classifier, evaluate_classifier):
            stage.run(model)
        yield model, dataset


def test_it_learns_with_the_rate_that_the_search_found(project):
    model, _ = project
    metrics = json.loads(model.paths.metrics.read_text())
    trials = pd.read_csv(model.paths.results("search") / "trials.csv").query("status == 'finished'")
    assert (
        Classifier.load(model.paths.model).card.settings["learning_rate"]
        == trials.learning_rate[trials.loss.idxmin()]
    )
    assert metrics["test"]["accuracy"] > 0.9
    assert metrics["cross_validation"]["all"]["photos"] == 48
    assert metrics["cross_validation"]["all"]["accuracy"] > 0.6


def test_both_networks_learn_and_the_model_is_their_mean(project):
    model, dataset = project
    classifier, test = Classifier.load(model.paths.model), dataset.used("test")
    pair = load_deployable(model.paths.model, classifier.card)
    photos = np.stack([classifier.framing.frame(classifier.open(file)) for file in test.files()])
    each = [as_network(member)(photos)[0] for member in (pair.main, pair.companion)]
    for logits in each:
        assert (np.array(classifier.card.classes)[logits.argmax(1)] == test.images.label).mean() > 0.6
    np.testing.assert_allclose(classifier.network(photos[:1])[0], np.mean(each, 0)[:1], atol=1e-3)
    history = pd.read_csv(model.paths.results("train") / "history.csv")
    assert list(history.phase.unique()) == ["main", "companion"] and history.epoch.is_monotonic_increasing
    assert classifier.card.settings["companion_weights"] == "companion.safetensors"


def test_onnx_agrees_with_torch(project):
    model, dataset = project
    onnx = Classifier.load(model.paths.model)
    eager = replace(onnx, network=as_network(load_deployable(model.paths.model, onnx.card)))
    image = onnx.open(dataset.files()[0])
    for ours, theirs in zip(onnx.outputs(image), eager.outputs(image), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_a_photo_unlike_the_training_data_is_unsure(project):
    model, dataset = project
    classifier = Classifier.load(model.paths.model)
    stripes = Image.fromarray(
        np.tile(np.array([[[0, 0, 255]] * 4 + [[255, 255, 255]] * 4], "uint8"), (32, 4, 1))
    )
    foreign, *own = (
        classifier.diagnose(image, 0)
        for image in [stripes, *map(classifier.open, dataset.used("test").files())]
    )
    assert foreign.unsure
    assert np.mean([diagnosis.unsure for diagnosis in own]) < 0.2
    assert classifier.diagnose(classifier.open(dataset.files()[0]), 1.0).unsure


def test_diagnosing_imports_nothing_heavy(project):
    model, dataset = project
    program = (
        "import sys; from pathlib import Path; from pest_models.inference.classifier import Classifier as C;"
        "model = C.load(sys.argv[1]); print(model.diagnose(model.open(Path(sys.argv[2]))).label,"
        "*{'torch', 'pandas', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, model.paths.model, dataset.files()[0]]
    assert subprocess.check_output(command, text=True, env={"PATH": ""}).split() == ["green"]


def test_the_search_never_opens_a_test_photo_and_a_cluster_that_loses_a_worker_changes_nothing(project):
    model, dataset = project
    images = dataset.images.assign(
        file=dataset.images.file.where(dataset.images.split != "test", "absent.png")
    )
    dataset = replace(dataset, images=images)
    settings = replace(model.model, search=replace(model.model.search, also={"gamma": (0, 2)}, iterations=1))
    serial = search.find_settings(dataset, settings, 0)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, ThreadPoolExecutor() as pool:
        settings = replace(settings, search=replace(settings.search, cluster=cluster.scheduler_address))
        searching = pool.submit(search.find_settings, dataset, settings, 0)
        while not (
            busy := [worker for worker in list(cluster.scheduler.workers.values()) if worker.processing]
        ):
            assert not searching.done()
            time.sleep(0.005)
        os.kill(busy[0].pid, signal.SIGKILL)
        shared = searching.result()
    assert set(serial.best) == {"learning_rate", "gamma"}
    pd.testing.assert_frame_equal(serial.trials, shared.trials, atol=1e-4)


def test_a_fixed_rate_skips_the_search(project):
    model, dataset = project
    assert search.find_settings(dataset, replace(model.model, learning_rate=0.001), 0).trials.empty


def test_a_trial_stops_at_the_bar_and_survives_divergence(project):
    model, dataset = project
    trial = Trial(Course(dataset, model.model, 0, share=0.5))
    assert trial({"learning_rate": 0.001}, 0.0)[1] is None
    assert not math.isfinite(sum(trial({"learning_rate": 1e30}, math.inf)))


def test_kept_features_are_those_worked_out_at_each_step(project, monkeypatch):
    model, dataset = project
    found = []
    for limit in (2**31, 0):
        monkeypatch.setattr(features, "MOST_BYTES_KEPT", limit)
        _, lessons, _ = Course(dataset, model.model, 0).start
        found.append(lessons.finish(lessons.fetch(np.array([5, 0, 5]), np.array([0, 1, 7]))))
    torch.testing.assert_close(*found, atol=1e-2, rtol=1e-2)


def test_folds_keep_groups_whole_and_test_each_photo_once(project):
    parts = [fold.images for fold in fold_datasets(project[1], 3, seed=1)]
    assert (sum(part.split == "test" for part in parts) == 1).all()
    for part in parts:
        assert set(part.split) == {"train", "val", "test"}
        assert part.groupby("group").split.nunique().max() == 1
