import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.made_up import dots
from pest_models.datasets.photos import open_photo
from pest_models.datasets.tables import Dataset
from pest_models.errors import PestflowError
from pest_models.inference.detector import Detections, Detector
from pest_models.tddet.deploy import write_onnx
from pest_models.tddet.evaluation import Trial
from pest_models.tddet.recipes import recipe_for
from pest_models.tddet.settings import PRESETS
from pest_models.tddet.sizing import fit_to_data
from pest_models.training.loop import train
from pest_models.training.saving import save_trained

FAST = replace(PRESETS["fast"], pretrained=False, backbone="test_resnet", batch_size=8, crop_size=64)
WHOLE = replace(
    PRESETS["paper-rv"], pretrained=False, backbone="test_resnet", width=32, long_side=320, epochs=1
)
EVERY_ARCHITECTURE = [
    FAST,
    WHOLE,
    *(replace(WHOLE, architecture=name) for name in ("faster-rcnn", "retinanet", "fcos")),
]


def described(*photos):
    """Tables alone, from each photo's width, height and box side."""
    images = pd.DataFrame(
        [(str(index), *photo[:2]) for index, photo in enumerate(photos)], columns=["path", "width", "height"]
    )
    sides = np.array([photo[2] for photo in photos], float)
    boxes = pd.DataFrame({"path": images.path, "xmin": 0.0, "ymin": 0.0, "xmax": sides, "ymax": sides})
    return Dataset(images, boxes.assign(difficult=False, crowd=False), None, None)


@pytest.mark.parametrize(
    "photos",
    [
        [(640, 640, 8)],
        [(1536, 2048, 29)],
        [(4640, 3480, 104), (1440, 1080, 32)],  # one scene through two cameras
        [(4000, 3000, 30), (800, 600, 30)],  # whole traps and parts of traps
    ],
)
def test_the_working_scale_follows_the_boxes(photos):
    settings, framing = fit_to_data(PRESETS["fast"], described(*photos))
    for width, height, side in photos:
        assert side * framing.factor(width, height) == pytest.approx(settings.box_size, rel=0.1)


def test_crops_grow_to_hold_large_boxes():
    settings, framing = fit_to_data(PRESETS["fast"], described(*[(900, 900, 16)] * 9, (900, 900, 160)))
    assert 160 < framing.overlap <= settings.crop_size


def test_training_without_boxes_is_refused(tmp_path):
    with pytest.raises(PestflowError, match="no boxes"):
        recipe_for(dots(tmp_path, {"train": [0], "val": [2]}, (64, 64), 9), FAST, 0)


@pytest.mark.parametrize("side", [7, 41])
def test_boxes_follow_their_insects_through_every_crop(side, tmp_path):
    recipe = recipe_for(dots(tmp_path, {"train": [12], "val": [1]}, (20 * side, 12 * side), side), FAST, 0)
    offsets = []
    for seed in range(40):
        crop = recipe.source.cut(
            np.random.default_rng(seed), 0, recipe.source.insects[seed % 12, 1:], 64, 1.0
        )
        for box in crop.boxes[(crop.boxes > 0).all(1) & (crop.boxes < 64).all(1)]:
            left, top, right, bottom = box.round().astype(int)
            ys, xs = np.nonzero(crop.pixels[top:bottom, left:right, 0] > 160)
            offsets.append([xs.mean() + left + 0.5, ys.mean() + top + 0.5] - (box[:2] + box[2:]) / 2)
    assert len(offsets) > 20
    assert np.abs(offsets).mean() < 0.35


def test_photos_without_insects_are_trained_on(tmp_path):
    dataset = dots(tmp_path, {"train": [5, 0], "val": [1]}, (96, 96), 15)
    open_photo(tmp_path / "train1.jpg").point(lambda value: 0).save(tmp_path / "train1.jpg")
    job = recipe_for(dataset, FAST, 0).job()
    crops = torch.cat([job.batch(step, slice(None))[0].flatten(1) for step in range(10)])
    assert (crops.amax(1) < 45).any()


@pytest.mark.parametrize("settings", EVERY_ARCHITECTURE, ids=lambda settings: settings.architecture)
@pytest.mark.parametrize(("count", "side"), [(0, 3), (1, 3), (3000, 3)])
def test_awkward_photos_give_finite_gradients_in_bounded_memory(settings, count, side, tmp_path):
    dataset = dots(tmp_path, {"train": [count, 1], "val": [1]}, (320, 240), side)
    recipe = recipe_for(dataset, replace(settings, mtm=False), 0)
    if settings is FAST:
        batch = [recipe.source.cut(np.random.default_rng(0), 0, np.array([160, 120]), 256, 0.2)] * 2
    else:
        batch = [recipe.photo(0, False, recipe.framing, (320, 256))]
    tracemalloc.start()
    photos, targets = recipe.stacked(batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    loss = recipe.network.loss(recipe.network, photos, targets)
    loss.backward()
    assert 0.8 * count <= len(batch[0].boxes) <= count
    assert loss.isfinite()
    assert all(
        weight.grad.isfinite().all() for weight in recipe.network.parameters() if weight.grad is not None
    )
    assert peak < 20e6


def test_crops_seek_out_false_alarms_and_only_those(tmp_path):
    recipe = recipe_for(dots(tmp_path, {"train": [1], "val": [1]}, (900, 600), 16), FAST, 0)
    insect, elsewhere = recipe.source.truths[0].boxes[0], np.array([2.0, 2, 12, 12])
    found = Detections(np.stack([insect + 3, elsewhere]), np.ones(2), np.zeros(2, int))
    mistakes = recipe.false_alarms(SimpleNamespace(detect=lambda *_: found), 0)
    assert mistakes.tolist() == [[0, 7, 7]]

    recipe.source.photos[0] = np.zeros((600, 900, 3), np.uint8)
    recipe.source.photos[0][2:12, 2:12] = 255
    crops = [recipe.source.draw(np.random.default_rng(seed), 64, 1.0, mistakes) for seed in range(200)]
    assert np.mean([crop.pixels.max() > 150 for crop in crops]) == pytest.approx(0.35, abs=0.1)


def test_fast_learns_to_count_two_species_and_its_export_agrees(tmp_path):
    dataset = dots(tmp_path, {"train": [20] * 4, "val": [15, 25], "test": [0, 30]}, (200, 150), 13)
    recipe = recipe_for(dataset, replace(FAST, steps=300), 0)
    trained = train(recipe.job(), title="fast")
    assert trained.history.phase.tolist() == ["coarse", "fine", "fine", "fine"]
    save_trained(tmp_path / "model", trained.network, recipe.card(), dataset)
    write_onnx(tmp_path / "model", recipe.card())
    exported = Trial.run(Detector.load(tmp_path / "model"), dataset.used("val"), "val").calibrated().detector
    metrics = Trial.run(exported, dataset.used("test"), "test").metrics()
    assert metrics["ap50"] > 0.95
    assert metrics["count_mae"] <= 1
    assert set(metrics["by_density"]) == {"0", "10-49"}

    photo = open_photo(tmp_path / "test1.jpg")
    in_torch, in_onnx = recipe.detector(trained.network).detect(photo, 0.3), exported.detect(photo, 0.3)
    np.testing.assert_allclose(in_onnx.scores, in_torch.scores, atol=1e-4)
    np.testing.assert_allclose(np.sort(in_onnx.boxes, axis=0), np.sort(in_torch.boxes, axis=0), atol=0.05)


@pytest.mark.parametrize("settings", EVERY_ARCHITECTURE[1:], ids=lambda settings: settings.architecture)
def test_whole_photo_detectors_train_and_export_for_any_shape(settings, tmp_path):
    dataset = dots(tmp_path, {"train": [3, 2], "val": [2]}, (160, 96), 21)
    recipe = recipe_for(dataset, replace(settings, long_side=160, mtm=False), 0)
    network = train(recipe.job(), title=settings.architecture).network.cpu()
    with torch.no_grad():
        for name, weight in network.named_parameters():
            if name.endswith(("cls_logits.bias", "classes.bias")):
                weight += 4  # so that there is something to compare
    save_trained(tmp_path / "model", network, recipe.card(), dataset)
    write_onnx(tmp_path / "model", recipe.card())
    photo = open_photo(tmp_path / "val0.jpg")
    in_torch, in_onnx = (
        recipe.detector(network).detect(photo),
        Detector.load(tmp_path / "model").detect(photo),
    )
    assert len(in_torch.scores) > 5
    np.testing.assert_allclose(in_onnx.scores[:5], in_torch.scores[:5], atol=1e-3)
    np.testing.assert_allclose(in_onnx.boxes[0], in_torch.boxes[0], atol=0.5)
