from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks import plain_tddet
from benchmarks.made_up import dots
from pest_models.errors import PestflowError
from pest_models.tddet.boxes import Annotated
from pest_models.tddet.deploy import build_network
from pest_models.tddet.paper import IGNORED, assign
from pest_models.tddet.pyramid import freeze_early_layers
from pest_models.tddet.recipes import recipe_for
from pest_models.tddet.settings import PRESETS
from pest_models.tddet.tfpn import TFPN
from pest_models.training.loop import train

NO_BOXES = np.zeros((0, 4))


def untrained(preset, **changes):
    return replace(PRESETS[preset], pretrained=False, **changes)


def small(preset, **changes):
    return untrained(preset, **{"backbone": "test_resnet", "width": 32} | changes)


def count(module):
    return sum(weight.numel() for weight in module.parameters())


def test_parameter_counts():
    with torch.device("meta"):
        fcos, rv, pv = (
            count(build_network(settings, 2))
            for settings in (untrained("paper-rv", tfpn=False), untrained("paper-rv"), untrained("paper-pv"))
        )
    assert fcos == 32_113_484
    assert rv - fcos == 920_832
    assert pv - rv == 65_792
    assert (rv, pv) == pytest.approx((33_032_012, 33_097_804), rel=1e-4)  # the paper's Table 3


@pytest.mark.parametrize("preset", ["paper-rv", "paper-pv"])
def test_loss_and_gradients_equal_the_plain_equations(preset):
    torch.manual_seed(0)
    network = build_network(small(preset), 2).eval()
    pixels = np.random.default_rng(0).integers(0, 256, (160, 224, 3), dtype=np.uint8)
    boxes = np.array([[10.3, 21, 41, 47.5], [31, 30.5, 55, 61], [60.5, 9, 215, 151], [100.2, 60, 171, 119]])
    labels, photo = np.array([0, 1, 1, 0]), torch.from_numpy(pixels)[None]

    tuned = network.loss(network, photo, network.targets([Annotated(pixels, boxes, labels, NO_BOXES)]))
    plain = plain_tddet.loss(network, photo, torch.tensor(boxes).float(), torch.tensor(labels))

    torch.testing.assert_close(tuned, plain, rtol=1e-4, atol=1e-5)
    weights = list(network.parameters())
    gradients = [torch.autograd.grad(loss, weights) for loss in (tuned, plain)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-5)


def test_tfpn_equals_the_plain_equations_on_odd_sizes():
    module = TFPN(width=16, levels=3, fuse_at=1, heads=4)
    levels = [torch.randn(2, 16, *size) for size in [(13, 21), (7, 11), (4, 6)]]
    torch.testing.assert_close(levels[1] + module(levels), plain_tddet.tfpn(module, levels)[1])


def test_regions_are_refined_as_crops_were():
    module = TFPN(width=16, levels=1, fuse_at=0, heads=2, region=4)
    level = torch.randn(1, 16, 8, 12)
    torch.testing.assert_close(module.eval()([level])[..., 4:, 8:], module.train()([level[..., 4:, 8:]]))


def test_centreness_multiplies_the_score():
    network = build_network(small("paper-rv"), 2).eval()
    photo = torch.randint(256, (1, 64, 96, 3), dtype=torch.uint8)
    logits, distances, centreness, points, _ = plain_tddet.forward(network, photo)
    boxes, scores = network.detect(photo)
    torch.testing.assert_close(scores[0], logits.sigmoid() * centreness.sigmoid()[:, None])
    torch.testing.assert_close(boxes[0], torch.cat([points - distances[:, :2], points + distances[:, 2:]], 1))


def test_a_box_between_grid_points_takes_the_nearest_and_ignored_boxes_are_no_background():
    photo = Annotated(
        np.zeros((32, 32, 3)), np.array([[13.0, 5, 16, 8]]), np.array([1]), np.array([[0.0, 24, 8, 32]])
    )
    labels, boxes, centreness = assign(photo, [8, 16, 32, 64, 128])
    assert np.flatnonzero(labels == 1).tolist() == [1]  # the point (12, 4)
    assert boxes[1].tolist() == [13, 5, 16, 8]
    assert centreness[1] > 0
    assert np.flatnonzero(labels == IGNORED).tolist() == [12]


def test_mtm_schedule(tmp_path):
    dataset = dots(tmp_path, {"train": [2] * 3, "val": [2]}, (400, 240), 20)
    job = recipe_for(dataset, small("paper-rv"), 0).job()
    assert job.steps == 48
    sizes = [tuple(job.batch(3 * epoch + 2, slice(None))[0].shape[1:3]) for epoch in range(16)]
    assert sizes == [(416, 672)] * 8 + [(800, 1344)] * 8  # 667x400 and 1333x800, padded to 32
    assert [job.rate(3 * epoch) for epoch in range(4, 16)] == [1] * 8 + [0.1] * 4
    without = recipe_for(dataset, small("paper-rv", mtm=False, steps=4000), 0).job()
    assert without.batch(0, slice(None))[0].shape[1:3] == (800, 1344)
    assert [without.rate(step) for step in (0, 250, 500)] == pytest.approx([1 / 3, 2 / 3, 1])
    optimizer = job.optimizer(job.network)
    assert isinstance(optimizer, torch.optim.SGD)
    assert [optimizer.defaults[key] for key in ("lr", "momentum", "weight_decay")] == [0.0025, 0.9, 1e-4]


def test_a_pretrained_trunk_keeps_its_stem_first_stage_and_norms():
    pyramid = build_network(untrained("paper-rv", backbone="resnet18"), 1).pyramid
    pyramid.frozen_norms = freeze_early_layers(pyramid.top_down.trunk)
    learned = [name for name, weight in pyramid.top_down.trunk.named_parameters() if weight.requires_grad]
    assert {name.split(".")[1] for name in learned} == {"layer2", "layer3", "layer4"}
    assert not any("bn" in name for name in learned)
    assert not any(
        layer.training for layer in pyramid.train().modules() if isinstance(layer, torch.nn.BatchNorm2d)
    )


@pytest.mark.parametrize("preset", ["paper-rv", "paper-pv"])
def test_the_full_presets_take_real_steps(preset, tmp_path):
    dataset = dots(tmp_path, {"train": [3], "val": [3]}, (96, 64), 15)
    job = recipe_for(dataset, untrained(preset, long_side=128, short_side=128, steps=2), 0).job()
    before = job.network.pyramid.tfpn.ftm.projection.weight.clone()
    trained = train(job, title=preset)
    assert np.isfinite(trained.history.loss).all()
    assert not torch.equal(before, trained.network.pyramid.tfpn.ftm.projection.weight.cpu())


@pytest.mark.parametrize("preset", ["paper-rv", "paper-pv"])
def test_the_presets_overfit_a_few_photos(preset, tmp_path):
    """With a narrow trunk and head, to be quick."""
    dataset = dots(tmp_path, {"train": [4, 4]}, (96, 96), 21)
    images = dataset.images
    twice = replace(dataset, images=images.loc[[0, 1, 0, 1]].assign(split=["train", "train", "val", "val"]))
    settings = small(
        preset, long_side=96, short_side=96, steps=160, epochs=2, batch_size=2, learning_rate=0.01, mtm=False
    )
    assert train(recipe_for(twice, settings, 0).job(), title=preset).history.val_ap50.max() > 0.9


@pytest.mark.parametrize(
    "backbone", ["convnext_atto", "efficientnet_b0", "regnetx_002", "densenet121", "pvt_v2_b0"]
)
def test_other_backbones(backbone):
    network = build_network(untrained("paper-pv", backbone=backbone, width=16), 3).eval()
    freeze_early_layers(network.pyramid.top_down.trunk)
    boxes, scores = network.detect(torch.zeros(1, 64, 128, 3, dtype=torch.uint8))
    assert (boxes.shape, scores.shape) == ((1, 682, 4), (1, 682, 3))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backbone": "resnet5000"}, "no network called"),
        ({"backbone": "vit_tiny_patch16_224"}, "no feature maps at strides"),
        ({"pretrained": True, "weights": "absent.safetensors"}, r"model\.weights"),
    ],
)
def test_unusable_backbones_are_named(changes, message):
    with pytest.raises(PestflowError, match=message):
        build_network(replace(small("paper-rv"), **changes), 1)
