"""The files that stages leave for DVC and the report."""

import json
from pathlib import Path
from typing import Any

from pest_models.inference.card import Card
from tasks.params import Model


def write_json(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def write_evaluation(model: Model, card: Card, scores: dict[str, Any], timing: dict[str, float]) -> None:
    """`scores` by split. Timings stand apart, so that equal models give equal metrics."""
    results = model.paths.results("evaluate")
    for path in (model.paths.metrics, results / "metrics.json"):
        write_json(path, {"generated_sample": model.data.generated, **scores})
    write_json(results / "timing.json", timing)
    card.save(results)
