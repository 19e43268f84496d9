from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from pest_models.errors import PestflowError
from pest_models.inference.answers import Answer, Count
from pest_models.inference.dates import read_dates
from pest_models.inference.field_sheet import FieldSheet, Visit, read_field_sheet
from pest_models.inference.fields import FieldTally, Threshold, mean_interval, share_interval
from pest_models.inference.prediction import predict

JUNE_3, JUNE_24 = date(2025, 6, 3), date(2025, 6, 24)
PHOTOS = ["north/IMG_1.JPG", "south/IMG_1.JPG", "south/IMG_2.JPG"]


def days(*texts, order=None):
    found = read_dates({f"line {line}": text for line, text in enumerate(texts, start=2)}, order)
    return [found[text] for text in texts]


@pytest.mark.parametrize(
    "texts",
    [
        ("2025-06-03", "2025/6/24"),
        ("2025-06-03T23:30:00-05:00", "2025-06-24 08:15"),
        ("2025:06:03 10:00:00", "2025年6月24日"),
        ("03/06/2025", "24/06/2025"),
        ("6/3/2025 9:05 AM", "6/24/2025 1:00 PM"),
        ("3.6.25", "24. 6. 25"),
        ("3 June 2025", "June 24th, 2025"),
        ("03-Jun-25", "Tue 24 JUN 2025"),
        ("20250603", "45832"),
    ],
)
def test_dates_as_people_type_them(texts):
    assert days(*texts) == [JUNE_3, JUNE_24]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (
            ["2025-06-24", "03/06/2025"],
            r"line 3: '03/06/2025' could be 3 June 2025 \(dmy\) or 6 March 2025 \(mdy\)",
        ),
        (
            ["24/06/2025", "06/25/2025"],
            "line 3: '06/25/2025' has day and month in another order than '24/06/2025'",
        ),
        (["25-06-13", "25-06-24"], r"25 June 2013 \(dmy\) or 13 June 2025 \(ymd\)"),
        *(
            ([text], "is not a day, month and year")
            for text in ("3 June", "June 2025", "31/02/2025", "week 23", "7")
        ),
        (["030625"], "is not a day, month and year"),
    ],
)
def test_doubtful_dates_are_refused_with_the_cause(texts, message):
    with pytest.raises(PestflowError, match=message):
        days(*texts)


@settings(derandomize=True, max_examples=150, database=None, deadline=None)
@given(
    st.lists(st.dates(date(2001, 1, 1), date(2060, 1, 1)), min_size=1, max_size=4),
    st.sampled_from([("%d/%m/%Y", "dmy"), ("%m/%d/%Y", "mdy"), ("%d.%m.%Y", "dmy"), ("%m-%d-%Y", "mdy")]),
)
def test_a_column_is_read_rightly_or_refused(dates, spelling):
    texts = [day.strftime(spelling[0]) for day in dates]
    assert days(*texts, order=spelling[1]) == dates
    if any(day.day > 12 for day in dates) or all(day.day == day.month for day in dates):
        assert days(*texts) == dates
    else:
        with pytest.raises(PestflowError, match="could be"):
            days(*texts)


def sheet(tmp_path, text):
    (tmp_path / "sheet.csv").write_bytes(text.encode())
    return read_field_sheet(tmp_path / "sheet.csv", PHOTOS)


@pytest.mark.parametrize(
    "text",
    [
        "photo,field,date\nnorth/IMG_1.JPG,North,2025-06-03\nsouth/IMG_2.JPG,South,2025-06-24\n",
        "\ufeffScouting, June;;\r\n;;\r\nSampling date;Field ID;Image name\r\n"
        "3.6.2025;North;img_1\r\n;;\r\n24.6.2025; South ;img_2.jpg\r\n;Total;2\r\n",
        "File\tPlot\tDay\tNotes\nC:\\Scouting\\north\\IMG_1.JPG\tNorth\t3 June 2025\n"
        "IMG_2.JPG\tSouth\t2025-06-24\twet\n"
        "File\tPlot\tDay\tNotes\nIMG_2.JPG\t\uff33OUTH.\t24/06/2025\n",
    ],
)
def test_sheets_as_people_save_them(tmp_path, text):
    assert sheet(tmp_path, text).visits == {PHOTOS[0]: ("North", JUNE_3), PHOTOS[2]: ("South", JUNE_24)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("photo,date\nIMG_2,2025-06-03", "no header with the columns photo, field and date"),
        ("photo,field,Sowing date,Visit date\nIMG_2,A,2025-04-01,2025-06-03", "could both be the date"),
        ("photo,field,date\nIMG_1.JPG,A,2025-06-03", "line 2: IMG_1.JPG could be north/IMG_1.JPG or south/"),
        ("photo,field,date\nIMG_2,A,2025-06-03\nIMG_2,B,2025-06-03", "line 3: .* already listed under A"),
        ("photo,field,date\nIMG_2,,2025-06-03", "line 2: IMG_2 has no field"),
        ("photo,field,date\nIMG_2,A,June 3, 2025", "line 2 has more cells than the header"),
        ("photo,field,date\nwest/IMG_2.JPG,A,2025-06-03", "names none of the photos"),
    ],
)
def test_doubtful_sheets_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(PestflowError, match=message):
        sheet(tmp_path, text)


def test_fields_from_photos(model, photos, photo, out, rows, tmp_path):
    fields = {
        "heavy": [24, 26, 25, 27, 23],
        "light": [0, 1, 0, 0, 2],
        "near": [6, 14, 9, 12, 9],
        "single": [28],
    }
    lines = [
        "photo,field,date",
        "lost.png,heavy,2025-06-03",
        "broken.png,heavy,2025-06-03",
        "gone,west,2025-06-03",
    ]
    for field, counts in fields.items():
        lines += [
            f"{photo(f'{field}{n}.png', red=red).name},{field},2025-06-03" for n, red in enumerate(counts)
        ]
    photo("unlisted.png", red=9)
    (photos / "broken.png").touch()
    (tmp_path / "sheet.csv").write_text("\n".join(lines))
    summary = predict(model, photos, out, fields=tmp_path / "sheet.csv", threshold=10, overlays=False)
    columns = ("field", "photos", "unreadable", "missing", "mean_count", "share_infested", "verdict")
    assert [tuple(row[column] for column in columns) for row in rows("fields.csv")] == [
        ("heavy", "5", "1", "1", "25.0", "1.0", "above"),
        ("light", "5", "0", "0", "0.6", "0.4", "below"),
        ("near", "5", "0", "0", "10.0", "1.0", "too close to call"),
        ("single", "1", "0", "0", "28.0", "1.0", "too close to call"),
        ("west", "0", "0", "1", "", "", "no photos"),
    ]
    assert (summary.not_in_sheet, summary.not_found) == (["unlisted.png"], ["gone", "lost.png"])

    predict(
        model, photos, out, fields=tmp_path / "sheet.csv", threshold="50 %", infested_from=10, overlays=False
    )
    assert [row["verdict"] for row in rows("fields.csv")[:3]] == ["above", "below", "too close to call"]
    predict(model, photos, out, fields=tmp_path / "sheet.csv", overlays=False)
    assert "verdict" not in rows("fields.csv")[0]


@pytest.mark.parametrize(
    ("photos", "mean", "clumping"), [(3, 20, 2), (10, 2, 0.5), (10, 30, 0.5), (50, 30, 1)]
)
def test_a_fields_interval_covers_its_mean_when_insects_cluster(photos, mean, clumping):
    fields = np.random.default_rng(0).negative_binomial(
        clumping, clumping / (clumping + mean), (1500, photos)
    )
    low, high = np.array([mean_interval([Count(n, n, n) for n in field]) for field in fields]).T
    assert 0.885 <= ((low <= mean) & (mean <= high)).mean() <= 0.97  # 0.9 less two standard errors


def test_many_photos_do_not_shrink_the_models_own_error():
    assert mean_interval([Count(20, 15, 25)] * 10_000) == pytest.approx((15, 25), abs=0.01)


@pytest.mark.parametrize("hits", [0, 3, 12])
def test_share_interval_against_scipy(hits):
    assert share_interval(hits, hits, 12) == pytest.approx(tuple(binomtest(hits, 12).proportion_ci(0.9)))


def test_unsure_leaves_might_be_of_any_class():
    def rust(unsure):
        answers = [Answer(path=str(n), label="healthy", doubt="dark" * (n < unsure)) for n in range(40)]
        visits = {answer.path: Visit("north", JUNE_3) for answer in answers}
        tally = FieldTally(FieldSheet(visits, set(), []), ["rust", "healthy"], Threshold.read("20%"))
        for answer in answers:
            tally.add(answer)
        return next(tally.label_rows())

    assert (rust(0)["share"], rust(0)["verdict"]) == (0, "below")
    assert (rust(10)["unsure"], rust(10)["verdict"]) == (10, "too close to call")
