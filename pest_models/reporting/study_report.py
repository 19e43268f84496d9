"""A study's runs as a table with intervals over seeds, a plot, and a page that holds both."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from pest_models.datasets.sheets import write_csv
from pest_models.reporting import charts
from pest_models.reporting.page import ABSENT, render

LABELS = ["model", "variant", "seed", "experiment"]


def write_study(
    folder: Path, name: str, about: str, runs: pd.DataFrame, failures: list[str], *, generated: bool
) -> str:
    """`runs` has LABELS, then a column for each metric. Returns the table as text."""
    table = tabulate(runs)
    metrics = [column for column in runs if column not in LABELS]
    shown = table[["model", "variant", "seeds"]].assign(
        **{
            key: [in_words(*pair) for pair in zip(table[key], table[f"{key} margin"], strict=True)]
            for key in (metrics[0], "change", *metrics[1:])
        }
    )
    write_csv(runs, folder / "runs.csv")
    write_csv(table, folder / "table.csv")
    plots = [
        charts.variants(model, rows, runs[runs.model == model], metrics[0])
        for model, rows in table.groupby("model", sort=False)
    ]
    page = render(
        "study.html", name=name, about=about, table=shown, plots=plots, failures=failures, generated=generated
    )
    (folder / "index.html").write_text(page, encoding="utf-8")
    caveat = "\nThese figures are of the generated sample, not field photos" if generated else ""
    return shown.to_string(index=False) + caveat


def tabulate(runs: pd.DataFrame) -> pd.DataFrame:
    """Means with the margins of 95% intervals. `change` is from a model's first variant, seed by seed."""
    metrics, rows = [column for column in runs if column not in LABELS], []
    for model, of_model in runs.groupby("model", sort=False):
        first = None
        for variant, of_variant in of_model.groupby("variant", sort=False):
            values = of_variant.set_index("seed")[metrics]
            values["change"] = np.nan if first is None else values[metrics[0]] - first
            first = values[metrics[0]] if first is None else first
            row = {"model": model, "variant": variant, "seeds": len(values)}
            for key, column in values.items():
                row |= {
                    key: column.mean(),
                    f"{key} margin": column.sem() * stats.t.ppf(0.975, column.count() - 1),
                }
            rows.append(row)
    return pd.DataFrame(rows)


def in_words(mean: float, margin: float) -> str:
    if np.isnan(mean):
        return ABSENT
    digits = 3 if abs(mean) < 3 else 1
    return f"{mean:z.{digits}f}" + ("" if np.isnan(margin) else f" ± {margin:.{digits}f}")
