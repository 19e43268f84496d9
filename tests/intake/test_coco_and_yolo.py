import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pest_models.errors import PestflowError

APHID = [("aphid", 20, 15, 60, 45)]
LINE = "0 0.5 0.5 0.5 0.5\n"


def coco(boxes_by_name, **flags):
    images = [{"id": i, "file_name": name, "width": 80, "height": 60} for i, name in enumerate(boxes_by_name)]
    annotations = [
        {"image_id": i, "category_id": 7, "bbox": box, **flags}
        for i, boxes in enumerate(boxes_by_name.values())
        for box in boxes
    ]
    return json.dumps(
        {"images": images, "annotations": annotations, "categories": [{"id": 7, "name": "aphid"}]}
    )


def hundredths(low, high):
    return st.integers(low * 100, high * 100).map(lambda value: value / 100)


@settings(derandomize=True, max_examples=15, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(hundredths(0, 50), hundredths(0, 30), hundredths(1, 30), hundredths(1, 30)), min_size=1
    )
)
def test_all_three_formats_give_the_same_boxes(new_folder, read, boxes):
    voc, as_coco, yolo = (new_folder(name).photos("a.jpg") for name in ("voc", "coco", "yolo"))
    voc.voc("a.xml", *((x, y, f"{x + w:.2f}", f"{y + h:.2f}") for x, y, w, h in boxes))
    as_coco.write("all.json", coco({"a.jpg": boxes}))
    yolo.write(
        "a.txt",
        "\n".join(f"0 {(x + w / 2) / 80} {(y + h / 2) / 60} {w / 80} {h / 60}" for x, y, w, h in boxes),
    )
    yolo.write("classes.txt", "aphid")
    assert len(read(voc).boxes["a.jpg"]) == len(set(boxes))
    assert read(voc).boxes == read(as_coco).boxes == read(yolo).boxes


@pytest.mark.parametrize(
    ("photo", "labels"),
    [("{}2017/1.jpg", "annotations/instances_{}2017.json"), ("{}/1.jpg", "{}/_annotations.coco.json")],
)
def test_coco_splits_whose_photos_share_names(folder, read, photo, labels):
    for split, boxes in (("train", [[20, 15, 40, 30]]), ("val", [])):
        folder.photos(photo.format(split)).write(labels.format(split), coco({"1.jpg": boxes}))
    reading = read(folder)
    assert reading.boxes == {photo.format("train"): APHID, photo.format("val"): []}
    assert list(reading.splits.values()) == ["train", "val"]


def test_coco_crowds_missing_photos_and_unlisted_photos(folder, read):
    folder.photos("a.jpg", "unlisted.jpg", "bad.jpg")
    folder.write(
        "all.json", coco({"a.jpg": [[20, 15, 40, 30]], "gone.jpg": [], "bad.jpg": [[1, 2]]}, iscrowd=1)
    )
    reading = read(folder)
    assert reading.boxes == {"a.jpg": APHID} and reading.dataset.boxes.crowd.all()
    assert set(reading.problems("set aside")) == {"all.json", "unlisted.jpg", "bad.jpg"}


def test_a_coco_file_is_a_source_alone_or_beside_its_photos(new_folder, read):
    near = new_folder("near").photos("images/a.jpg", "images/other.jpg")
    text = coco({"a.jpg": [[20, 15, 40, 30]]})
    assert read(near.write("annotations/all.json", text)).boxes == {"images/a.jpg": APHID}
    far = new_folder("far").write("all.json", text)
    assert read(near.path / "images", far).boxes == {"a.jpg": APHID}
    with pytest.raises(PestflowError, match=r"Add their folder"):
        read(far)


def test_coco_cut_short_names_the_file(folder, read):
    folder.photos("a.jpg").write("all.json", coco({"a.jpg": []})[:-9])
    with pytest.raises(PestflowError, match=r"all\.json: the JSON is damaged"):
        read(folder)


@pytest.mark.parametrize("layout", ["{split}/{role}/a", "{role}/{split}/a", "{split}/a"])
@pytest.mark.parametrize(
    "names", [("data.yaml", "names: [aphid]"), ("set.yml", "names:\n  0: aphid"), ("obj.names", "aphid\r\n")]
)
def test_yolo_layouts(folder, read, layout, names):
    folder.write(*names)
    for split in ("train", "valid"):
        folder.photos(layout.format(split=split, role="images") + ".jpg")
        folder.write(layout.format(split=split, role="labels") + ".txt", LINE)
    reading = read(folder)
    assert list(reading.boxes.values()) == [APHID, APHID]
    assert list(reading.splits.values()) == ["train", "val"]
    assert reading.dataset.problems.empty


def test_yolo_background_is_used_but_a_test_folder_without_labels_is_not(folder, read):
    folder.photos("train/images/a.jpg", "train/images/background.jpg", "test/images/b.jpg")
    folder.write("train/labels/a.txt", LINE)
    reading = read(folder)
    assert reading.boxes == {"train/images/a.jpg": [("0", 20, 15, 60, 45)], "train/images/background.jpg": []}
    assert set(reading.problems("left out")) == {"test/images/b.jpg"}


@pytest.mark.parametrize(
    ("line", "description", "expected"),
    [
        ("0 0.25 0.25 0.75 0.25 0.5 0.75", "", APHID),
        ("0.0\t0,5\t0,5\t0,5\t0,5\t0.93", "", APHID),
        ("0 0.5 0.5 0.5 0.5 0.1 0.1 2 0.2 0.2 2", "kpt_shape: [2, 3]", APHID),
        ("1 0.5 0.5 0.5 0.5", "", "class 1 is not in the list"),
        ("0 40 30 40 30", "", "not shares"),
        (LINE + "0 0.5 0.5", "", "line 2"),
    ],
)
def test_yolo_lines(folder, read, line, description, expected):
    folder.photos("a.jpg").write("a.txt", line)
    folder.write("data.yaml", f"names: [aphid]\n{description}")
    reading = read(folder)
    assert (
        reading.boxes["a.jpg"] == APHID
        if expected == APHID
        else expected in reading.problems("set aside")["a.jpg"]
    )


def test_yolo_class_numbers_are_matched_by_name_across_sources(new_folder, read):
    for name, classes, number in (("one", "aphid\nmite", 0), ("two", "Mite\nAphid", 1)):
        source = new_folder(name).photos("a.jpg")
        source.write("classes.txt", classes)
        source.write("a.txt", f"{number} 0.5 0.5 0.5 0.5")
    assert read(new_folder("one"), new_folder("two")).boxes == {"one/a.jpg": APHID, "two/a.jpg": APHID}


def test_data_yaml_names_the_split_folders(folder, read):
    for fold in ("north", "south"):
        folder.photos(f"images/{fold}/a.jpg").write(f"labels/{fold}/a.txt", LINE)
    description = folder.write("data.yaml", "train: ../images/north\nval: images/south/\nnames: [aphid]")
    assert list(read(description).splits.values()) == ["train", "val"]
