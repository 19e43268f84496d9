"""The report's charts, as SVG that is the same bytes for the same tables."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter

from pest_models.reporting.page import data_uri

INK, MUTED, LINE = "#1c2620", "#59665e", "#dde3dc"
COLOURS = ("#1d6b41", "#d9730d", "#2b6cb0", "#b83280", "#6b46c1", "#0e8f9e", "#8a6d1d", "#a52a22")
MOST_LINES, LONGEST_NAME = len(COLOURS), 28
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pestflow",
    "text.parse_math": False,  # a class may be called $x$
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 11,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": LINE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": "#edf0eb",
    "xtick.color": LINE,
    "ytick.color": LINE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.edgecolor": "none",
    "legend.fontsize": 9.5,
    "lines.linewidth": 2,
    "lines.markersize": 4,
}


@dataclass
class Chart:
    title: str
    caption: str
    uri: str = field(default="", repr=False)


def precision_recall(curve: pd.DataFrame) -> Chart:
    labels = list(dict.fromkeys(curve.label))
    caption = "Test photos, IoU 0.5. Lowering the score threshold moves along a curve to the right."
    if len(labels) > MOST_LINES:
        caption += f" The first {MOST_LINES} of {len(labels)} classes are drawn."
    chart = Chart("Precision against recall", caption)
    with _drawing(chart, "Recall", "Precision") as axes:
        for label in labels[:MOST_LINES]:
            points = curve[curve.label == label]
            axes.plot(points.recall, points.precision)
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
        _legend(axes, labels[:MOST_LINES], "lower left")
    return chart


def counts(photos: pd.DataFrame) -> Chart:
    caption = "Each dot is a test photo, with its 90% interval. On the dashed line the count is exact."
    chart = Chart("Predicted against true counts", caption)
    with _drawing(chart, "Labelled in the photo", "Counted by the model") as axes:
        top = max(photos["true"].max(), photos.predicted.max(), 1) * 1.15
        covered = photos["true"].between(photos.low, photos.high)
        for part, colour in ((photos[covered], COLOURS[0]), (photos[~covered], COLOURS[1])):
            axes.vlines(part["true"], part.low, part.high, color=colour, alpha=0.25, linewidth=1.5)
            axes.plot(part["true"], part.predicted, "o", color=colour, clip_on=False)
        _legend(axes, ["Inside the interval", "Outside it"], "upper left")
        axes.axline((0, 0), slope=1, color=MUTED, linestyle="--", linewidth=1)
        axes.set(xlim=(0, top), ylim=(0, top))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True))
    return chart


def learning(history: pd.DataFrame, column: str, name: str) -> Chart:
    chart = Chart(f"{name[0].upper()}{name[1:]} by epoch", "Measured on the validation photos.")
    with _drawing(chart, "Epoch", f"Validation {name}") as axes:
        axes.plot(history.epoch, history[column], marker="o", clip_on=False)
        axes.set(ylim=(0, 1.1), yticks=np.linspace(0, 1, 6))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if _mark_phases(axes, history):
            chart.caption += " The bands are the phases of training."
    return chart


def losses(history: pd.DataFrame) -> Chart:
    chart = Chart("Loss by epoch", "The training loss is the mean since the previous point.")
    names = {"loss": "Training", "val_loss": "Validation"}
    columns = [column for column in names if column in history]
    with _drawing(chart, "Epoch", "Loss") as axes:
        for column in columns:
            axes.plot(history.epoch, history[column], marker="o", clip_on=False)
        _legend(axes, [names[column] for column in columns], "best")
        axes.set_ylim(0, axes.get_ylim()[1] * 1.1)
        _mark_phases(axes, history)
    return chart


def convergence(trials: pd.DataFrame) -> Chart:
    caption = "Each dot is a short training, scored by validation cross-entropy; the line is the best so far."
    if unfinished := trials.loss.isna().sum():
        caption += f" {unfinished} of {len(trials)} stopped early and have no dot."
    chart = Chart("Search convergence", caption)
    with _drawing(chart, "Trial", "Validation loss") as axes:
        order = np.arange(1, len(trials) + 1)
        axes.step(order, trials.loss.cummin().ffill(), where="post")
        axes.plot(order, trials.loss, "o", color=COLOURS[1])
        axes.set_xlim(0.5, len(trials) + 0.5)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return chart


def rates(trials: pd.DataFrame, chosen: float) -> Chart:
    chart = Chart("Learning rates tried", f"The dashed line is the rate of the final training, {chosen:.3g}.")
    with _drawing(chart, "Learning rate", "Validation loss") as axes:
        axes.semilogx(trials.learning_rate, trials.loss, "o", color=COLOURS[1])
        axes.axvline(chosen, color=COLOURS[0], linestyle="--", linewidth=1.5)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    return chart


def variants(model: str, table: pd.DataFrame, runs: pd.DataFrame, metric: str) -> Chart:
    chart = Chart(model, "Each variant's mean with its 95% interval. The small dots are the seeds.")
    with _drawing(chart, metric, "") as axes:
        rows = {variant: row for row, variant in enumerate(table.variant)}
        axes.set_position((0.4, 0.15, 0.56, 0.82))
        axes.plot(runs[metric], runs.variant.map(rows), ".", color=COLOURS[1], zorder=3)
        axes.errorbar(table[metric], range(len(rows)), xerr=table[f"{metric} margin"], fmt="o", markersize=7)
        axes.set_yticks(range(len(rows)), [_short(variant) for variant in rows], fontsize=9.5)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.xaxis.set_major_locator(MaxNLocator(4))
    return chart


@contextmanager
def _drawing(chart: Chart, across: str, up: str) -> Iterator[Axes]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # not the user's matplotlibrc
        matplotlib.rcParams.update(STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser sets the text, in its own fonts
        figure = Figure(figsize=(5, 3.3))
        axes = figure.add_axes((0.15, 0.15, 0.82, 0.82), xlabel=across, ylabel=up)
        yield axes
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    chart.uri = data_uri(svg.getvalue(), "image/svg+xml")


def _legend(axes: Axes, names: Sequence[str], place: Any) -> None:
    legend = axes.legend(axes.lines, ["name"] * len(names), loc=place)
    for text, name in zip(legend.get_texts(), names, strict=True):  # set here, or a leading _ would hide it
        text.set_text(_short(name))


def _short(name: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return printable if len(name) <= LONGEST_NAME else printable[: LONGEST_NAME - 1] + "…"


def _mark_phases(axes: Axes, history: pd.DataFrame) -> bool:
    """Shade every other phase, up to the last check in it. False if there is only one."""
    axes.set_xlim(0, history.epoch.max())
    if "phase" not in history or history.phase.nunique() < 2:
        return False
    start = 0.0
    for number, (phase, rows) in enumerate(groupby(history.itertuples(), lambda row: row.phase)):
        end = max(row.epoch for row in rows)
        if number % 2:
            axes.axvspan(start, end, color=COLOURS[0], alpha=0.08, linewidth=0)
        place = axes.get_xaxis_transform()
        axes.text((start + end) / 2, 0.98, phase, transform=place, ha="center", va="top", color=MUTED)
        start = end
    return True
