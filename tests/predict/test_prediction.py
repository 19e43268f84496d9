import json
import os
import shutil
import subprocess
import sys
import weakref

import pytest
from PIL import Image

from pest_models.datasets.intake import read_sources
from pest_models.datasets.settings import DataSettings
from pest_models.datasets.tables import CORNERS
from pest_models.errors import PestflowError
from pest_models.inference import predictor
from pest_models.inference.detector import Detector
from pest_models.inference.prediction import predict
from pest_models.inference.predictor import Predictor
from pest_models.inference.published import Shelf
from pest_models.tddet.evaluation import Trial


def counts(rows):
    return {row["path"]: row["count"] for row in rows("photos.csv")}


def command(*arguments):
    return subprocess.run(["pestflow", "predict", *map(str, arguments)], capture_output=True, text=True)


def test_counts_boxes_and_overlays(model, photos, photo, out, rows):
    photo("a.png", red=3, blue=1)
    photo("north/b.png")
    photo("sideways.png", red=1, sideways=True)
    summary = predict(model, photos, out)
    assert rows("photos.csv")[0] == {
        **{"path": "a.png", "status": "ok", "count": "4", "low": "3", "high": "5", "problem": ""},
        **{
            "count:red": "3",
            "low:red": "2",
            "high:red": "4",
            "count:blue": "1",
            "low:blue": "1",
            "high:blue": "1",
        },
    }
    assert counts(rows) == {"a.png": "4", "north/b.png": "0", "sideways.png": "1"}
    lines = (out / "detections.csv").read_text().splitlines()
    assert lines[0] == "path,label,score,xmin,ymin,xmax,ymax"
    assert lines[5:] == ["sideways.png,red,1.0,4.0,3.0,9.0,10.0"]
    red, green, _ = Image.open(out / "overlays/a.png.jpg").getpixel(
        (4 * 16 - 3, 100)
    )  # on the first box's edge
    assert red > 180 > 100 > green
    assert (out / "overlays/north/b.png.jpg").is_file()
    assert str(summary).startswith("3 photos: 4 red, 1 blue\n")


def test_python_in_three_lines(model, photos, photo):
    photo("a.png", red=3, blue=1)
    [answer] = Predictor.load(model).answers(photos)
    assert (answer.path, answer.count, answer.low, answer.high) == ("a.png", 4, 3, 5)
    assert answer.by_class["red"] == (3, 2, 4)


def test_an_unreadable_photo_is_listed_and_is_not_zero(model, photos, photo, out, rows):
    whole = photo("good.png", red=2).read_bytes()
    (photos / "cut.png").write_bytes(whole[:70])
    (photos / "empty.jpg").touch()
    (photos / "raw.CR2").write_bytes(b"from a camera")
    (photos / "notes.txt").write_text("windy")
    summary = predict(model, photos, out)
    lost = [row for row in rows("photos.csv") if row["status"] == "unreadable"]
    assert [row["path"] for row in lost] == summary.unreadable == ["cut.png", "empty.jpg", "raw.CR2"]
    assert all(row["problem"] and row["count"] == row["count:red"] == row["high"] == "" for row in lost)
    assert "Not photos: notes.txt" in str(summary)


def test_another_min_score_has_no_calibrated_interval(model, photos, photo, out, rows):
    photo("a.png", red=1, faint=2)
    predict(model, photos, out, min_score=0.2)
    assert [(row["count"], row["low"], row["high"]) for row in rows("photos.csv")] == [("3", "", "")]


def test_files_folders_and_archives_together(model, photos, photo, out, rows, tmp_path):
    single = photo("one.png", red=1)
    photo("north/1.png", red=2)
    photo("south/1.png", red=3)
    archive = shutil.make_archive(tmp_path / "south", "zip", photos / "south")
    predict(model, [single, photos / "north", archive, single], out)
    assert counts(rows) == {"one.png": "1", "north/1.png": "2", "south.zip/1.png": "3"}


def test_a_published_model_and_photos_in_s3(model, photo, out, rows, s3):
    Shelf(f"{s3.url}/models/dots").publish(model, {})
    for red in range(5):
        s3.client.upload_file(str(photo("a.png", red=red)), s3.bucket, f"new/{red}.png")
    predict(f"{s3.url}/models/dots", f"{s3.url}/new", out, export=["voc"])
    assert counts(rows) == {f"{red}.png": str(red) for red in range(5)}
    assert len(list(out.glob("voc/*.png"))) == 5


@pytest.mark.parametrize("format", ["coco", "voc"])
def test_an_export_is_a_source_with_the_same_boxes(make_model, photos, photo, out, tmp_path, format):
    photo("north/1.png", red=2, blue=1)
    photo("south/1.png", blue=1, sideways=True)
    photo("north_1.png")
    predict(make_model(["Läuse <b>&", "=1+1"]), photos, out, export=[format])
    dataset = read_sources(DataSettings(sources=(str(out / format),)), "detector", tmp_path / "cache").used()
    assert sorted(dataset.images.path) == ["north_1-2.png", "north_1.png", "south_1.jpg"]
    assert set(zip(dataset.images.width, dataset.images.height, strict=True)) == {(64, 48)}
    assert sorted(dataset.boxes[["path", "label", *CORNERS]].values.tolist()) == [
        ["north_1.png", "=1+1", 20, 3, 25, 10],
        ["north_1.png", "Läuse <b>&", 4, 3, 9, 10],
        ["north_1.png", "Läuse <b>&", 12, 3, 17, 10],
        ["south_1.jpg", "=1+1", 4, 3, 9, 10],
    ]


def test_evaluation_scores_the_same_counts(model, photos, photo, out, rows, tmp_path):
    for number in range(4):
        photo(f"{number}.png", red=5 * number, blue=number, faint=2, sideways=number == 2)
        (photos / f"{number}.xml").write_text(
            "<annotation><object><name>red</name><bndbox><xmin>4</xmin><ymin>3</ymin><xmax>9</xmax>"
            "<ymax>10</ymax></bndbox></object></annotation>"
        )
    dataset = read_sources(DataSettings(sources=(str(photos),)), "detector", tmp_path / "cache")
    scored = Trial.run(Detector.load(model), dataset.used(), "Scoring").count_table()
    predict(model, photos, out, overlays=False)
    given = [[int(row[column]) for column in ("count", "low", "high")] for row in rows("photos.csv")]
    assert given == scored[["predicted", "low", "high"]].values.tolist()
    assert list(scored.predicted) == [0, 6, 12, 18]


def test_pycocotools_reads_the_coco_export(model, photos, photo, out):
    from pycocotools.coco import COCO

    photo("a.png", blue=1)
    predict(model, photos, out, export=["coco"])
    coco = COCO(out / "coco/annotations.json")
    [box] = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(["blue"])))
    assert (box["bbox"], coco.imgs[box["image_id"]]["file_name"]) == ([4, 3, 5, 7], "a.png")


def test_formulas_stay_text_in_every_table(make_model, photos, photo, out, rows, tmp_path):
    photo("=SUM(1,2).png", red=1)
    (tmp_path / "sheet.csv").write_text('photo,field,date\n"=SUM(1,2).png",@north,2025-06-03\n')
    predict(make_model(["+cmd", "blue"]), photos, out, fields=tmp_path / "sheet.csv")
    assert rows("detections.csv")[0]["label"] == "'+cmd"
    assert rows("photos.csv")[0]["path"] == "'=SUM(1,2).png"
    assert rows("fields.csv")[0]["field"] == "'@north"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8(model, photos, photo, out, rows):
    photo(os.fsdecode(b"f\xe4lt.png"), red=1)
    predict(model, photos, out, export=["coco", "voc"])
    assert counts(rows) == {"f\\xe4lt.png": "1"}


def test_a_second_run_replaces_the_first_and_never_counts_its_overlays(model, photos, photo):
    first = photo("a.png", red=1)
    predict(model, photos, photos / "results", export=["voc"])
    first.rename(photos / "b.png")
    assert predict(model, photos, photos / "again").answered == ["b.png"]
    assert predict(model, photos, photos / "results").answered == ["b.png"]
    left = {path.name for path in (photos / "results").rglob("*")}
    assert left == {"photos.csv", "detections.csv", "prediction.json", "overlays", "b.png.jpg"}


def test_corrected_labels_and_the_users_own_files_are_never_replaced(model, photos, photo, out, tmp_path):
    photo("a.png", red=1)
    predict(model, photos, out, export=["voc"])
    with pytest.raises(PestflowError, match="would replace"):
        predict(model, out / "voc", out)
    corrected = out / "voc/a.xml"
    corrected.write_text("corrected")
    os.utime(corrected, (0, corrected.stat().st_mtime + 60))
    with pytest.raises(PestflowError, match=r"a\.xml was changed"):
        predict(model, photos, out)
    (tmp_path / "photos.csv").write_text("mine")
    with pytest.raises(PestflowError, match="not from an earlier prediction"):
        predict(model, photos, tmp_path)
    assert (corrected.read_text(), (tmp_path / "photos.csv").read_text()) == ("corrected", "mine")


def test_a_run_that_fails_midway_keeps_the_earlier_results(model, photos, photo, out, rows, monkeypatch):
    photo("a.png", red=1)
    predict(model, photos, out)
    before = sorted(out.rglob("*"))
    photo("a.png", red=2)

    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Image.Image, "save", disk_full)
    with pytest.raises(OSError, match="No space"):
        predict(model, photos, out)
    assert (counts(rows), sorted(out.rglob("*"))) == ({"a.png": "1"}, before)


def test_only_a_few_photos_are_in_memory_at_once(model, photos, photo, out, monkeypatch):
    for number in range(60):
        photo(f"{number}.png")
    opened, alive, open_photo = [], [], predictor.open_photo

    def watched(file):
        image = open_photo(file)
        opened.append(weakref.ref(image))
        alive.append(sum(reference() is not None for reference in opened))
        return image

    monkeypatch.setattr(predictor, "open_photo", watched)
    predict(model, photos, out, overlays=False)
    assert len(opened) == 60 and max(alive) <= 2 * predictor.THREADS + 6


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.onnx", lambda content: content[:500], "damaged"),
        ("model.onnx", lambda content: content[:9000] + b"\x7f" + content[9001:], "damaged"),
        ("model.json", lambda content: content[:50], "damaged"),
        ("model.json", lambda content: content.replace(b'version": 1', b'version": 99'), "upgrade pestflow"),
        ("model.json", lambda content: content.replace(b'"score"', b'"scar"'), "damaged"),
        ("model.json", lambda content: content.replace(b'"within"', b'"without"'), "damaged"),
        ("model.json", lambda content: content.replace(b'"detector"', b'"segmenter"'), "damaged"),
        (
            "model.json",
            lambda content: json.dumps(json.loads(content) | {"classes": ["red"]}).encode(),
            "damaged",
        ),
    ],
)
def test_a_damaged_or_newer_model_is_refused(model, photos, photo, out, file, damage, message):
    photo("a.png", red=1, blue=1)
    (model / file).write_bytes(damage((model / file).read_bytes()))
    with pytest.raises(PestflowError, match=message):
        predict(model, photos, out)
    assert not (out / "photos.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_score": 50}, "from 0 to 1"),
        ({"min_score": float("nan")}, "from 0 to 1"),
        ({"threshold": 5}, "also give --fields"),
        ({"fields": "sheet.csv", "min_score": 0.1}, "drop --min-score"),
        ({"fields": "sheet.csv", "threshold": "1,5"}, "--threshold 1,5"),
        ({"fields": "absent.csv"}, "absent.csv: No such file"),
        ({"export": ["yolo"]}, "coco, voc"),
    ],
)
def test_wrong_options_are_refused_before_any_work(model, photos, photo, out, options, message):
    photo("a.png")
    with pytest.raises(PestflowError, match=message):
        predict(model, photos, out, **options)
    assert not out.exists()


def test_the_command(model, photos, photo, out, rows, tmp_path):
    for number in range(8):
        photo(f"{number}.png", red=20)
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("photo,field,date\n" + "".join(f"{number},North,03/06/2025\n" for number in range(8)))
    options = ("--out", out, "--fields", sheet, "--threshold", "5", "--no-overlays")
    refused = command(model, photos, *options)
    assert refused.returncode == 1 and refused.stderr.count("\n") == 1 and "--date-order" in refused.stderr
    done = command(model, photos, *options, "--date-order", "dmy")
    assert "North, 2025-06-03: 20.0 a photo" in done.stdout and rows("fields.csv")[0]["verdict"] == "above"
    assert not (out / "overlays").exists()


def test_the_command_fails_if_no_photo_can_be_read(model, out, rows, tmp_path):
    (tmp_path / "a.jpg").touch()
    assert command(model, tmp_path / "a.jpg", "--out", out).returncode == 1
    assert rows("photos.csv")[0]["problem"] == "the file is empty"


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="a GPU predicts with torch")
def test_predicting_imports_nothing_heavy(model, photo, out):
    code = "import sys; from pest_models.inference.prediction import predict"
    code += "; predict(*sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code, model, photo("a.png"), out], text=True
    ).split()
    assert "onnxruntime" in loaded
    assert not {"torch", "pandas", "scipy", "sklearn", "matplotlib", "boto3"} & set(loaded)
