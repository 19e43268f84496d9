import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from torchvision.ops import nms

from pest_models.inference.card import Card
from pest_models.inference.detector import Detector
from pest_models.inference.framing import Framing
from pest_models.inference.overlaps import suppress


def blob_detector(sizes=None, **framing):
    """Its network boxes each red or green patch, cut by the window's edge or not."""

    def network(photos):
        if sizes is not None:
            sizes.append(photos.shape)
        patches = [
            (x.start, y.start, x.stop, y.stop)
            for channel in (0, 1)
            for y, x in ndimage.find_objects(ndimage.label(photos[0, ..., channel] > 127)[0])
        ]
        return [np.array(patches, float).reshape(1, -1, 4), np.full((1, len(patches), 1), 0.9)]

    settings = {"architecture": "td-det-fast", "nms_iou": 0.5}
    card = Card(
        kind="detector",
        classes=["aphid"],
        settings=settings,
        preprocessing=framing,
        thresholds={"score": 0.5},
    )
    return Detector(card, network)


@pytest.mark.parametrize("scale", [0.5, 1, 2])
def test_thousands_of_touching_insects_count_once_each_across_seams(scale):
    pixels, wanted = np.zeros((610, 910, 3), np.uint8), []
    for y in range(2, 598, 14):
        for x in range(2, 890, 18):
            pixels[y : y + 8, x : x + 8, 0] = pixels[y : y + 8, x + 8 : x + 16, 1] = 255
            wanted += [(x, y, x + 8, y + 8), (x + 8, y, x + 16, y + 8)]
    sizes = []
    found = blob_detector(sizes, scale=scale, window=256, overlap=40).detect(Image.fromarray(pixels))
    assert len(wanted) > 4000
    assert sorted(map(tuple, found.boxes.round().tolist())) == sorted(wanted)
    assert len(sizes) > 1
    assert np.max(sizes) <= 256


def test_an_empty_photo_and_a_one_pixel_photo_count_zero():
    detector = blob_detector(scale=0.3, window=256, overlap=32)
    assert [len(detector.detect(Image.new("RGB", size)).boxes) for size in [(2000, 300), (1, 1)]] == [0, 0]


@settings(derandomize=True, max_examples=200)
@given(st.integers(1, 20_000), st.sampled_from([32, 96, 128]), st.integers(3, 12))
def test_windows_cover_the_photo_with_their_overlap(length, multiple, tiles):
    framing = Framing(scale=1, multiple=multiple, window=multiple * tiles, overlap=multiple // 2)
    starts, sides, _, _ = np.array(framing.spans(length)).T
    assert starts[0] == 0
    assert starts[-1] + sides[-1] >= length
    assert (sides % multiple == 0).all()
    assert (sides <= framing.window).all()
    assert (starts[:-1] + sides[:-1] - starts[1:] >= framing.overlap).all()


@pytest.mark.parametrize("iou", [0.2, 0.5, 0.8])
def test_suppression_keeps_what_torchvision_keeps(iou):
    random = np.random.default_rng(0)
    corners = random.uniform(0, 200, (1500, 2))
    boxes, scores = (
        np.hstack([corners, corners + np.exp(random.uniform(1, 4.5, (1500, 2)))]),
        random.random(1500),
    )
    assert (
        suppress(boxes, scores, iou)[0].tolist()
        == nms(torch.tensor(boxes), torch.tensor(scores), iou).tolist()
    )
