"""A run's figures. Each is None where the run has nothing to show in it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from programs.references import ANSWER_ONLY
from sweeps.report import canvas, crowding, facts
from sweeps.report.canvas import BLUE, GREY, INK, ORANGE
from sweeps.report.formats import signed
from sweeps.runs.result import Interval, MeasuresRow, PromptRow, Result

_DASHES = ((0, (1, 1.6)), (0, (5, 2)), (0, (5, 1.5, 1, 1.5)), "solid")
_SEARCHED: dict[str, Any] = {"color": BLUE, "marker": "o", "markersize": 4.5, "markerfacecolor": "white"}
_MIXES: dict[str, Any] = {"color": BLUE, "marker": "x", "markersize": 3.5, "alpha": 0.55, "linestyle": ""}
_HELD_OUT: dict[str, Any] = {"color": INK, "marker": "D", "markersize": 6}
_SHIPPED: dict[str, Any] = {"color": ORANGE, "marker": "*", "markersize": 12.5}
_UNPROVEN: dict[str, Any] = {**_SHIPPED, "markerfacecolor": "white", "markeredgecolor": ORANGE, "markeredgewidth": 1.1}
_OTHERS: dict[str, Any] = {**_SEARCHED, "marker": "^", "linestyle": ""}
# Replies whose lengths differ by more than this factor get a logarithmic axis.
_WIDE_RANGE = 8
# A prompt, with its measures from the search or from the held-out questions.
_Scored = tuple[PromptRow, MeasuresRow]


def accuracy_by_tokens(result: Result) -> Figure | None:
    """The headline: every prompt's search score, and the finalists' held-out scores."""
    rows = facts.shortest_first(row for row in result.prompts if facts.measured(row) and row.reply_tokens)
    marked = _marked(result)
    if not (rows or result.test):
        return None
    searched: list[tuple[list[_Scored], dict[str, Any]]] = [
        ([(row, row) for row in rows if _is_on_the_curve(row)], {**_SEARCHED, "label": "search, by length"}),
        ([(row, row) for row in rows if not _is_on_the_curve(row)], {**_OTHERS, "label": "search, others"}),
    ]
    groups = [group for group in (*marked, *searched) if group[0]]
    points = [measures for group, _ in groups for _, measures in group]
    tokens = [max(point.reply_tokens or 0, 1) for point in points]
    axes = canvas.new_axes(legend_entries=len(groups))
    canvas.tokens_axis(axes, tokens, logarithmic=max(tokens) > _WIDE_RANGE * min(tokens))
    spread = iter(crowding.apart(axes, tokens, _accuracies(points)))
    legend: list[Artist] = []
    names: list[crowding.PointName] = []
    for group, style in groups:
        places, measures = [next(spread) for _ in group], [measures for _, measures in group]
        if is_marked := style["color"] != BLUE:
            canvas.whiskers(axes, places, _intervals(measures), color=style["color"], linewidth=1.3, zorder=4)
        look = {"linestyle": "", "zorder": 5} if is_marked else {"linewidth": 0.9, "zorder": 3}
        legend += axes.plot(places, _accuracies(measures), **look | style)
        names += _names(group, places, INK if is_marked else BLUE)
    canvas.percent_axis(axes, headroom=True)
    crowding.name_points(axes, names)
    across = "Reply tokens a question" + " (log scale)" * (axes.get_xscale() == "log")
    return canvas.finish(axes, across, facts.measure_name(result).capitalize(), legend)


def accuracy_by_thinking(result: Result) -> Figure | None:
    """One line for each model, on the held-out questions if every setting answered them."""
    rows = facts.thinking_curve(result)
    if not rows:
        return None
    held_out = all(facts.measured(row.holdout) for row in rows)
    axes = canvas.new_axes(legend_entries=len(result.models))
    legend: list[Artist] = []
    names: list[crowding.PointName] = []
    for place, model in enumerate(result.models):
        own = [(row, row.holdout if held_out and row.holdout else row) for row in rows if result.model_of(row) is model]
        own.sort(key=lambda scored: scored[1].reasoning_tokens or 0)
        tokens, points = [got.reasoning_tokens or 0 for _, got in own], [got for _, got in own]
        colour, label = facts.colour(place), model.name if result.more_models else "held out" if held_out else "search"
        canvas.whiskers(axes, tokens, _intervals(points), color=colour, alpha=0.5, linewidth=1.2)
        style: dict[str, Any] = _SEARCHED | {"color": colour, "label": label, "zorder": 3}
        legend += axes.plot(tokens, _accuracies(points), **style)
        names += [
            crowding.PointName(facts.thinking_of(row) or "", across, facts.accuracy(got), colour)
            for (row, got), across in zip(own, tokens, strict=True)
        ]
    axes.margins(x=0.08)
    canvas.percent_axis(axes, headroom=True)
    crowding.name_points(axes, names)
    return canvas.finish(axes, "Thinking tokens a question", facts.measure_name(result).capitalize(), legend)


def accuracy_by_steps(result: Result) -> Figure | None:
    curve, mixes, references = (facts.searched(result, role) for role in ("length", "mix", "reference"))
    if len(curve) < 2 and not any(row.steps for row in mixes):
        return None
    finalists = [row for row in _finalists(result) if facts.has_length(row)]
    axes = canvas.new_axes(legend_entries=_finalist_styles(result, finalists) + 1 + bool(mixes) + len(references))
    steps = [facts.length(row) for row in curve]
    canvas.steps_axis(axes, [facts.length(row) for row in (*curve, *mixes, *finalists)])
    canvas.whiskers(axes, steps, _intervals(curve), color=BLUE, alpha=0.4, linewidth=1.2)
    legend: list[Artist] = [*axes.plot(steps, _accuracies(curve), label="search", linewidth=1.4, zorder=3, **_SEARCHED)]
    nudge = min(0.04 * (steps[-1] - steps[0] + 1), 0.26)
    if mixes:
        places = crowding.apart(axes, [facts.length(row) - nudge / 2 for row in mixes], _accuracies(mixes))
        legend += axes.plot(places, _accuracies(mixes), label=_others(result), **_MIXES)
    places = _beside([facts.length(row) for row in finalists], nudge)
    legend += _held_out(axes, result, finalists, places)
    for row, dashes in zip(references, cycle(_DASHES)):
        line = axes.axhline(facts.accuracy(row), color=GREY, linewidth=0.9, linestyle=dashes, label=row.name, zorder=1)
        legend.append(line)
    axes.autoscale_view()
    canvas.percent_axis(axes)
    return canvas.finish(axes, "Steps added to each demo", facts.measure_name(result).capitalize(), legend)


def accuracy_by_cost(result: Result) -> Figure | None:
    if not (frontier := facts.frontier(result)):
        return None

    def costs(rows: Sequence[MeasuresRow]) -> list[float]:
        return [facts.cost(result, row) or 0.0 for row in rows]

    def with_a_cost(rows: Sequence[PromptRow]) -> list[PromptRow]:
        return [row for row in rows if facts.cost(result, row.holdout or row) is not None]

    roles = ("length", "mix", "variant", "reference")
    lengths, mixes, variants, references = (with_a_cost(facts.searched(result, role)) for role in roles)
    groups: list[tuple[list[PromptRow], dict[str, Any]]] = [
        (lengths, {**_SEARCHED, "linestyle": "", "label": "search", "zorder": 3}),
        (mixes, {**_MIXES, "label": _others(result)}),
        (variants, {**_OTHERS, "label": "other prompts", "zorder": 3}),
        (references, {"color": GREY, "marker": "s", "markersize": 4, "linestyle": "", "label": "references"}),
    ]
    groups = [group for group in groups if group[0]]
    finalists = with_a_cost(_finalists(result))
    axes = canvas.new_axes(legend_entries=_finalist_styles(result, finalists) + 1 + len(groups))
    legend: list[Artist] = []
    points = [*(row.holdout for row in finalists if row.holdout), *frontier]
    points += [row for rows, _ in groups for row in rows if row not in frontier]
    right = 1.1 * max(costs(points)) or 1.0
    axes.set_xlim(0, right)
    places = dict(zip(map(id, points), crowding.apart(axes, costs(points), _accuracies(points)), strict=True))
    for rows, style in groups:
        legend += axes.plot([places[id(row)] for row in rows], _accuracies(rows), **style)
    legend += _held_out(axes, result, finalists, [places[id(row.holdout)] for row in finalists])
    on_frontier = [places[id(row)] for row in frontier]
    canvas.whiskers(axes, on_frontier, _intervals(frontier), color=BLUE, alpha=0.25, linewidth=1.2)
    corners = [*on_frontier, right], _accuracies([*frontier, frontier[-1]])
    legend += axes.step(*corners, where="post", color=BLUE, linewidth=1.1, label="search frontier", zorder=1)
    canvas.percent_axis(axes, headroom=True)
    crowding.name_points(axes, _names([(row, row) for row in frontier], on_frontier, BLUE))
    priced = facts.priced(result)
    canvas.round_ticks(axes.xaxis, 5, _money if priced else "{:,g}".format)
    across = "Cost of 1,000 questions" if priced else "Tokens of work a question"
    return canvas.finish(axes, across, facts.measure_name(result).capitalize(), legend)


def steps_written(result: Result) -> Figure | None:
    rows = [row for row in result.curve if row.steps_written is not None]
    if len(rows) < 2:
        return None
    axes = canvas.new_axes(legend_entries=2)
    shown, written = [row.demo_steps or 0.0 for row in rows], [row.steps_written or 0.0 for row in rows]
    ends = [max(min(shown) - 0.7, 0), max(shown) + 0.7]
    parity = axes.plot(ends, ends, color=GREY, linewidth=0.9, linestyle=_DASHES[1], label="as many as shown")
    canvas.whiskers(axes, shown, [row.steps_written_interval for row in rows], color=BLUE, alpha=0.4, linewidth=1.2)
    replies = axes.plot(shown, written, label="written", linewidth=1.4, zorder=3, **_SEARCHED)
    axes.set_xlim(*ends)
    axes.set_ylim(0, 1.05 * axes.dataLim.y1)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    return canvas.finish(axes, "Steps shown in each demo", "Steps written in a reply", [*replies, *parity])


def strategy_effects(result: Result) -> Figure | None:
    places = facts.strategy_colours([*result.settings.strategies, *(row.strategy for row in result.strategy_effects)])
    rows = [
        (row.strategy, row.gain, row.interval, facts.colour(places.get(row.strategy, 0)))
        for row in facts.effects(result)
        if row.gain is not None
    ]
    across = f"Points of {facts.measure_name(result)} for each step added"
    return canvas.forest(sorted(rows, key=lambda row: -row[1]), across) if rows else None


DRAWINGS: dict[str, Callable[[Result], Figure | None]] = {
    drawing.__name__: drawing
    for drawing in (
        accuracy_by_tokens,
        accuracy_by_thinking,
        accuracy_by_steps,
        accuracy_by_cost,
        steps_written,
        strategy_effects,
    )
}


def _is_on_the_curve(row: PromptRow) -> bool:
    """Whether it differs from the base demos in the length of their reasoning alone."""
    return row.role == "length" or row.dials.keys() == {"style"} or row.name == ANSWER_ONLY


def _marked(result: Result) -> list[tuple[list[_Scored], dict[str, Any]]]:
    """The finalists by their part in the advice. A run with no verdict has only the baseline, at its search score."""
    base, ship, likeliest = facts.baseline(result), result.shipped, facts.likeliest(result)
    others = [row for row in _finalists(result) if row not in (base, ship, likeliest)]
    parts: list[tuple[Sequence[PromptRow | None], dict[str, Any]]] = [
        ([ship], {**_SHIPPED, "label": "baseline, to ship" if ship is base else "to ship"}),
        ([base] if base is not ship else [], {**_HELD_OUT, "label": "baseline"}),
        ([likeliest], {**_UNPROVEN, "label": "saving, not proven"}),
        (others if result.test else [], {**_HELD_OUT, "color": GREY, "markersize": 4.5, "label": "other finalists"}),
    ]

    def scored(rows: Sequence[PromptRow | None]) -> list[_Scored]:
        pairs = [(row, row.holdout if result.test else row) for row in rows if row]
        return [(row, measures) for row, measures in pairs if measures and facts.measured(measures)]

    return [(scored(rows), style) for rows, style in parts]


def _finalists(result: Result) -> list[PromptRow]:
    rows = [row for row in result.prompts if facts.measured(row.holdout)]
    return sorted(rows, key=lambda row: row is not result.shipped)


def _beside(steps: Sequence[int], nudge: float) -> list[float]:
    """Off the search's point and each other, so that no interval hides another, yet nearest to their own length."""
    shifts = (1, -1, 1.7, -1.7)
    return [step + nudge * shifts[steps[:place].count(step) % len(shifts)] for place, step in enumerate(steps)]


def _accuracies(rows: Sequence[MeasuresRow]) -> list[float]:
    return [facts.accuracy(row) for row in rows]


def _intervals(rows: Sequence[MeasuresRow]) -> list[Interval | None]:
    return [row.interval for row in rows]


def _others(result: Result) -> str:
    dials = facts.dials_that_differ(result)
    return f"other mix or {dials[0] if len(dials) == 1 else 'setting'}" if dials else "other mixes"


def _money(amount: float) -> str:
    return f"${amount:,.2f}" if round(amount, 2) == round(amount, 9) else f"${amount:.9f}".rstrip("0")


def _finalist_styles(result: Result, finalists: Sequence[PromptRow]) -> int:
    return len({row is result.shipped for row in finalists})


def _held_out(axes: Axes, result: Result, finalists: Sequence[PromptRow], places: Sequence[float]) -> list[Artist]:
    legend: list[Artist] = []
    scored = "held out" if result.settings.held_out else "final score"
    for to_ship, style, label in ((False, _HELD_OUT, scored), (True, _SHIPPED, f"{scored}, to ship")):
        chosen = [
            (place, row.holdout)
            for place, row in zip(places, finalists, strict=True)
            if row.holdout and (row is result.shipped) == to_ship
        ]
        if chosen:
            across, measures = zip(*chosen, strict=True)
            canvas.whiskers(axes, across, _intervals(measures), color=style["color"], linewidth=1.4, zorder=4)
            edge: dict[str, Any] = {"markeredgecolor": "white", "markeredgewidth": 0.6}
            legend += axes.plot(across, _accuracies(measures), linestyle="", zorder=5, label=label, **edge, **style)
    return legend


def _names(scored: Sequence[_Scored], places: Sequence[float], colour: str) -> list[crowding.PointName]:
    """The mixes' names are too long for a figure."""
    texts = [signed(row.steps) if row.role == "length" and row.steps else row.label for row, _ in scored]
    return [
        crowding.PointName(text, place, facts.accuracy(measures), colour)
        for text, place, (row, measures) in zip(texts, places, scored, strict=True)
        if "mix" not in row.dials and canvas.drawable(text)
    ]
