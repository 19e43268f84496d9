"""The project's report: each model in plain words first, then the evidence."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pest_models.inference import galleries
from pest_models.reporting.model_results import ModelResults
from pest_models.reporting.page import number, percent, render

FEW_PHOTOS = 30  # with fewer test photos, an interval drawn from them is itself too loose to lean on
WEAK_RECALL, WEAK_COUNT = 0.6, 0.3  # below the first, or off by more than the second, gets a warning

# In the order shown. A metric that is not here follows under its own key.
SHARES = {
    "ap50": "AP50",
    "ap": "AP",
    "ap75": "AP75",
    "ap_small": "AP, small boxes",
    "ap_medium": "AP, medium boxes",
    "ap_large": "AP, large boxes",
    "ap50_capped": "AP50, at most 100 detections",
    "ap_capped": "AP, at most 100 detections",
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "mean_class_accuracy": "Mean class accuracy",
    "unsure_share": "Called unsure",
    "accuracy_when_sure": "Accuracy when sure",
    "calibration_error": "Calibration error",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "interval_coverage": "True count inside the 90% interval",
}
AMOUNTS = {"count_mae": "Count error", "count_bias": "Count bias", "count_mean": "Mean true count"}
# Shown for the whole model, and left out of the tables by class, source and fold.
FINER_POINTS = {"ap75", "ap_small", "ap_medium", "ap_large", "ap50_capped", "ap_capped"}
FINER_POINTS |= {"macro_precision", "macro_recall", "mean_class_accuracy"}
NAMES = {"photos": "Photos", "boxes": "Boxes"} | SHARES | AMOUNTS


def model_report(models: Sequence[ModelResults]) -> str:
    return render(
        "report.html",
        models=models,
        metric_keys=metric_keys,
        metric_name=metric_name,
        metric_text=metric_text,
        finer_points=FINER_POINTS,
        cautions=cautions,
        listed=listed,
        flattened=flattened,
        galleries=galleries,
    )


def metric_keys(*parts: Mapping[str, Any]) -> list[str]:
    """The keys under which any of `parts` has a number."""
    found = {key for part in parts for key, value in part.items() if isinstance(value, int | float)}
    return [key for key in NAMES if key in found] + sorted(found - set(NAMES))


def metric_name(key: str) -> str:
    return NAMES.get(key) or key.replace("_", " ").capitalize()


def metric_text(key: str, value: float | None) -> str:
    if key in SHARES:
        return percent(value, 1)
    return number(value, 1 if key in AMOUNTS else 0 if isinstance(value, int) else 3)


def cautions(model: ModelResults) -> Iterator[str]:
    """What someone about to act on the model's answers should know first."""
    test = model.test
    if not test.get("photos"):
        return
    if test["photos"] < FEW_PHOTOS:
        yield "So few test photos give only a rough idea. Add labelled photos before you rely on it."
    if model.kind == "detector":
        if test["count_mae"] > WEAK_COUNT * test["count_mean"] > 0:
            share = test["count_mae"] / test["count_mean"]
            yield f"Its error is {share:.0%} of the mean count. Check its counts by eye."
        return
    if model.has_shortcut:
        yield "The photos' background or source hints at their class, so it may do worse elsewhere."
    if untested := sorted(set(model.card.classes) - {name for name, _, _ in model.recalls}):
        yield f"No test photo shows {listed(untested)}."
    if weak := [name for name, right, total in reversed(model.recalls) if right < WEAK_RECALL * total]:
        yield f"It often fails to recognise {listed(weak)}."


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys with their values. Tables of fitted numbers are only counted."""
    for key, value in settings.items():
        if isinstance(value, dict) and value:
            yield from flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list) and (len(value) > 8 or any(isinstance(item, list) for item in value)):
            yield f"{prefix}{key}", f"{len(value):,} entries"
        elif isinstance(value, float):
            yield f"{prefix}{key}", f"{value:.4g}"
        else:
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def listed(names: Sequence[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
