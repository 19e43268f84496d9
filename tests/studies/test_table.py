import pandas as pd
import pytest
from scipy import stats

from pest_models.reporting.study_report import tabulate, write_study

PLAIN, NEW = [0.70, 0.74, 0.66], [0.72, 0.75, 0.69]
RUNS = pd.DataFrame(
    {"model": "aphids", "variant": ["plain"] * 3 + ["=<b>new"] * 3, "seed": [0, 1, 2] * 2, "experiment": "e"}
).assign(ap50=PLAIN + NEW)


def test_intervals_are_students_and_the_change_is_paired():
    plain, new = tabulate(RUNS.iloc[[0, 1, 2, 5, 4, 3]]).to_dict("records")
    assert plain["ap50"] + plain["ap50 margin"] == pytest.approx(
        stats.ttest_1samp(PLAIN, 0).confidence_interval().high
    )
    assert new["change"] - new["change margin"] == pytest.approx(
        stats.ttest_rel(NEW, PLAIN).confidence_interval().low
    )


def test_one_seed_has_no_interval_and_names_stay_text(tmp_path):
    text = write_study(tmp_path, "s", "", RUNS[RUNS.seed == 0], ["<i>broke"], generated=True)
    assert "0.020" in text and "±" not in text and "generated sample" in text
    page = (tmp_path / "index.html").read_text()
    assert "=&lt;b&gt;new" in page and "&lt;i&gt;broke" in page
    assert "'=<b>new" in (tmp_path / "table.csv").read_text()
