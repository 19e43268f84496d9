import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics

from pest_models.metrics.calibration import calibration_error, choose_thresholds, fit_temperature
from pest_models.metrics.classification import score_answers


def test_scores_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    actual = random.choice(list("abc"), 90)
    predicted = np.where(random.random(90) < 0.6, actual, random.choice(list("abd"), 90))
    predicted[predicted == "c"] = "a"  # c is never predicted, and d never true
    answers = pd.DataFrame(
        {"actual": actual, "predicted": predicted, "group": np.arange(90) // 3, "source": "x"}
    )
    answers.loc[:29, "source"] = "y"
    scores = score_answers(answers)
    expected = metrics.precision_recall_fscore_support(actual, predicted, labels=list("abc"), zero_division=0)
    for name, values in zip(("precision", "recall", "f1"), expected, strict=False):
        assert [row[name] for row in scores["by_class"].values()] == pytest.approx(values)
        assert scores[f"macro_{name}"] == pytest.approx(values.mean())
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(actual, predicted))
    assert scores["by_source"]["y"]["accuracy"] == pytest.approx((actual == predicted)[:30].mean())
    assert (
        scores["intervals"]["accuracy"]["low"] < scores["accuracy"] < scores["intervals"]["accuracy"]["high"]
    )


def test_the_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (4000, 4))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(1)
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.07)
    right = logits.argmax(1) == labels
    assert calibration_error(softmax(logits, 1).max(1), right) < 0.03
    assert calibration_error(softmax(3 * logits, 1).max(1), right) > 0.15


def test_a_few_photos_without_an_error_do_not_give_certainty():
    logits, labels = 5 * np.eye(2)[[0, 1] * 4], np.array([0, 1] * 4)
    assert softmax(logits / fit_temperature(logits, labels), 1).max() == pytest.approx(0.9, abs=1e-3)


def test_a_stray_validation_photo_does_not_make_everything_familiar():
    familiarity = np.r_[np.random.default_rng(0).normal(0.9, 0.02, 60), 0.1]
    thresholds = choose_thresholds(np.ones((61, 2)), np.zeros(61, int), familiarity)
    assert 0.75 < thresholds["min_familiarity"] < familiarity[:60].min()
