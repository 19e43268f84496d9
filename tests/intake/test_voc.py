import numpy as np
import pytest
from PIL import Image, ImageOps

from pest_models.datasets.formats import voc
from pest_models.errors import PestflowError

BOX = (10, 20, 30, 35)
APHID = [("aphid", *BOX)]


@pytest.mark.parametrize(
    ("boxes", "size", "expected", "action"),
    [
        ([BOX], (80, 60), BOX, None),
        ([("10.0", " 20 ", "30,0", "3.5e1")], ("80.0", "60.0"), BOX, None),
        ([BOX], (0, 0), BOX, "repaired"),
        ([BOX], None, BOX, "repaired"),
        ([BOX], (143, 75), BOX, "repaired"),
        ([BOX], (20, 15), BOX, "repaired"),
        ([(40, 80, 120, 140)], (320, 240), BOX, "repaired"),
        ([(30, 35, 10, 20)], (80, 60), BOX, "repaired"),
        ([(70, -1, 82, 14)], (80, 60), (70, 0, 80, 14), "repaired"),
        ([BOX, BOX], (80, 60), BOX, "box dropped"),
        ([BOX, (5, 5, 5, 5)], (80, 60), BOX, "box dropped"),
        ([BOX, (90, 5, 99, 9)], (80, 60), BOX, "box dropped"),
    ],
)
def test_boxes_are_repaired(folder, read, boxes, size, expected, action):
    folder.photos("a.jpg").voc("a.xml", *boxes, size=size)
    reading = read(folder)
    assert reading.boxes == {"a.jpg": [("aphid", *expected)]}
    assert list(reading.dataset.problems.action) == ([action] if action else [])


@pytest.mark.parametrize(
    ("boxes", "size", "reason"),
    [
        ([BOX, (1, "NaN", 5, 6)], (80, 60), "ymin is not a number"),
        ([(1, 2, 5, "")], (80, 60), "ymax is missing"),
        ([(1, 2, "1,234", 6)], (80, 60), "xmax is not a number"),
        ([(200, 200, 220, 220)], (80, 60), "outside the photo"),
        ([(5, 5, 5, 5)], (80, 60), "none of its boxes has an area"),
        ([(70, 10, 150, 20)], (200, 60), "cropped, stretched or turned"),
    ],
)
def test_a_photo_whose_boxes_cannot_be_trusted_is_set_aside(folder, read, boxes, size, reason):
    folder.photos("a.jpg").voc("a.xml", *boxes, size=size)
    reading = read(folder)
    assert reading.boxes == {}
    assert reason in reading.problems("set aside")["a.jpg"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn", ["upright", "as stored"])
@pytest.mark.parametrize("scale", [1, 2])
def test_boxes_follow_the_exif_rotation(folder, read, orientation, drawn, scale):
    stored = Image.new("L", (80, 60))
    stored.paste(255, BOX)
    stored.getexif()[0x0112] = orientation
    stored.save(folder.path / "a.png", exif=stored.getexif())
    upright = ImageOps.exif_transpose(stored)
    seen = upright if drawn == "upright" else stored
    folder.voc("a.xml", np.array(seen.getbbox()) * scale, size=tuple(np.array(seen.size) * scale))
    assert read(folder).boxes == {"a.png": [("aphid", *upright.getbbox())]}


def test_broken_and_lone_files_are_set_aside_and_the_rest_is_read(folder, read):
    folder.photos("good.JPG", "none.jpg", "unlabelled.jpg", "cut.jpg", "cut_xml.jpg")
    for stem in ("good", "cut", "empty", "lone"):
        folder.voc(f"{stem}.xml", BOX)
    folder.voc("none.xml")
    folder.write("cut.jpg", (folder.path / "cut.jpg").read_bytes()[:-200])
    folder.write("empty.jpg", b"")
    folder.write("cut_xml.xml", (folder.path / "good.xml").read_bytes()[:-5])
    reading = read(folder, kind="detector")
    assert reading.boxes == {"good.JPG": APHID, "none.jpg": []}
    assert set(reading.problems("set aside")) == {
        "unlabelled.jpg",
        "cut.jpg",
        "empty.jpg",
        "cut_xml.jpg",
        "lone.xml",
    }


def test_the_file_name_outranks_the_name_written_inside(folder, read):
    folder.photos("a.jpg", "b.jpg", "c.jpg")
    folder.voc("a.xml", BOX, head="<filename>b.jpg</filename>")
    folder.voc("renamed.xml", BOX, head=r"<filename>C:\photos\c.jpg</filename>")
    assert read(folder).boxes == {"a.jpg": APHID, "c.jpg": APHID}


def test_labels_never_pass_to_a_namesake_in_another_folder(folder, read):
    folder.photos("north/images/1.jpg", "south/images/1.jpg", "south/images/2.jpg")
    folder.voc("north/annotations/1.xml", BOX)
    folder.voc("north/annotations/2.xml", BOX)
    assert read(folder).boxes == {"north/images/1.jpg": APHID}


def test_parts_flags_and_encodings(folder, read):
    part = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin></bndbox></part>"
    file = folder.photos("麦蚜 01.jpg").voc(
        "麦蚜 01.xml", BOX, label="麦蚜", inside=f"{part}<difficult>1</difficult>"
    )
    file.write_bytes(f'<?xml version="1.0" encoding="GBK"?>{file.read_text("utf-8")}'.encode("gbk"))
    reading = read(folder)
    assert reading.boxes == {"麦蚜 01.jpg": [("麦蚜", *BOX)]}
    assert reading.dataset.boxes.difficult.all()


def test_one_based_corners(folder, read):
    folder.photos("a.jpg").voc("a.xml", (1, 1, 80, 60))
    assert read(folder, one_based=True).boxes == {"a.jpg": [("aphid", 0, 0, 80, 60)]}


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        (
            {"train": "a", "val": "b", "test": "c", "trainval": "a\nb", "aphid_test": "a 1"},
            ["train", "val", "test"],
        ),
        ({"trainval": "a\r\nB\r\n\r\n", "test": "\ufeffc.jpg"}, ["train", "train", "test"]),
        ({"train": "a\nb\nc", "val": "c", "test": "JPEGImages\\c.jpg"}, ["train", "train", "test"]),
        ({"aphids_train": "a", "aphids_test": "c"}, ["train", "", "test"]),
        ({"train": "a\nb\nc"}, ["", "", ""]),
    ],
)
def test_devkit_split_lists(folder, read, lists, expected):
    for stem in "abc":
        folder.photos(f"VOC2007/JPEGImages/{stem}.jpg").voc(f"VOC2007/Annotations/{stem}.xml", BOX)
    for name, text in lists.items():
        folder.write(f"VOC2007/ImageSets/Main/{name}.txt", text)
    assert list(read(folder).splits.values()) == expected


def test_annotation_folders_under_any_name_give_the_split(folder, read):
    folder.photos("pics/a.jpg", "pics/b.jpg")
    folder.voc("boxes/train/a.xml", BOX)
    folder.voc("boxes/test/b.xml", BOX)
    assert read(folder).splits == {"pics/a.jpg": "train", "pics/b.jpg": "test"}


def test_entities_are_not_resolved(folder, read, tmp_path):
    (tmp_path / "other.txt").write_text("elsewhere")
    file = folder.photos("a.jpg").voc("a.xml", BOX, label="x&e;")
    file.write_text(
        f'<!DOCTYPE annotation [<!ENTITY e SYSTEM "file://{tmp_path}/other.txt">]>{file.read_text()}'
    )
    assert "entities" in read(folder).problems("set aside")["a.jpg"]


def test_an_oversized_xml_file_is_refused(folder, read):
    folder.photos("a.jpg").voc("a.xml", BOX, head=" " * voc.MAX_MEGABYTES * 10**6)
    with pytest.raises(PestflowError, match="over the limit of 20 MB"):
        read(folder, kind="detector")
