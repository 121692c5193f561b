"""The figures of a run, of a comparison and of the paper. Each is None where there is nothing to show in it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox

from sweeps.report import canvas, facts, published
from sweeps.report.canvas import BLUE, GREY, INK, ORANGE
from sweeps.runs.paper_result import ActivationsRow, ConditionRow, PointRow
from sweeps.runs.result import AccuracyRow, Interval, MeasuresRow, PromptRow, Result
from sweeps.wording import bounds, dollars, in_steps, last_part, number, signed

Look = dict[str, Any]
Across = Callable[[PromptRow, MeasuresRow], float | None]
# A value and its interval, by the label of its line.
Dots = Mapping[str, tuple[float | None, Interval | None]]
_MARKERS = "os^vPXh"
_DASHED = (0, (5, 2))
_LINE: Look = {"color": BLUE, "marker": "o", "markersize": 4.5, "markerfacecolor": "white", "linewidth": 1.2}
_SEARCHED: Look = {**_LINE, "linestyle": ""}
_OTHERS: Look = {**_SEARCHED, "marker": "^", "color": GREY}
_HELD_OUT: Look = {"color": INK, "marker": "D", "markersize": 5.5, "linestyle": "", "zorder": 4}
_SHIPPED: Look = {**_HELD_OUT, "color": ORANGE, "marker": "*", "markersize": 11, "zorder": 5}
_RIVAL: Look = {**_HELD_OUT, "color": GREY, "marker": "o"}
_BASELINE: Look = {"color": INK, "linewidth": 0.8, "linestyle": (0, (2, 1.5))}
_BAND: Look = {"color": BLUE, "alpha": 0.12, "linewidth": 0}
# Replies whose lengths differ by more than this factor get a logarithmic axis.
_WIDE_RANGE = 8
# Where a name may stand: the direction from its point, and the alignment that goes with each.
_SIDES = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))
_ACROSS, _UP = {-1: "right", 0: "center", 1: "left"}, {-1: "top", 0: "center", 1: "bottom"}


class Point(NamedTuple):
    across: float
    measures: AccuracyRow
    name: str


class Series(NamedTuple):
    """Points that look alike. With `bars`, each has its interval."""

    label: str
    points: list[Point]
    look: Look
    bars: bool = False


def accuracy_by_cost(result: Result) -> Figure | None:
    """A line for each leading prompt, cheapest first, with its score on the left and its cost on the right."""
    if not (rows := facts.leading(result, facts.MOST_IN_A_FIGURE)):
        return None
    roles = {row.name: role for role, row in (("baseline", result.incumbent), ("to ship", result.shipped)) if row}
    labels = [canvas.shortened(row.label, 44) + (f" ({roles[row.name]})" if row.name in roles else "") for row in rows]
    scores, costs = _two_panels(labels, pitch := 0.42, share=0.6)
    for place, row in enumerate(rows):
        got, height = facts.leading_measures(result, row) or row, pitch * place + 0.29
        look = _SHIPPED if row is result.shipped else _HELD_OUT if row is result.incumbent else _RIVAL
        canvas.whiskers(scores, [height], [got.interval], level=True, color=look["color"], linewidth=1.6)
        scores.plot([facts.accuracy(got)], [height], label=row.label, **look)
        cost = result.cost_of(got)
        written = "unknown" if cost is None else dollars(cost) if result.is_priced else number(cost)
        costs.bar_label(costs.barh(height, cost or 0, 0.13, color=look["color"]), [written], padding=3, size=8.5)
        if row is result.incumbent:
            # In pieces, so that it crosses no name.
            tops = [pitch * line + 0.19 for line in range(len(rows))]
            scores.vlines([facts.accuracy(got)] * len(rows), tops, [top + 0.2 for top in tops], **_BASELINE)
    _percent_panel(scores)
    costs.set(xlim=(0, 1.7 * costs.dataLim.x1 or 1), xticks=[])
    costs.spines["bottom"].set_visible(False)
    questions = result.test_kind if result.test else "search"
    unit = "Cost of 1,000" if result.is_priced else "Cost in tokens"
    return _titled({scores: f"{questions.capitalize()} {result.measure}", costs: unit})


def accuracy_by_tokens(result: Result) -> Figure | None:
    """Every prompt's search score against the length of its replies."""

    def tokens(_: PromptRow, measures: MeasuresRow) -> float:
        return max(measures.reply_tokens or 0, 1)

    rows = [row for row in result.prompts if row.reply_tokens]
    series = [
        Series("lengths", _points((row for row in rows if row.role == "length"), tokens), _SEARCHED, bars=True),
        Series("other prompts", _points((row for row in rows if row.role != "length"), tokens), _OTHERS, bars=True),
    ]
    if len(counts := [point.across for each in series for point in each.points]) < 2:
        return None
    axes = _chart(series)
    if max(counts) <= _WIDE_RANGE * min(counts):
        axes.set_xlim(0, 1.15 * max(counts))
        canvas.round_ticks(axes.xaxis, 6, "{:,g}".format)
        return _finished(axes, result, "Reply tokens a question", series)
    axes.set(xscale="log", xmargin=0.08)
    ticks = LogLocator(subs=(1, 2, 5) if max(counts) < 200 * min(counts) else (1,))
    axes.xaxis.set(major_locator=ticks, minor_locator=NullLocator(), major_formatter="{x:,g}")
    return _finished(axes, result, "Reply tokens a question (log scale)", series)


def accuracy_by_thinking(result: Result) -> Figure | None:
    """One prompt at each setting of thinking, with a line for each model. Held out if every setting was."""
    rows = facts.at_each_thinking(result)
    settings = {row.name: facts.thinking_of(row) for row in rows}
    if len(set(settings.values())) < 2 or not facts.thinks(result):
        return None
    held_out, series = all(facts.measured(row.holdout) for row in rows), []
    for place, model in enumerate(result.models):
        own = [(row, row.holdout if held_out and row.holdout else row) for row in rows if result.model_of(row) is model]
        points = [Point(got.reasoning_tokens or 0, got, settings[row.name]) for row, got in own]
        label = model.name if result.more_models else "held out" if held_out else "search"
        look = {**_LINE, "color": facts.colour(place)}
        series.append(Series(label, sorted(points, key=lambda point: point.across), look, bars=True))
    axes = _chart(series)
    axes.margins(x=0.08)
    return _finished(axes, result, "Thinking tokens a question", series)


def accuracy_by_steps(result: Result) -> Figure | None:
    """The search score at each length, and beside it the held-out score of each length that was a finalist."""
    if len(curve := facts.searched(result, "length")) < 2:
        return None

    def beside(row: PromptRow, _: MeasuresRow) -> float:
        return (row.steps or 0) + 0.25

    label = "held out" if result.settings.held_out else "final score"
    others = _points((row for row in curve if row is not result.shipped), beside, held_out=True)
    shipped = _points((row for row in curve if row is result.shipped), beside, held_out=True)
    series = [
        Series("search", _points(curve, lambda row, _: row.steps or 0), _SEARCHED, bars=True),
        Series(label, others, _HELD_OUT, bars=True),
        Series(f"{label}, to ship", shipped, _SHIPPED, bars=True),
    ]
    optimum = result.optimum if result.optimum and result.optimum.steps is not None else None
    axes = _chart(series, more_entries=bool(optimum))
    if optimum:
        label = f"best: {signed(optimum.steps or 0)}, and its range"
        axes.axvspan(optimum.steps_low - 0.45, optimum.steps_high + 0.45, label=label, zorder=0, **_BAND)
    canvas.steps_axis(axes, [row.steps or 0 for row in curve])
    return _finished(axes, result, "Steps added to each demo")


def steps_written(result: Result) -> Figure | None:
    rows = [row for row in result.curve if row.steps_written is not None]
    if len(rows) < 2:
        return None
    axes = canvas.new_axes(legend_entries=2)
    shown, written = [row.demo_steps or 0.0 for row in rows], [row.steps_written or 0.0 for row in rows]
    ends = [max(min(shown) - 0.7, 0), max(shown) + 0.7]
    parity = axes.plot(ends, ends, color=GREY, linewidth=0.9, linestyle=_DASHED, label="as many as shown")
    canvas.whiskers(axes, shown, [row.steps_written_interval for row in rows], color=BLUE, alpha=0.4, linewidth=1.2)
    replies = axes.plot(shown, written, label="written", zorder=3, **_LINE)
    axes.set(xlim=ends, ylim=(0, 1.05 * axes.dataLim.y1))
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    return canvas.finish(axes, "Steps shown in each demo", "Steps written in a reply", [*replies, *parity])


def curves(lengths: Mapping[str, Sequence[PromptRow | PointRow]], up: str, best: Mapping[str, int]) -> Figure | None:
    """The score at each length, with a line for each run or model and a star at its `best` length."""
    if not (steps := [row.steps or 0 for rows in lengths.values() for row in rows]):
        return None
    series, stars = [], []
    for place, (name, label) in enumerate(_short_names(lengths).items()):
        # Side by side, so that no bar hides another.
        shift = 0.5 * (place - (len(lengths) - 1) / 2) / len(lengths)
        points = [Point((row.steps or 0) + shift, row, "") for row in lengths[name]]
        series.append(Series(label, points, _LINE | _look(place), bars=True))
        stars += [point for point in points if round(point.across) == best.get(name)]
    axes = _chart([*series, Series("best", stars, _SHIPPED | {"color": INK, "markersize": 9})])
    canvas.steps_axis(axes, steps)
    canvas.percent_axis(axes)
    return canvas.finish(axes, "Steps added to each demo", up, list(axes.lines))


def gains(runs: Dots) -> Figure | None:
    """Each run's held-out gain and its interval, against a line at zero."""
    if not (tested := [name for name, (gain, _) in runs.items() if gain is not None]):
        return None
    axes = _dots(tested, [("", {name: runs[name] for name in tested}, _look(0))])
    axes.axvline(0, color=INK, linewidth=0.8)
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, -0.01), max(high, 0.01))
    canvas.round_ticks(axes.xaxis, 5, lambda gain: signed(100 * gain))
    return canvas.finish(axes, "Held-out gain, in points")


def optima(sources: Sequence[tuple[str, Mapping[str, Any], Sequence[PromptRow]]]) -> Figure | None:
    """Each source's score at each length with the range of the best, and beside it the gain of what ships.

    A source is its name, its row of `optima.csv` and its ladder of lengths. Heights are in inches.
    """
    if not (sources := [each for each in sources if each[1]["ship"] and (each[1]["ship_accuracy_n"] or each[2])]):
        return None
    labels = [f"{canvas.shortened(name, 20)}: ship {row['ship']}" for name, row, _ in sources]
    kinds = {row["steps"] is None for _, row, _ in sources}
    entries = 1 + len(kinds) + (False in kinds) + any(row["paper_steps_inferred"] for _, row, _ in sources)
    lengths, gains = _two_panels(labels, pitch := 0.62, share=0.55, legend_entries=entries)
    for place, (_, row, ladder) in enumerate(sources):
        _strip(lengths, row, ladder, top := pitch * place + 0.2, height := pitch - 0.24)
        middle = top + height / 2
        gains.vlines(0, top, top + height, color=INK, linewidth=0.8)
        if row["gain"] is None:
            gains.annotate("the baseline", (0, middle), (4, 0), textcoords="offset points", va="center", size=8, c=GREY)
            continue
        canvas.whiskers(gains, [middle], [(row["gain_low"], row["gain_high"])], level=True, color=INK, linewidth=1.4)
        gains.plot([row["gain"]], [middle], **{**_HELD_OUT, "markersize": 4.5})
    steps = [row[column] for _, row, _ in sources for column in ("steps_low", "steps_high", "paper_steps_inferred")]
    steps += [each.steps for _, _, ladder in sources for each in ladder]
    canvas.steps_axis(lengths, [0, *filter(None, steps)], most_ticks=7)
    gains.set_xlim(min(gains.get_xlim()[0], -0.05), max(gains.get_xlim()[1], 0.2))
    canvas.round_ticks(gains.xaxis, 4, lambda gain: signed(100 * gain))
    named = {each.get_label(): each for each in (*lengths.lines, *lengths.patches)}
    return _titled({lengths: "Steps added to each demo", gains: "Held-out gain"}, [*named.values()])


def _strip(axes: Axes, row: Mapping[str, Any], ladder: Sequence[PromptRow], top: float, height: float) -> None:
    """One source's scores, from 0 at the foot of its strip to 100% at the top, over the range of its best length."""

    def level(score: float) -> float:
        return top + height * (1 - score)

    if row["steps_low"] is not None:
        label, colour = ("no length is best", GREY) if row["steps"] is None else ("range of the best", BLUE)
        corner, width = (row["steps_low"] - 0.4, top), row["steps_high"] - row["steps_low"] + 0.8
        axes.add_patch(Rectangle(corner, width, height, label=label, **{**_BAND, "color": colour, "alpha": 0.16}))
    places = [each.steps or 0 for each in ladder]
    intervals = [bounds(each.interval) for each in ladder]
    ends = [each and (level(each[0]), level(each[1])) for each in intervals]
    canvas.whiskers(axes, places, ends, color=BLUE, alpha=0.5, linewidth=1.1)
    heights = [level(facts.accuracy(each)) for each in ladder]
    axes.plot(places, heights, label="search score, 0–100%", **{**_SEARCHED, "markersize": 3, "markerfacecolor": BLUE})
    if row["steps"] in places:
        axes.plot([row["steps"]], [heights[places.index(row["steps"])]], label="best length", **_SHIPPED)
    if row["paper_steps_inferred"] is not None:
        look: Look = {"color": INK, "marker": "^", "markerfacecolor": "none", "linestyle": "", "markersize": 4}
        axes.plot([row["paper_steps_inferred"]], [top + height - 0.03], label="paper’s best, inferred", **look)


def accuracies(labels: Sequence[str], models: Mapping[str, Sequence[ConditionRow]], questions: str) -> Figure:
    """The accuracy of each of an experiment's prompts on each model, and in the paper."""
    series: list[tuple[str, Dots, Look]] = [
        (label, {row.label: (row.accuracy, row.interval) for row in models[name]}, _look(place))
        for place, (name, label) in enumerate(_short_names(models).items())
    ]
    theirs = {row.label: (row.paper, None) for rows in models.values() for row in rows if row.paper is not None}
    series.append((f"paper, {published.MODEL}", theirs, {"color": INK, "marker": "D", "markerfacecolor": "none"}))
    axes = _dots(labels, [each for each in series if each[1]])
    low, high = axes.get_xlim()
    axes.set_xlim(max(min(low, high - 0.2), -0.02), min(max(high, low + 0.2), 1.02))
    canvas.percent_ticks(axes.xaxis)
    return canvas.finish(axes, f"Accuracy on the {questions} questions", legend=list(axes.lines))


def activations(measured: ActivationsRow) -> Figure:
    """The share of active neurons in each layer, and below it the difference, with a column for each measure."""
    figure = Figure(figsize=(canvas.WIDTH, 4.0))
    margins = {"left": 0.18, "right": 0.975, "top": 0.93, "bottom": 0.235, "wspace": 0.5, "hspace": 0.14}
    shares, gaps = figure.subplots(2, 2, sharex=True, gridspec_kw=margins)
    looks: dict[str, Look] = {"short": {"color": BLUE}, "long": {"color": ORANGE, "linestyle": (0, (3, 1.5))}}
    for (title, values), above, below in zip(measured.measures.items(), shares, gaps, strict=True):
        layers = range(1, len(values.difference) + 1)
        for side, look in looks.items():
            label = f"{side}, {in_steps(getattr(measured.steps, side))}"
            above.plot(layers, getattr(values, side), linewidth=1.3, label=label, **look)
        above.set_title(title, fontsize=9.5, y=1)
        band = [bounds(ends) or (math.nan, math.nan) for ends in values.interval]
        below.fill_between(layers, *zip(*band, strict=True), color=GREY, alpha=0.3, linewidth=0, label="95% interval")
        below.axhline(0, color=GREY, linewidth=0.8)
        below.plot(layers, values.difference, color=INK, linewidth=1.2, label="long − short")
        canvas.round_ticks(above.yaxis, 5, lambda value: f"{round(100 * value, 6) + 0.0:g}%")
        canvas.round_ticks(below.yaxis, 5, lambda value: signed(100 * value))
        below.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    for axes in figure.axes:
        axes.grid(axis="y")
    for axes, name in ((shares[0], "Neurons active"), (gaps[0], "Points")):
        box = axes.get_position()
        figure.text(0.005, (box.y0 + box.y1) / 2, name, va="center", rotation=90)
    figure.text(0.57, 0.13, f"Layer ({measured.n:,} questions)", ha="center")
    canvas.add_legend(figure, [*shares[0].lines, gaps[0].lines[-1], *gaps[0].collections])
    return figure


def _dots(labels: Sequence[str], series: Sequence[tuple[str, Dots, Look]]) -> Axes:
    """A line for each label, with a dot and a bar under it for each series. Heights are in inches."""
    pitch = 0.24 + 0.1 * len(series)
    tops = {label: pitch * place for place, label in enumerate(labels)}
    axes = _lines(labels, pitch, legend_entries=sum(bool(each[0]) for each in series))
    for place, (name, dots, look) in enumerate(series):
        heights = [tops[label] + 0.24 + 0.1 * place for label in dots]
        values, intervals = zip(*dots.values(), strict=True)
        canvas.whiskers(axes, heights, intervals, level=True, color=look["color"], linewidth=1.6, alpha=0.6)
        axes.plot(values, heights, label=name, linestyle="", markersize=4.5, **look)
    return axes


def _lines(labels: Sequence[str], pitch: float, legend_entries: int) -> Axes:
    """Axes with a line of `pitch` inches for each label, from the top down."""
    axes = canvas.new_axes(height=pitch * len(labels), left=0.16, legend_entries=legend_entries)
    for place, label in enumerate(labels):
        shown = "".join(letter if canvas.drawable(letter) else "?" for letter in canvas.shortened(label, 52))
        axes.text(0, pitch * place + 0.14, shown, transform=axes.get_yaxis_transform(), fontsize=8.5)
    _rule(axes, len(labels), pitch)
    return axes


def _two_panels(labels: Sequence[str], pitch: float, share: float, legend_entries: int = 0) -> tuple[Axes, Axes]:
    """Two axes side by side, with the same lines. The left has this share of the width."""
    left = _lines(labels, pitch, legend_entries)
    box, rest = left.get_position(), 0.93 - share
    right = left.figure.add_axes((box.x1 - rest * box.width, box.y0, rest * box.width, box.height), sharey=left)
    left.set_position((box.x0, box.y0, share * box.width, box.height))
    right.patch.set_visible(False)  # A long label runs on into it.
    _rule(right, len(labels), pitch)
    return left, right


def _percent_panel(axes: Axes) -> None:
    low, high = axes.get_xlim()
    axes.set_xlim(max(min(low, high - 0.2), -0.04), min(max(high, low + 0.2), 1.04))
    canvas.round_ticks(axes.xaxis, 4, "{:.0%}".format)


def _titled(panels: Mapping[Axes, str], legend: Sequence[Artist] = ()) -> Figure:
    for axes, title in panels.items():
        axes.annotate(title, (0.5, 0), (0, -29), xycoords="axes fraction", textcoords="offset points", ha="center")
    return canvas.finish(next(iter(panels)), "", legend=legend)


def _rule(axes: Axes, lines: int, pitch: float) -> None:
    tops = [pitch * place for place in range(lines)]
    axes.hlines(tops, 0, 1, transform=axes.get_yaxis_transform(), color="#c8cdd3", linewidth=0.5)
    axes.set(ylim=(pitch * lines, 0), yticks=[])
    axes.grid(axis="x")


def _look(place: int) -> Look:
    return {"color": facts.colour(place), "marker": _MARKERS[place % len(_MARKERS)]}


def _short_names(names: Iterable[str]) -> dict[str, str]:
    """A distinct name for each run or model that fits a legend. One that cannot be drawn is known by its number."""
    short = {name: last_part(name).removesuffix("-Instruct") for name in names}
    labels = [canvas.shortened(name) for name in short.values()]
    return {
        name: label if label and labels.count(label) == 1 and canvas.drawable(label) else f"No. {number}"
        for number, (name, label) in enumerate(zip(short, labels, strict=True), 1)
    }


def _points(rows: Iterable[PromptRow], across: Across, *, held_out: bool = False) -> list[Point]:
    """A point for each prompt that has a score and a place. A mix has no name, as it is too long for a figure."""
    points = []
    for row in rows:
        measures = row.holdout if held_out else row
        if measures and facts.measured(measures) and (place := across(row, measures)) is not None:
            name = signed(row.steps) if row.role == "length" and row.steps else row.label
            points.append(Point(place, measures, "" if "mix" in row.dials else name))
    return points


def _chart(series: Sequence[Series], more_entries: int = 0) -> Axes:
    drawn = [each for each in series if each.points]
    axes = canvas.new_axes(legend_entries=len(drawn) + more_entries)
    for label, points, look, bars in drawn:
        places = [point.across for point in points]
        axes.plot(places, [facts.accuracy(point.measures) for point in points], label=label, **{"zorder": 3, **look})
        if bars:
            intervals, is_faint = [point.measures.interval for point in points], "linewidth" in look
            canvas.whiskers(axes, places, intervals, color=look["color"], alpha=0.4 if is_faint else 1, linewidth=1.3)
    return axes


def _finished(axes: Axes, result: Result, across: str, named: Sequence[Series] = ()) -> Figure:
    canvas.percent_axis(axes, headroom=bool(named))
    _name_points(axes, named)
    return canvas.finish(axes, across, result.measure.capitalize(), [*axes.lines, *axes.patches])


def _name_points(axes: Axes, named: Sequence[Series]) -> None:
    """Write each name beside its point. One that would touch a line or a name, or be near another mark, is left out."""
    renderer, to_pixels = FigureCanvasAgg(axes.get_figure(root=True)).get_renderer(), axes.transData
    marks = [spot for line in axes.lines for spot in to_pixels.transform(line.get_xydata())]
    paths = [line.get_path() for line in axes.lines if line.get_linestyle() != "None"]
    lines = [to_pixels.transform_path(path) for path in paths]
    taken: list[Bbox] = []

    def is_free(box: Bbox, own: Iterable[float]) -> bool:
        others = [Bbox([at, at]).padded(16) for at in marks if math.dist(at, own)]
        touches = box.count_overlaps(taken + others) or any(line.intersects_bbox(box, filled=False) for line in lines)
        return not touches and axes.bbox.padded(3).count_contains(box.corners()) == 4

    for each in named:
        for point in (point for point in each.points if point.name and canvas.drawable(point.name)):
            spot = point.across, facts.accuracy(point.measures)
            if sum(math.dist(at, to_pixels.transform(spot)) < 8 for at in marks) > 1:
                continue
            text = axes.annotate(point.name, spot, (0, 0), textcoords="offset points", size=8, color=each.look["color"])
            text.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 0.5})
            for right, up in _SIDES:
                gap = 4 if right and up else 7
                text.set(position=(gap * right, gap * up), ha=_ACROSS[right], va=_UP[up])
                if is_free(box := text.get_window_extent(renderer), to_pixels.transform(spot)):
                    taken.append(box.padded(8))
                    break
            else:
                text.remove()
