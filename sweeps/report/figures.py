"""A run's four figures. Each is None where the run has nothing to show in it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from sweeps.report import canvas, facts
from sweeps.report.canvas import BLUE, GREY, INK, ORANGE
from sweeps.report.facts import Row

_DASHES = ((0, (1, 1.6)), (0, (5, 2)), (0, (5, 1.5, 1, 1.5)), "solid")
_SEARCHED: dict[str, Any] = {"color": BLUE, "marker": "o", "markersize": 4.5, "markerfacecolor": "white"}
_MIXES: dict[str, Any] = {"color": BLUE, "marker": "x", "markersize": 3.5, "alpha": 0.55, "linestyle": ""}
_HELD_OUT: dict[str, Any] = {"color": INK, "marker": "D", "markersize": 6, "label": "held out"}
_SHIPPED: dict[str, Any] = {"color": ORANGE, "marker": "*", "markersize": 12.5, "label": "held out, to ship"}


def accuracy_by_steps(result: Row) -> Figure | None:
    curve, mixes, references = (facts.searched(result, role) for role in ("length", "mix", "reference"))
    if not curve:
        return None
    finalists = [row for row in _finalists(result) if row["steps"] is not None]
    axes = canvas.new_axes(legend_rows=_legend_rows(result, finalists, 1 + bool(mixes) + len(references)))
    steps = [row["steps"] for row in curve]
    canvas.whiskers(axes, steps, curve, color=BLUE, alpha=0.4, linewidth=1.2)
    legend: list[Artist] = [*axes.plot(steps, _accuracies(curve), label="search", linewidth=1.4, zorder=3, **_SEARCHED)]
    nudge = min(0.04 * (steps[-1] - steps[0] + 1), 0.26)
    if mixes:
        places = [row["steps"] - nudge / 2 for row in mixes]
        legend += axes.plot(places, _accuracies(mixes), label=_others(mixes), **_MIXES)
    places = _beside([row["steps"] for row in finalists], nudge)
    legend += _held_out(axes, result, finalists, places)
    for row, dashes in zip(references, cycle(_DASHES)):
        line = axes.axhline(row["accuracy"], color=GREY, linewidth=0.9, linestyle=dashes, label=row["name"], zorder=1)
        legend.append(line)
    axes.autoscale_view()
    canvas.steps_axis(axes, [*steps, *places, *(row["steps"] for row in mixes)])
    canvas.percent_axis(axes)
    return canvas.finish(axes, "Steps added to each demo", facts.measure_name(result).capitalize(), legend)


def accuracy_by_cost(result: Row) -> Figure | None:
    if not (frontier := facts.frontier(result)):
        return None

    def costs(rows: Sequence[Row]) -> list[float]:
        return [facts.cost(result, row) or 0.0 for row in rows]

    lengths, mixes, references = (facts.searched(result, role) for role in ("length", "mix", "reference"))
    groups: list[tuple[list[Row], dict[str, Any]]] = [
        (lengths, {**_SEARCHED, "linestyle": "", "label": "search", "zorder": 3}),
        (mixes, {**_MIXES, "label": _others(mixes)}),
        (references, {"color": GREY, "marker": "s", "markersize": 4, "linestyle": "", "label": "references"}),
    ]
    groups = [group for group in groups if group[0]]
    finalists = _finalists(result)
    axes = canvas.new_axes(legend_rows=_legend_rows(result, finalists, 1 + len(groups)))
    legend: list[Artist] = []
    for rows, style in groups:
        legend += axes.plot(costs(rows), _accuracies(rows), **style)
    legend += _held_out(axes, result, finalists, costs([row["holdout"] for row in finalists]))
    right = 1.06 * axes.dataLim.x1 or 1.0
    canvas.whiskers(axes, costs(frontier), frontier, color=BLUE, alpha=0.25, linewidth=1.2)
    corners = [*costs(frontier), right], _accuracies([*frontier, frontier[-1]])
    legend += axes.step(*corners, where="post", color=BLUE, linewidth=1.1, label="search frontier", zorder=1)
    axes.set_xlim(0, right)
    canvas.percent_axis(axes)
    on_frontier = [row for row in frontier if row["steps"] is not None]
    _name_points(axes, on_frontier, costs(on_frontier))
    priced = facts.priced(result)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _money(value) if priced else f"{value:,g}"))
    across = "Cost of 1,000 questions" if priced else "Tokens a question, prompt and reply"
    return canvas.finish(axes, across, facts.measure_name(result).capitalize(), legend)


def steps_written(result: Row) -> Figure | None:
    rows = [row for row in result["curve"] if row["steps_written"] is not None]
    if not rows:
        return None
    axes = canvas.new_axes(legend_rows=1)
    shown, written = ([row[key] for row in rows] for key in ("demo_steps", "steps_written"))
    ends = [max(min(shown) - 0.7, 0), max(shown) + 0.7]
    parity = axes.plot(ends, ends, color=GREY, linewidth=0.9, linestyle=_DASHES[1], label="as many as shown")
    canvas.whiskers(axes, shown, rows, "steps_written_interval", color=BLUE, alpha=0.4, linewidth=1.2)
    replies = axes.plot(shown, written, label="written", linewidth=1.4, zorder=3, **_SEARCHED)
    axes.set_xlim(*ends)
    axes.set_ylim(0, 1.05 * axes.dataLim.y1)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    return canvas.finish(axes, "Steps shown in each demo", "Steps written in a reply", [*replies, *parity])


def strategy_effects(result: Row) -> Figure | None:
    rows = sorted((row for row in result["strategy_effects"] if row["gain"] is not None), key=lambda row: -row["gain"])
    if not rows:
        return None
    names = [row["strategy"] for row in rows]
    places = facts.strategy_colours(result, names)
    across = f"Points of {facts.measure_name(result)} for each step added"
    return canvas.forest(names, rows, [facts.COLOURS[places[name]] for name in names], across)


DRAWINGS: dict[str, Callable[[Row], Figure | None]] = {
    drawing.__name__: drawing for drawing in (accuracy_by_steps, accuracy_by_cost, steps_written, strategy_effects)
}


def _finalists(result: Row) -> list[Row]:
    rows = [row for row in result["prompts"] if facts.measured(row["holdout"])]
    return sorted(rows, key=lambda row: row is not facts.shipped(result))


def _beside(steps: Sequence[int], nudge: float) -> list[float]:
    """Off the search's point and each other, so that no interval hides another, yet nearest to their own length."""
    shifts = (1, -1, 1.7, -1.7)
    return [step + nudge * shifts[steps[:place].count(step) % len(shifts)] for place, step in enumerate(steps)]


def _accuracies(rows: Sequence[Row]) -> list[float]:
    return [row["accuracy"] for row in rows]


def _others(mixes: Sequence[Row]) -> str:
    return "other mix or effort" if any("effort=" in row["name"] for row in mixes) else "other mixes"


def _money(amount: float) -> str:
    return f"${amount:,.2f}" if round(amount, 2) == round(amount, 9) else f"${amount:.9f}".rstrip("0")


def _legend_rows(result: Row, finalists: Sequence[Row], other_entries: int) -> int:
    return (other_entries + len({row is facts.shipped(result) for row in finalists}) + 1) // 2


def _held_out(axes: Axes, result: Row, finalists: Sequence[Row], places: Sequence[float]) -> list[Artist]:
    legend: list[Artist] = []
    for style in (_HELD_OUT, _SHIPPED):
        chosen = [n for n, row in enumerate(finalists) if (row is facts.shipped(result)) == (style is _SHIPPED)]
        if chosen:
            across, measures = [places[n] for n in chosen], [finalists[n]["holdout"] for n in chosen]
            canvas.whiskers(axes, across, measures, color=style["color"], linewidth=1.4, zorder=4)
            edge: dict[str, Any] = {"markeredgecolor": "white", "markeredgewidth": 0.6}
            if not facts.holds_out(result):
                style = style | {"label": style["label"].replace("held out", "final score")}
            legend += axes.plot(across, _accuracies(measures), linestyle="", zorder=5, **edge, **style)
    return legend


def _name_points(axes: Axes, rows: Sequence[Row], places: Sequence[float]) -> None:
    """Above and to the left, where a frontier has no point. Of points close together, the cheapest is named."""
    named: list[Any] = []
    for row, place in zip(rows, places, strict=True):
        spot = axes.transLimits.transform((place, row["accuracy"]))
        if all(abs(spot[0] - other[0]) > 0.14 or abs(spot[1] - other[1]) > 0.07 for other in named):
            named.append(spot)
            name = canvas.signed(row["steps"]) if row["steps"] else "base"
            offset: dict[str, Any] = {"xytext": (-6, 1), "textcoords": "offset points", "ha": "right"}
            axes.annotate(name, (place, row["accuracy"]), color=BLUE, fontsize=9, **offset)
