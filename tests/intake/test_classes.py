import os
import sys

import pandas as pd
import pytest

from pest_models.datasets.sheets import read_sheet, write_csv
from pest_models.errors import PestflowError


@pytest.mark.parametrize(
    ("photos", "splits"),
    [
        (["healthy/1.jpg", "rust/1.jpg"], ["", ""]),
        (["set/Leaves/healthy/1.jpg", "set/Leaves/rust/1.jpg"], ["", ""]),
        (["Training/healthy/1.jpg", "Validation/rust/1.jpg"], ["train", "val"]),
        (["healthy/train/1.jpg", "rust/test/1.jpg"], ["train", "test"]),
        (["pepper_test/healthy/1.jpg", "pepper_train/rust/1.jpg"], ["test", "train"]),
        (["test/healthy/1.jpg", "test/rust/1.jpg"], ["", ""]),
        (["healthy/plant1/1.jpg", "rust/plant1/1.jpg"], ["", ""]),
        (["farm1/healthy/1.jpg", "farm2/rust/1.jpg"], ["", ""]),
        (["healthy/images/1.jpg", "rust/images/1.jpg"], ["", ""]),
    ],
)
def test_class_folder_layouts(folder, read, photos, splits):
    reading = read(folder.photos(*photos), kind="classifier")
    assert list(reading.labels.values()) == ["healthy", "rust"]
    assert list(reading.splits.values()) == splits


def test_folders_that_could_both_be_classes_need_a_setting(folder, read):
    folder.photos("color/healthy/1.jpg", "color/rust/1.jpg", "grey/healthy/1.jpg", "grey/rust/1.jpg")
    with pytest.raises(PestflowError, match="could be color or healthy"):
        read(folder)
    assert read(folder, class_folder="inner").dataset.classes() == ["healthy", "rust"]
    assert read(f"{folder}#color").labels == {"healthy/1.jpg": "healthy", "rust/1.jpg": "rust"}


def test_hidden_files_are_ignored_and_other_files_reported(folder, read):
    folder.photos(
        "a/1.jpg", "a/._1.jpg", "__MACOSX/a/1.jpg", "a/.ipynb_checkpoints/1.jpg", "b/1.jpg", "loose.jpg"
    )
    for name in ("a/Thumbs.db", "README.md", "a/clip.mp4"):
        folder.write(name, "x")
    (folder.path / "b/broken.jpg").symlink_to("nowhere")
    (folder.path / "b/up").symlink_to("..")
    reading = read(folder)
    assert reading.labels == {"a/1.jpg": "a", "b/1.jpg": "b"}
    assert set(reading.problems("ignored")) == {"a/clip.mp4"}
    assert set(reading.problems("set aside")) == {"loose.jpg", "b/broken.jpg"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8(folder, read):
    dataset = read(folder.photos(os.fsdecode(b"bl\xe9/1.jpg"), "b/1.jpg")).dataset
    assert dataset.classes() == ["b", r"bl\xe9"] and all(file.exists() for file in dataset.files())


def test_split_folders_as_separate_sources(folder, read):
    folder.photos("train/a/1.jpg", "train/b/1.jpg", "test/a/1.jpg")
    splits = read(folder.path / "train", folder.path / "test").splits
    assert splits == {"train/a/1.jpg": "train", "train/b/1.jpg": "train", "test/a/1.jpg": "test"}


def test_photos_without_labels_can_be_inspected_but_not_trained_on(folder, read):
    assert read(folder.photos("1.jpg")).labels == {"1.jpg": ""}
    for kind in ("detector", "classifier"):
        with pytest.raises(PestflowError, match=f"a {kind} also needs"):
            read(folder, kind=kind)


@pytest.mark.parametrize(
    "sheet",
    [
        "image_id,label\n1.jpg,healthy\n2.jpg,leaf spot\n",
        "\ufeffImage ID;Class\r\n1.JPG; healthy \r\n;\r\n2.JPG;leaf spot",
        'Survey,May\n\nfile,notes,diagnosis\n1,,healthy\n2,"wet, torn",leaf spot\n',
        "sep=\t\nlabel\tpath\nhealthy\tC:\\x\\images\\1.jpg\nleaf spot\t./images/2.png\n",
        "1.jpg,healthy\n2.jpg,leaf spot\n",
        ",id,Befund\n1,2,leaf spot\n2,1,healthy\n",
        "image_id,healthy,leaf spot\n1,1,0\n2,0,1\n",
    ],
)
def test_label_sheets_as_people_save_them(folder, read, sheet):
    folder.photos("images/1.jpg", "images/2.jpg").write("labels.csv", sheet)
    reading = read(folder, kind="classifier")
    assert reading.labels == {"images/1.jpg": "healthy", "images/2.jpg": "leaf spot"}
    assert reading.dataset.problems.empty


def test_a_kaggle_challenge(folder, read):
    folder.photos(*(f"train_images/{n}.jpg" for n in range(4)), "test_images/1.jpg", "test_images/9.jpg")
    folder.write("train.csv", "image_id,label\n0.jpg,3\n1.jpg,0\n2.jpg,0\n2.jpg,3\n3.jpg,\n9.jpg,0\n")
    folder.write("sample_submission.csv", "image_id,label\n1.jpg,4\n9.jpg,4\n")
    reading = read(folder, class_map={0: "blight", 3: "mosaic"})
    assert reading.labels == {"train_images/0.jpg": "mosaic", "train_images/1.jpg": "blight"}
    assert set(reading.splits.values()) == {""}
    assert set(reading.problems("set aside")) == {"train_images/2.jpg", "train_images/3.jpg", "train.csv"}
    assert reading.dataset.images.left_out.sum() == 2


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (b"file,a,b\n1.jpg,x,y\n", "label_column. Its columns are: file, a, b"),
        ("file,label\n1.jpg,brûlure\n".encode("cp1252"), "CSV UTF-8"),
        (b'file,label\n1.jpg,"x\n2.jpg,y\n3.jpg,z\n', "line 2: a quote"),
    ],
)
def test_a_sheet_that_cannot_be_read_says_why(folder, read, sheet, message):
    folder.photos("leaves/1.jpg").write("labels.csv", sheet)
    with pytest.raises(PestflowError, match=message):
        read(folder)


def test_a_challenge_with_all_photos_in_one_folder_and_other_sheets(folder, read):
    folder.photos("images/a.jpg", "images/b.jpg", "images/c.jpg")
    folder.write("train.csv", "image_id,label,split\na,ble\u0301,dev\nb,bl\u00e9\0,")
    folder.write("weather.csv", "image_id,sky\na,clear\nb,cloudy")
    folder.write("test.csv", "image_id\nc")
    reading = read(folder)
    assert reading.labels == {"images/a.jpg": "blé", "images/b.jpg": "blé"}
    assert set(reading.problems("left out")) == {"images/c.jpg"}
    assert "dev" in reading.problems("noted")["train.csv"]


def test_merging_two_sources_with_a_class_map(new_folder, read):
    kaggle = new_folder("kaggle").photos("Leaf Spot/1.jpg", "leafspot/2.jpg", "Healthy/3.jpg")
    village = new_folder("village").photos(
        "Pepper___spot/1.jpg", "Pepper___healthy/2.jpg", "Tomato___mold/3.jpg"
    )
    class_map = {"*": None, "pepper spot": "leaf spot", "leaf spot": "leaf spot", "*healthy": "healthy"}
    reading = read(kaggle, village, class_map=class_map)
    assert pd.Series(reading.labels).value_counts().to_dict() == {"leaf spot": 3, "healthy": 2}
    assert set(reading.problems("left out")) == {"village/Tomato___mold/3.jpg"}
    with pytest.raises(PestflowError, match="Peper, which no source has"):
        read(village, class_map={"Peper": "x"})


def test_numbers_beside_names_in_a_class_map_need_quotes(folder, read):
    folder.photos("0/a.jpg", "weed/b.jpg")
    assert read(folder, class_map={"0": "rust", "*": None}).labels == {"0/a.jpg": "rust"}
    with pytest.raises(ValueError, match="quote the numbers"):
        read(folder, class_map={0: "rust", "*": None})


def test_dropping_a_class_of_boxes_keeps_the_photo(folder, read):
    folder.photos("a.jpg").voc("a.xml", (1, 1, 9, 9), label="mite")
    assert read(folder, class_map={"mite": None}).boxes == {"a.jpg": []}


def test_groups_from_a_sheet_and_a_pattern_merge(folder, new_folder, read):
    folder.photos("a/1.jpg", "b/1.jpg", "a/P7_x.jpg", "a/p7_y.jpg", "a/none.jpg")
    sheet = new_folder("notes").write("leaves.csv", "Photo;Label;Leaf ID\n1;a;L1\n1;b;L2\np7_x;a;l1 \n")
    reading = read(folder, group_sheet=str(sheet), group_pattern=r"^(p\d+)_")
    expected = {"a/1.jpg": "L1", "a/P7_x.jpg": "L1", "a/none.jpg": "", "a/p7_y.jpg": "L1", "b/1.jpg": "L2"}
    assert reading.groups == expected
    assert set(reading.problems("noted")) == {"a/none.jpg"}


@pytest.mark.parametrize(
    ("columns", "settings", "groups"),
    [
        ("Plant no.;Plot", {}, ["7", "7", "8"]),
        ("plant_id;Leaf ID", {}, ["7", "7", "8"]),
        ("Plant;LeafID", {}, ["1", "2", "1"]),
        ("Plant;Plot", {}, ["", "", ""]),  # the crop's name, as often as not
        ("Plant no.;Plot", {"group_column": ""}, ["", "", ""]),
    ],
)
def test_a_label_sheets_plant_or_leaf_number_groups_unasked(folder, read, columns, settings, groups):
    rows = "a.jpg;rust;7;1\nb.jpg;rust;7;2\nc.jpg;healthy;8;1\n"
    folder.photos("a.jpg", "b.jpg", "c.jpg").write("all.csv", f"file;label;{columns}\n{rows}")
    reading = read(folder, **settings)
    assert list(reading.groups.values()) == groups
    assert bool(reading.problems("noted")) == any(groups)


def test_a_class_typed_with_a_period_or_in_full_width_is_the_same(folder, read):
    rows = "1,rust\n2,rust\n3,Rust.\n4,\uff52\uff55\uff53\uff54\n5,healthy\n"
    folder.photos(*(f"{number}.jpg" for number in range(1, 6))).write("all.csv", f"file,label\n{rows}")
    assert list(read(folder).labels.values()) == ["rust"] * 4 + ["healthy"]


def test_groups_and_splits_from_the_label_sheet(folder, read):
    folder.photos("1.jpg", "2.jpg").write("all.csv", "file,label,Plot,Set\n1,a,A,Training\n2,b,B,TEST\n")
    reading = read(folder, group_column="plot")
    assert (reading.groups, reading.splits) == (
        {"1.jpg": "A", "2.jpg": "B"},
        {"1.jpg": "train", "2.jpg": "test"},
    )


@pytest.mark.parametrize(
    ("sheet", "settings", "message"),
    [
        ("file,leaf\nother.jpg,1", {}, "names none of the photos"),
        ("file,leaf,plot\nx.jpg,1,2", {}, "needs a group_column"),
        ("file,leaf\nx.jpg,1", {"group_column": "plant"}, "has no column plant"),
        (None, {"group_pattern": "plot"}, "matches no file name"),
        (None, {"group_column": "plot"}, "no label sheet has plot"),
        (None, {"group_sheet": "gone.csv"}, "cannot be read"),
    ],
)
def test_groups_that_would_do_nothing_are_refused(folder, new_folder, read, sheet, settings, message):
    if sheet:
        settings = settings | {"group_sheet": str(new_folder("notes").write("groups.csv", sheet))}
    with pytest.raises(PestflowError, match=message):
        read(folder.photos("a/x.jpg"), **settings)


def test_written_text_is_no_formula_and_reads_back(tmp_path):
    write_csv(pd.DataFrame({"name": ["=1+1", "-a", "b,c"], "x": [-1, 2, 3]}), path := tmp_path / "out.csv")
    assert path.read_text().splitlines()[1] == "'=1+1,-1"
    assert list(read_sheet(path, ["Name"])["name"]) == ["=1+1", "-a", "b,c"]
