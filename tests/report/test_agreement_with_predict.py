"""The report's figures hold for `predict` only if both give the same answers."""

import pandas as pd
import pytest
from PIL import Image

from pest_models.errors import PestflowError
from pest_models.inference.prediction import predict


def table(path):
    frame = pd.read_csv(path, dtype=str, na_filter=False)
    return frame.map(lambda cell: cell.removeprefix("'")).set_index("path")


def test_predict_gives_the_counts_that_evaluation_scored(project, tmp_path):
    """This model is too young to find much; tests/predict repeats this with one that does."""
    predict(project.root / "models/aphids", project.root / "aphids", tmp_path, overlays=False)
    scored = table(project.root / "results/aphids/evaluate/counts.csv")
    given = table(tmp_path / "photos.csv").loc[scored.index]
    assert (
        given[["count", "low", "high"]].values.tolist()
        == scored[["predicted", "low", "high"]].values.tolist()
    )


def test_predict_gives_the_diagnoses_that_evaluation_scored(project, tmp_path):
    predict(project.root / "models/pepper", project.root / "leaves", tmp_path)
    scored = table(project.root / "results/pepper/evaluate/predictions.csv")
    given = table(tmp_path / "photos.csv").loc[scored.index]
    assert list(given.best_guess) == list(scored.predicted)
    assert list(given.label) == list(scored.predicted.where(scored.unsure == "False", "unsure"))
    assert list(given.confidence.astype(float)) == pytest.approx(
        list(scored.confidence.astype(float)), abs=1e-4
    )
    assert Image.open(tmp_path / "overlays" / scored.index[0]).width == 512


def test_a_classifiers_options(project, tmp_path):
    model, photos = project.root / "models/pepper", project.root / "leaves/NA"
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(
        "photo,field,date\n" + "".join(f"{photo.name},A,2025-06-03\n" for photo in photos.iterdir())
    )
    summary = predict(model, photos, tmp_path / "out", min_score=1, fields=sheet, threshold="20%")
    assert set(summary.labels) == {"unsure"}
    assert [row["verdict"] for row in summary.fields] == ["too close to call"] * 5
    with pytest.raises(PestflowError, match="give a share"):
        predict(model, photos, tmp_path / "out", fields=sheet, threshold=5)
    with pytest.raises(PestflowError, match="is a classifier"):
        predict(model, photos, tmp_path / "out", export=["voc"])
