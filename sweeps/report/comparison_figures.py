"""The figures that compare runs. A run has the same number and colour in both."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from sweeps.report import canvas, facts
from sweeps.report.summary import RunSummary

_MARKERS = "osD^vPX"


def gains(summaries: Sequence[RunSummary]) -> Figure | None:
    rows = [(_name(row), row.gain, row.interval, _colour(row)) for row in summaries if row.gain is not None]
    return canvas.forest(rows, "Held-out gain, in points") if rows else None


def curves(summaries: Sequence[RunSummary]) -> Figure | None:
    drawn = [(row, curve) for row in summaries if (curve := facts.searched(row.result, "length"))]
    if not drawn:
        return None
    axes = canvas.new_axes(legend_entries=len(drawn))
    legend: list[Artist] = []
    for place, (row, curve) in enumerate(drawn):
        shift = 0.4 * (place - (len(drawn) - 1) / 2) / len(drawn)
        steps = [facts.length(point) + shift for point in curve]
        canvas.whiskers(axes, steps, [point.interval for point in curve], color=_colour(row), alpha=0.3, linewidth=1)
        marks: dict[str, Any] = {"marker": _MARKERS[place % len(_MARKERS)], "markersize": 4, "linewidth": 1.3}
        accuracies = [facts.accuracy(point) for point in curve]
        legend += axes.plot(steps, accuracies, color=_colour(row), label=_name(row), **marks)
    canvas.steps_axis(axes, [facts.length(point) for _, curve in drawn for point in curve])
    canvas.percent_axis(axes)
    measures = " or ".join(sorted({facts.measure_name(row.result) for row, _ in drawn}))
    return canvas.finish(axes, "Steps added to each demo", f"Search {measures}", legend)


DRAWINGS = {"gains": gains, "curves": curves}


def _colour(row: RunSummary) -> str:
    return facts.colour(row.run - 1)


def _name(row: RunSummary) -> str:
    return canvas.shortened(row.name) if canvas.drawable(row.name) else f"Run {row.run}"
