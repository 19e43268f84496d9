import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance

from benchmarks.planting import CHANGES, jpeg_quality
from pest_models.datasets import lookalikes
from pest_models.datasets.curation import curate
from pest_models.datasets.settings import DataSettings


def curated(dataset):
    result = curate(dataset, DataSettings(), seed=0)
    return result.images.set_index("path"), result.problems


@pytest.mark.parametrize("kind", CHANGES)
def test_each_kind_of_copy_is_found(kind, scene, dataset_of, monkeypatch):
    monkeypatch.setattr(lookalikes, "CELL_SIZE", 16)  # several cells, as in a large dataset
    random = np.random.default_rng(0)
    originals = [{"image": scene(seed)} for seed in range(16)]
    copies = [
        {"image": CHANGES[kind](row["image"], random), "quality": jpeg_quality(kind, random)}
        for row in originals[:8]
    ]
    images, _ = curated(dataset_of(originals + copies))
    assert (images.status == "duplicate").sum() == 8
    assert images.group.nunique() == 16
    assert images.group[:8].tolist() == images.group[16:].tolist()


def test_many_copies_of_one_photo_make_one_set(scene, dataset_of):
    turned = [scene(0), *(scene(0).transpose(turn) for turn in Image.Transpose)]
    crops = [scene(0).crop((40, 0, 240, 170))] * 3
    rows = [{"image": image, "quality": quality} for image in turned + crops for quality in (70, 80, 90)]
    images, _ = curated(dataset_of(rows))
    assert (images.status == "used").sum() == 1


@pytest.mark.parametrize(
    "worse",
    [
        lambda image: {"image": image.resize((180, 150))},
        lambda image: {"image": image, "quality": 40},
        lambda image: {"image": image.crop((30, 0, 240, 180)).resize(image.size), "quality": 100},
        lambda image: {"image": ImageEnhance.Brightness(image).enhance(1.9), "quality": 100},
        lambda image: {"image": image, "path": "b - Copy.jpg"},
    ],
    ids=["smaller", "compressed", "cropped", "burnt", "exact"],
)
def test_the_best_copy_is_kept(worse, scene, dataset_of):
    image = scene(0).convert("L").convert("RGB")
    images, _ = curated(dataset_of([worse(image), {"image": image, "path": "b.jpg"}]))
    assert images.status.tolist() == ["duplicate", "used"]
    assert images.duplicate_of.tolist() == ["b.jpg", ""]


def test_leaves_of_one_outline_on_one_background_are_distinct(scene, dataset_of):
    outline = Image.new("L", (240, 200))
    ImageDraw.Draw(outline).ellipse((40, 20, 200, 180), fill=255)
    paper = Image.new("RGB", outline.size, (215, 210, 220))
    images, _ = curated(dataset_of([{"image": Image.composite(scene(n), paper, outline)} for n in range(12)]))
    assert set(images.status) == {"used"}
    assert images.group.nunique() == 12


def test_blank_photos_are_not_copies_of_each_other(dataset_of):
    images, _ = curated(dataset_of([{"image": Image.new("RGB", (64, 64), (n, n, n))} for n in (0, 128, 255)]))
    assert set(images.status) == {"used"}


def test_near_identical_shots_are_grouped_and_kept(scene, dataset_of):
    wide = scene(0, (300, 260))
    shots = [wide.rotate(angle, Image.Resampling.BICUBIC).crop((30, 30, 270, 230)) for angle in (0, 3)]
    with_insect = shots[0].copy()
    ImageDraw.Draw(with_insect).ellipse((100, 100, 106, 106), fill="black")
    images, _ = curated(dataset_of([{"image": image} for image in (*shots, with_insect, scene(1))]))
    assert set(images.status) == {"used"}
    assert images.group.tolist() == ["0.jpg", "0.jpg", "0.jpg", "3.jpg"]


def test_copies_with_conflicting_labels_are_all_set_aside(scene, dataset_of):
    rows = [{"image": scene(0), "label": "rust"}, {"image": scene(0).rotate(180), "label": "healthy"}]
    images, problems = curated(dataset_of([*rows, {"label": "rust"}]))
    assert images.status.tolist() == ["set aside", "set aside", "used"]
    assert problems.problem.tolist() == ["copies of one photo have different labels: healthy, rust"] * 2


@pytest.mark.parametrize(
    ("boxes", "differ"),
    [
        ([("aphid", 20, 120, 50, 140)], False),  # the second box lies in the part that was cut off
        ([("aphid", 21, 122, 51, 139)], False),
        ([("mite", 20, 120, 50, 140)], True),
        ([("aphid", 60, 120, 90, 140)], True),
        ([("aphid", 20, 120, 50, 140), ("aphid", 100, 50, 120, 70)], True),
        ([], True),
    ],
)
def test_boxes_of_copies_are_compared_in_one_frame(boxes, differ, scene, dataset_of):
    copy = scene(0).crop((0, 0, 200, 200)).transpose(Image.Transpose.ROTATE_90)
    own = [("0.jpg", "aphid", 60, 20, 80, 50), ("0.jpg", "aphid", 210, 20, 230, 40)]
    images, problems = curated(
        dataset_of([{"image": scene(0)}, {"image": copy}], own + [("1.jpg", *b) for b in boxes])
    )
    assert images.status.tolist() == ["used", "duplicate"]
    assert problems.problem.str.contains("boxes differ").any() == differ


@pytest.mark.parametrize("bars", ["black", "white"])
def test_a_photo_turned_inside_its_old_frame_is_a_copy_with_the_same_boxes(bars, scene, dataset_of):
    photo = scene(0, (320, 240))
    rows = [{"image": photo.rotate(90, fillcolor=bars)}, {"image": photo}]
    boxes = [("1.jpg", "aphid", 20, 40, 80, 60), ("0.jpg", "aphid", 80, 200, 100, 240)]  # cut by the turn
    images, problems = curated(dataset_of(rows, boxes))
    assert images.status.tolist() == ["duplicate", "used"]
    assert problems.action.tolist() == ["duplicate"]


def test_a_copy_turned_by_any_angle_stays_with_its_original(scene, dataset_of):
    photos = [scene(0, (200, 200)), scene(1, (200, 200))]
    turned = [
        photo.rotate(angle, Image.Resampling.BICUBIC) for photo, angle in zip(photos, (25, 130), strict=True)
    ]
    images, _ = curated(dataset_of([{"image": image} for image in photos + turned]))
    assert images.group.tolist() == ["0.jpg", "1.jpg"] * 2
