from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from pest_models.amwnet import pieces
from pest_models.amwnet.arpc import Arpc
from pest_models.amwnet.deploy import export_network
from pest_models.amwnet.framing import Framing
from pest_models.amwnet.mtdfa import Mtdfa
from pest_models.amwnet.network import build_network
from pest_models.amwnet.settings import PRESETS, SearchSettings
from pest_models.amwnet.training import optimizer_for
from pest_models.amwnet.trunk import SomePatches
from pest_models.inference.classifier import heat_map
from pest_models.inference.runtime import onnx_network

PHOTOS = torch.randint(256, (4, 64, 64, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    "backbone",
    [
        "test_resnet",
        "test_convnext",
        "test_efficientnet",
        "mobilenetv3_small_050",
        "test_vit",
        "test_byobnet",
    ],
)
def test_a_pretrained_trunk_starts_as_timm_has_it(backbone, tmp_path):
    size = {"img_size": 64} if "vit" in backbone else {}
    original = timm.create_model(backbone, **size).eval()
    save_file(original.state_dict(), tmp_path / "trunk.safetensors")
    settings = replace(
        PRESETS["fast"], backbone=backbone, image_size=64, weights=str(tmp_path / "trunk.safetensors")
    )
    network = build_network(settings, 3).eval()
    if "vit" in backbone:
        del original.blocks[-1]
    expected = original.forward_head(original.forward_features(network.front[0](PHOTOS)), pre_logits=True)
    embedding = network.back.embed(network.front(PHOTOS))
    torch.testing.assert_close(embedding[:, -expected.shape[1] :], expected, atol=1e-4, rtol=1e-4)
    assert network(PHOTOS)[1].shape[:2] == (4, 3)


@pytest.mark.parametrize(("preset", "backbone"), [("paper", "resnet10t"), ("fast", "test_vit")])
def test_every_parameter_learns(preset, backbone):
    torch.manual_seed(0)
    settings = replace(PRESETS[preset], backbone=backbone, image_size=64, learning_rate=0.01, weight_decay=0)
    network = build_network(settings, 4, fetch_weights=False)
    back = network.back.train()
    optimizer = optimizer_for(settings, back)
    for _ in range(3):  # a layer that starts at zero passes no gradient until it has moved
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(back(network.front(PHOTOS)), torch.arange(4)).backward()
        optimizer.step()
    assert [name for name, weight in back.named_parameters() if not weight.grad.any()] == []
    assert sum(len(group["params"]) for group in optimizer.param_groups) == len(list(back.parameters()))


@pytest.mark.parametrize(("arpc", "mtdfa"), [(True, True), (True, False), (False, True), (False, False)])
def test_each_module_has_a_switch(arpc, mtdfa):
    settings = replace(PRESETS["paper"], backbone="resnet10t", image_size=32, arpc=arpc, mtdfa=mtdfa)
    assert [type(module) for module in build_network(settings, 2).back.added] == [Arpc] * arpc + [
        Mtdfa
    ] * mtdfa


def test_blocks_that_are_worked_out_twice_change_no_gradient_or_statistic(monkeypatch):
    found = []
    for limit, passes in ((2**30, 1), (0, 2)):
        monkeypatch.setattr(pieces, "MOST_VALUES_KEPT", limit)
        torch.manual_seed(0)
        network = build_network(replace(PRESETS["paper"], backbone="resnet10t", image_size=64), 4).train()
        network.back(network.front(PHOTOS)).square().sum().backward()
        state = network.back.state_dict()
        assert state["blocks.1.bn1.num_batches_tracked"] == passes
        statistics = [value for name, value in state.items() if "running" in name]
        found.append(statistics + [weight.grad for weight in network.back.parameters()])
    torch.testing.assert_close(*found)


def test_training_sees_a_square_number_of_distinct_patches_and_prediction_sees_all():
    tokens, sampler = torch.arange(257.0).expand(2, 3, 257).transpose(1, 2), SomePatches(1)
    first, second = (row.tolist() for row in sampler(tokens)[..., 0])
    assert first[0] == second[0] == 0 and len(set(first)) == len(first) == 101 and set(first) != set(second)
    assert sampler.eval()(tokens) is tokens


def test_the_heat_map_lies_where_the_evidence_is():
    evidence = np.zeros((2, 4, 4))
    evidence[1, 0, 3] = evidence[0, 3, 0] = 1
    heat = heat_map(evidence, 1, Framing(224, 256))
    assert heat[4, 59] == 1
    assert not heat[32:].any() and not heat[:, :32].any() and not heat[:4].any()


@pytest.mark.parametrize("bad", [{"rates": (0.1, 0.01)}, {"rates": (0, 1)}, {"also": {"backbone": (1, 2)}}])
def test_bad_search_settings_are_refused(bad):
    with pytest.raises(ValueError, match="search"):
        SearchSettings(**bad)


def test_the_papers_graph_survives_export(tmp_path):
    torch.manual_seed(0)
    network = build_network(replace(PRESETS["paper"], backbone="resnet10t", image_size=40), 3).eval()
    network.back.added[1].minor.attend.weight.data *= 30  # attention far from uniform
    photo = PHOTOS[:1, :40, :40].contiguous()
    with torch.no_grad():
        expected = network(photo)
    export_network(tmp_path, network, 40)
    for found, wanted in zip(onnx_network(tmp_path / "model.onnx")(photo.numpy()), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5, rtol=1e-4)
