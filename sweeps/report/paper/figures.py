"""The figures of the paper's experiments. `places` index `models`, so a model looks the same in every figure."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from sweeps.report import canvas, facts, published
from sweeps.report.canvas import BLUE, GREY, INK, ORANGE
from sweeps.report.paper import outline
from sweeps.runs.paper_result import AccuracyRow, ActivationsRow, CurveRow, PointRow
from sweeps.wording import bounds, in_steps, last_part, signed

_MARKERS = "os^vPXh"
_PAPER: dict[str, Any] = {"color": INK, "marker": "D", "markersize": 4.5, "markerfacecolor": "none", "linestyle": ""}
_BEST: dict[str, Any] = {"marker": "*", "markersize": 13, "markeredgecolor": "white", "markeredgewidth": 0.6}
# Inches, in a figure of dots.
_LABEL_HEIGHT, _DOT_HEIGHT, _GAP = 0.18, 0.1, 0.06
_LONGEST_LABEL = 52


def curves(models: Sequence[str], places: Sequence[int], sweeps: Sequence[CurveRow], questions: str) -> Figure:
    key = INK if len(sweeps) > 1 else _look(places[0])["color"]
    legend: list[Artist] = [_key(_name(models, place), **_look(place)) for place in places]
    legend += [
        _key("best", color=key, linestyle="", **_BEST),
        _key("tied with best", color=key, linestyle="", marker="o", markersize=4.5),
        _key("worse than best", color=key, linestyle="", marker="o", markersize=4.5, markerfacecolor="white"),
    ]
    axes = canvas.new_axes(legend_entries=len(legend))
    for number, (place, sweep) in enumerate(zip(places, sweeps, strict=True)):
        _curve(axes, sweep, _look(place), shift=0.5 * (number - (len(sweeps) - 1) / 2) / len(sweeps))
    points = [point for sweep in sweeps for point in sweep.curve]
    canvas.steps_axis(axes, [point.steps for point in points])
    canvas.percent_axis(axes)
    return canvas.finish(axes, f"Steps added to each demo ({_count(points)} {questions} questions)", "Accuracy", legend)


def _curve(axes: Axes, sweep: CurveRow, look: dict[str, Any], shift: float) -> None:
    def spots(points: Sequence[PointRow]) -> tuple[list[float], list[float]]:
        return [point.steps + shift for point in points], [facts.accuracy(point) for point in points]

    curve, colour = sweep.curve, look["color"]
    canvas.whiskers(axes, spots(curve)[0], [point.interval for point in curve], color=colour, alpha=0.4, linewidth=1.2)
    axes.plot(*spots(curve), linewidth=1.4, markerfacecolor="white", label="curve", **look)
    tied = [point for point in curve if point.steps in sweep.indistinguishable]
    axes.plot(*spots(tied), linestyle="", label="tied", **look)
    best = [point for point in curve if point.steps == sweep.best]
    axes.plot(*spots(best), linestyle="", color=colour, label="best", zorder=4, **_BEST)


def dots(models: Sequence[str], places: Sequence[int], lines: Sequence[outline.PromptLine], questions: str) -> Figure:
    """A prompt's label stands above its dots, where a long one fits."""
    papers = [next((row.paper for row in line.rows if row), None) for line in lines]
    quoted = any(paper is not None for paper in papers)
    legend: list[Artist] = [_key(_name(models, place), **_look(place)) for place in places]
    legend += [_key("paper, " + published.MODEL, **_PAPER)] * quoted
    pitch = _LABEL_HEIGHT + _DOT_HEIGHT * len(places) + _GAP
    axes = canvas.new_axes(height=pitch * len(lines), left=0.16, legend_entries=len(legend))
    tops = [pitch * number for number in range(len(lines))]
    for line, top in zip(lines, tops, strict=True):
        label = line.label if canvas.drawable(line.label) else line.name
        label = label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"
        axes.text(0, top + 0.14, label, transform=axes.get_yaxis_transform(), fontsize=8.5)
    axes.hlines(tops, 0, 1, transform=axes.get_yaxis_transform(), color="#c8cdd3", linewidth=0.5)
    for number, place in enumerate(places):
        drop, look = _LABEL_HEIGHT + _DOT_HEIGHT * (number + 0.6), _look(place)
        rows = [(top + drop, row) for line, top in zip(lines, tops, strict=True) if (row := line.rows[number])]
        if spans := [(height, *ends) for height, row in rows if (ends := bounds(row.interval))]:
            axes.hlines(*zip(*spans, strict=True), color=look["color"], linewidth=1.6, alpha=0.6)
        axes.plot([facts.accuracy(row) for _, row in rows], [height for height, _ in rows], linestyle="", **look)
    if quoted:
        middle = _LABEL_HEIGHT + _DOT_HEIGHT * (len(places) / 2 + 0.1)
        theirs = [(paper, top + middle) for paper, top in zip(papers, tops, strict=True) if paper is not None]
        axes.plot(*zip(*theirs, strict=True), label="paper", **_PAPER)
    axes.set_ylim(pitch * len(lines), 0)
    axes.set_yticks([])
    low, high = axes.get_xlim()
    axes.set_xlim(max(min(low, high - 0.2), -0.02), min(max(high, low + 0.2), 1.02))
    canvas.percent_ticks(axes.xaxis)
    measured = [row for line in lines for row in line.rows if row]
    return canvas.finish(axes, f"Accuracy on {_count(measured)} {questions} questions", legend=legend)


def activations(measured: ActivationsRow) -> Figure:
    """A column a measure, each on its own scale: the share of neurons active above, and long minus short below."""
    figure = Figure(figsize=(canvas.WIDTH, 4.0))
    margins = {"left": 0.18, "right": 0.975, "top": 0.93, "bottom": 0.235, "wspace": 0.5, "hspace": 0.14}
    shares, gaps = figure.subplots(2, 2, sharex=True, gridspec_kw=margins)
    looks: dict[str, dict[str, Any]] = {"short": {"color": BLUE}, "long": {"color": ORANGE, "linestyle": (0, (3, 1.5))}}
    for (_, title, values), above, below in zip(outline.measures(measured), shares, gaps, strict=True):
        layers = range(1, len(values.difference) + 1)
        for side, look in looks.items():
            above.plot(layers, getattr(values, side), linewidth=1.3, label=side, **look)
        above.set_title(title, fontsize=9.5, y=1)
        band = [bounds(ends) or (math.nan, math.nan) for ends in values.interval]
        below.fill_between(layers, *zip(*band, strict=True), color=GREY, alpha=0.3, linewidth=0)
        below.axhline(0, color=GREY, linewidth=0.8)
        below.plot(layers, values.difference, color=INK, linewidth=1.2, label="difference")
        canvas.round_ticks(above.yaxis, 5, lambda value: f"{round(100 * value, 6) + 0.0:g}%")
        canvas.round_ticks(below.yaxis, 5, lambda value: signed(100 * value))
        below.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    for axes in figure.axes:
        axes.grid(axis="y")
        axes.xaxis.set_label_coords(0.5, 0)
        axes.yaxis.set_label_coords(0, 0.5)
    for axes, name in ((shares[0], "Neurons active"), (gaps[0], "Points")):
        box = axes.get_position()
        figure.text(0.005, (box.y0 + box.y1) / 2, name, va="center", rotation=90)
    figure.text(0.57, 0.13, f"Layer ({measured.n:,} questions)", ha="center")
    legend: list[Artist] = [
        *(_key(f"{side}, {in_steps(getattr(measured.steps, side))}", **look) for side, look in looks.items()),
        _key("long − short", color=INK),
        Patch(color=GREY, alpha=0.3, linewidth=0, label="95% interval"),
    ]
    canvas.add_legend(figure, legend)
    return figure


DRAWINGS: dict[str, Callable[..., Figure]] = {"curves": curves, "dots": dots, "activations": activations}


def _look(place: int) -> dict[str, Any]:
    return {"color": facts.colour(place), "marker": _MARKERS[place % len(_MARKERS)], "markersize": 4.5}


def _key(label: str, **look: Any) -> Line2D:
    return Line2D([], [], label=label, **look)


def _name(models: Sequence[str], place: int) -> str:
    """Short enough for a legend, yet not the same as another model's."""
    names = [last_part(model) for model in models]
    endings = {name.rpartition("-")[2] for name in names}
    # A word that ends every name, such as "Instruct", tells nothing apart.
    if max(map(len, names)) > canvas.LONGEST_NAME and len(endings) == 1 and (ending := endings.pop()).isalpha():
        names = [name.removesuffix(f"-{ending}") for name in names]
    names = [canvas.shortened(name) for name in names]
    name = names[place]
    return name if name and names.count(name) == 1 and canvas.drawable(name) else f"Model {place + 1}"


def _count(rows: Iterable[AccuracyRow]) -> str:
    counts = sorted({row.n for row in rows})
    return f"{counts[0]:,}" if len(counts) == 1 else f"{counts[0]:,}–{counts[-1]:,}"
