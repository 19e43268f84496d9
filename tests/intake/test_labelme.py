import json

import pytest

from pest_models.errors import PestflowError


def shape(points, kind="rectangle", label="aphid", **more):
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, "flags": {}} | more


def labelme(*shapes, width=80, height=60):
    about = {"version": "5.5.0", "imagePath": "..\\old name.jpg", "imageData": None}
    return json.dumps(about | {"shapes": shapes, "imageWidth": width, "imageHeight": height})


@pytest.mark.parametrize(
    "shapes",
    [
        [shape([[20, 10], [50, 40]])],
        [shape([[50, 10], [20, 40]])],  # dragged from another corner
        [shape([[20, 10], [50, 10], [50, 40], [20, 40]])],
        [shape([[35, 10], [50, 30], [20, 40]], "polygon")],
        [shape([[35, 10], [50, 30], [20, 40]], None)],
        [shape([[35, 25], [44, 37]], "circle")],
        [shape([[20, 10], [25, 15]], group_id=1), shape([[45, 35], [50, 40]], group_id=1)],
    ],
)
def test_a_shape_is_the_box_around_it(folder, read, shapes):
    folder.photos("a.JPG").write("a.json", labelme(*shapes))
    reading = read(folder, kind="detector")
    assert reading.boxes == {"a.JPG": [("aphid", 20, 10, 50, 40)]}
    assert reading.dataset.problems.empty


def test_labels_in_their_own_folder_with_an_empty_photo_and_a_flag(folder, read):
    folder.photos("pics/a.jpg", "pics/b.jpg")
    boxes = [shape([[2, 2], [20, 20]], flags={"difficult": True}), shape([[40, 40], [60, 60]])]
    folder.write("json/a.json", labelme(*boxes, width=160, height=120))
    folder.write("json/b.json", labelme())
    reading = read(folder, kind="detector")
    assert reading.boxes == {
        "pics/a.jpg": [("aphid", 1, 1, 10, 10), ("aphid", 20, 20, 30, 30)],
        "pics/b.jpg": [],
    }
    assert reading.dataset.boxes.difficult.tolist() == [True, False]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (labelme(shape([[1, 1], [9, 9]]), shape([[5, 5]], "point")), "shape 2: it is a point"),
        (labelme(shape([[1, 1], [9, "wide"]])), "y is not a number"),
        (labelme(shape([1, 1, 9, 9])), "two or more points"),
        (labelme(shape([[1, 1], [9, 9]], label=" ")), "no label"),
        (labelme(shape([[1, 1], [9, 9]]))[:50], "cut short"),
    ],
)
def test_a_bad_file_sets_its_photo_aside(folder, read, content, cause):
    folder.photos("a.jpg", "b.jpg").write("a.json", content)
    folder.write("b.json", labelme(shape([[1, 1], [9, 9]])))
    reading = read(folder, kind="detector")
    assert list(reading.boxes) == ["b.jpg"]
    assert cause in reading.problems("set aside")["a.jpg"]


def test_other_json_beside_photos_is_no_label(folder, read):
    folder.photos("rust/a.jpg", "healthy/b.jpg").write("rust/a.json", '{"camera": 1}')
    folder.write("healthy/b.json", "{")
    assert read(folder).labels == {"rust/a.jpg": "rust", "healthy/b.jpg": "healthy"}
    with pytest.raises(PestflowError):
        read(folder, kind="detector")
