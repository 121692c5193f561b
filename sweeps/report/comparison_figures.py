"""The figures that compare runs. A run has the same number and colour in both."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from sweeps.report import canvas, facts
from sweeps.report.facts import Row

_MARKERS = "osD^vPX"


def gains(summaries: Sequence[Row]) -> Figure | None:
    rows = [row for row in summaries if row["gain"] is not None]
    if not rows:
        return None
    names, colours = [_name(row, summaries) for row in rows], [_colour(row) for row in rows]
    return canvas.forest(names, rows, colours, "Winner’s held-out gain, in points")


def curves(summaries: Sequence[Row]) -> Figure | None:
    drawn = [(row, curve) for row in summaries if (curve := facts.searched(row["result"], "length"))]
    if not drawn:
        return None
    axes = canvas.new_axes(legend_rows=(len(drawn) + 1) // 2)
    legend: list[Artist] = []
    for place, (row, curve) in enumerate(drawn):
        shift = 0.4 * (place - (len(drawn) - 1) / 2) / len(drawn)
        steps = [point["steps"] + shift for point in curve]
        canvas.whiskers(axes, steps, curve, color=_colour(row), alpha=0.3, linewidth=1)
        marks: dict[str, Any] = {"marker": _MARKERS[place % len(_MARKERS)], "markersize": 4, "linewidth": 1.3}
        accuracies = [point["accuracy"] for point in curve]
        legend += axes.plot(steps, accuracies, color=_colour(row), label=_name(row, summaries), **marks)
    canvas.steps_axis(axes, [point["steps"] for _, curve in drawn for point in curve])
    canvas.percent_axis(axes)
    measures = " or ".join(sorted({facts.measure_name(row["result"]) for row, _ in drawn}))
    return canvas.finish(axes, "Steps added to each demo", f"Search {measures}", legend)


def _colour(row: Row) -> str:
    return facts.COLOURS[(row["run"] - 1) % len(facts.COLOURS)]


def _name(row: Row, summaries: Sequence[Row]) -> str:
    """The run's number, and whichever of task, model and folder tells the runs apart, if the font has its letters."""
    field = next((key for key in ("task", "model") if len({each[key] for each in summaries}) == len(summaries)), None)
    name = row[field or "folder"].replace("\\", "/").rpartition("/")[2]
    return canvas.shortened(f"{row['run']}. {name}") if canvas.drawable(name) else f"Run {row['run']}"
