"""The sections, tables and sentences of the paper's report, for the page and the terminal alike."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeVar, get_args

from sweeps import wording
from sweeps.report import facts, published
from sweeps.report.tables import Cell, Cells, TextTable, faults, score_cells
from sweeps.runs.paper_result import (
    ActivationsRow,
    ComparisonRow,
    ConditionRow,
    ExperimentRow,
    FindingRow,
    PaperResult,
    RunRow,
    Status,
    SweepRow,
)
from sweeps.runs.result import RepliesRow
from sweeps.runs.words.verdict import STOPS
from sweeps.wording import estimate, in_steps, number, percent, signed

_Item = TypeVar("_Item")
# A table or a paragraph.
Block = TextTable | str
NOT_TESTED = "not tested"
CURVES = ("steps", "sizes")
_GAIN = "gain in points\n(95% interval)"
_VERDICTS = {
    "better": Cell("better", style="right"),
    "worse": Cell("worse", style="wrong"),
    "no_detectable_gain": Cell("no clear difference", style="quiet"),
}
# Shown the other way round than they are stored, so that they have the sign of their finding.
_TURNED = {("manual-compressed", "zero-shot"), ("auto-compressed", "zero-shot")}
_STOPS = STOPS | {"caps": "the caps allow too little", None: "some of the work is still to be done"}
_OPTIMISM = ExperimentRow(
    name="optimism",
    title="What the paper’s protocol flatters",
    section="",
    about="The same replies, scored as the paper did and then with each shortcut removed in turn.",
    paper_says=None,
)


class Section(NamedTuple):
    """An experiment, and what each run has to show for it."""

    experiment: ExperimentRow
    runs: list[tuple[RunRow, list[Block]]]


def sections(result: PaperResult) -> Iterator[Section]:
    runs = [run for runs in by_source(result.runs).values() for run in runs]
    for experiment in (*result.experiments, *[_OPTIMISM] * any(run.optimism for run in runs)):
        shown = [(run, list(_blocks(result, run, experiment.name))) for run in runs]
        yield Section(experiment, [(run, blocks) for run, blocks in shown if blocks])


def _blocks(result: PaperResult, run: RunRow, experiment: str) -> Iterator[Block]:
    if experiment in CURVES and experiment in run.experiments and (sweep := run.sweep):
        if result.is_held_out:
            yield sweep.summary
        if result.is_held_out and sweep.verdict == "no_detectable_gain" and sweep.holdout.gain is not None:
            yield sweep.holdout.power
        yield _best_length(sweep, result.searched)
        if experiment == "steps" or "steps" not in run.experiments:
            yield _curve(sweep, result.searched)
        if experiment == "steps" and run.dataset in published.DATASETS:
            yield published.best_length(run.dataset)
    if rows := run.tables.get(experiment):
        yield TextTable(result.scored, [_condition(row) for row in rows])
        yield TextTable("difference", [difference(row, each) for row in rows for each in row.comparisons if each.n])
    if experiment == "activations" and run.activations:
        yield from _activations(run.activations)
    if experiment == _OPTIMISM.name:
        for prompt, ways in grouped(run.optimism or (), lambda row: row.prompt).items():
            yield TextTable(
                prompt, [(row.how, {**score_cells(row), _GAIN: _gain(row.gain, row.gain_interval)}) for row in ways]
            )


def _curve(sweep: SweepRow, questions: str) -> TextTable:
    rows = []
    for point in sweep.points:
        mark = "best" if point.steps == sweep.best else "tied" if point.steps in sweep.tied else ""
        gain = {_GAIN: _gain(point.gain, point.gain_interval), "": Cell(mark, style="main" * (mark == "best"))}
        rows.append((in_steps(point.steps), {**score_cells(point), **gain, **_replies(point)}))
    return TextTable(questions, rows)


def _best_length(sweep: SweepRow, questions: str) -> str:
    if sweep.best is None:
        return "No length has been measured."
    best, rivals = f"The best length on the {questions} questions is {signed(sweep.best)}.", len(sweep.points) - 1
    if sweep.tied:
        allowing = f", allowing for {rivals} comparisons" * (rivals > 1)
        return f"{best} They cannot tell it from {', '.join(map(signed, sweep.tied))}{allowing}."
    if rivals < 1:
        return f"{best} No other length was measured."
    return best + " Every other length did detectably worse." * (sweep.verdict != "worse")


def _condition(row: ConditionRow) -> tuple[Cell, Cells]:
    name = row.label + (f" ({signed(row.steps)})" if row.steps else "")
    demos = f"{row.demos} demo{'s' * (row.demos != 1)} of {row.demo_steps:.1f} steps" if row.demos else ""
    paper = None if row.paper is None else Cell(percent(row.paper), style="theirs")
    return Cell(name, demos), {**score_cells(row), "paper": paper, **_replies(row)}


def difference(row: ConditionRow, each: ComparisonRow) -> tuple[str, Cells]:
    """The table row for one prompt's paired gain over another."""
    name = f"{row.label} vs {each.label}"
    gain, paper, ends, verdict = each.gain, each.paper_gain, wording.bounds(each.interval), each.verdict
    if (row.name, each.against) in _TURNED:
        name = f"{each.label} vs {row.label}"
        gain, paper, ends = gain and -gain, paper and -paper, ends and (-ends[1], -ends[0])
        verdict = {"better": "worse", "worse": "better"}.get(verdict, verdict)
    theirs = None if paper is None else Cell(wording.gain(paper), style="theirs")
    return name, {"n": number(each.n), _GAIN: _gain(gain, ends), "paper": theirs, "": _VERDICTS.get(verdict, "")}


def _activations(measured: ActivationsRow) -> Iterator[Block]:
    rows = []
    for title, layers in measured.measures.items():
        shares = layers.overall
        cells: Cells = {
            "n": number(measured.n),
            f"short demos,\n{in_steps(measured.steps.short)}": percent(shares.short, 2),
            f"long demos,\n{in_steps(measured.steps.long)}": percent(shares.long, 2),
            "difference in points\n(95% interval)": _gain(shares.difference, shares.interval),
        }
        rows.append((title, cells))
    yield TextTable("neurons active", rows)
    yield (
        f"{measured.active} Per {measured.window} tokens, it counts if active on any of that many in a row. The model "
        f"has {measured.layers} layers of {measured.neurons:,} neurons. A reply averages {measured.tokens.short:,.0f} "
        f"tokens under the short demos and {measured.tokens.long:,.0f} under the long."
    )


def _replies(row: RepliesRow) -> Cells:
    tokens = {"prompt\ntokens": number(row.prompt_tokens), "reply\ntokens": number(row.reply_tokens)}
    return {"steps\nwritten": number(row.steps_written, 1), **tokens, "faults": faults(row)}


def _gain(value: float | None, interval: wording.Ends) -> Cell | None:
    return None if value is None else Cell(estimate(value, interval), style="main")


def overviews(result: PaperResult) -> Iterator[tuple[str, TextTable]]:
    """A table in the shape of the paper's Table 2, for each model that has the methods on several sources."""
    for model, runs in by_model(run for run in result.runs if "methods" in run.tables).items():
        methods: dict[str, dict[str, Cell]] = {label: {} for label in labels(runs, "methods")}
        for run in runs:
            for row in filter(facts.measured, run.tables["methods"]):
                paper = "" if row.paper is None else f"\npaper {percent(row.paper)}"
                note = f"{wording.percent_range(row.interval)}, n {row.n:,}{paper}"
                methods[row.label][run.source] = Cell(percent(row.accuracy), note, style="main")
        if len(runs) > 1:
            yield model, TextTable("method", list(methods.items()))


def labels(runs: Sequence[RunRow], experiment: str) -> list[str]:
    """The labels of an experiment's measured prompts, in the order of the fullest table."""
    tables = sorted((run.tables.get(experiment, []) for run in runs), key=len, reverse=True)
    return list(dict.fromkeys(row.label for table in tables for row in table if facts.measured(row)))


def runs_table(result: PaperResult, links: dict[str, str]) -> TextTable:
    """Each run's sizes, spending and best length, with a link to its own report."""
    rows = []
    for run in result.runs:
        cells: Cells = {
            "demos": Cell(run.demos, f"writer: {run.writer}"),
            "search questions": number(run.search) if result.is_held_out else None,
            f"{result.scored} questions": number(run.holdout),
            "best length": signed(run.sweep.best) if run.sweep and run.sweep.best is not None else None,
            "calls": number(run.spent.calls),
            "cost": wording.dollars(run.spent.cost),
            "": Cell(f"Unfinished: {_stop(run.stopped_by)}" if run.stopped_by else "", style="wrong"),
        }
        rows.append((Cell(run.source, run.model.name, link=links.get(run.name)), cells))
    return TextTable("source and model", rows, words=("demos", ""))


def named_apart(result: PaperResult) -> PaperResult:
    """Number the sheets that have the same name, so that they do not show as one source."""
    sources = by_source(result.runs)

    def renamed(run: RunRow) -> RunRow:
        known = list(dict.fromkeys(each.questions for each in sources[run.source]))
        suffix = f" ({known.index(run.questions) + 1})" * (len(known) > 1)
        return run.model_copy(update={"source": run.source + suffix})

    return result.model_copy(update={"runs": [renamed(run) for run in result.runs]})


def protocol(result: PaperResult) -> str:
    if result.is_held_out:
        return "Demos and lengths were chosen on other questions than those they are scored on."
    return (
        "The paper's protocol: the best length, and any Auto-CoT demos, were chosen on the questions they are "
        "scored on, which tends to flatter the gains."
    )


def unfinished(result: PaperResult) -> str:
    return (
        f"Incomplete: {_stop(result.stopped_by)}. Run the same command again, with a higher cap if one stopped it: "
        "stored replies are not bought twice."
    )


def _stop(stopped_by: str | None) -> str:
    return _STOPS.get(stopped_by) or f"--max-{stopped_by} was reached first"


def standing(finding: FindingRow) -> str:
    """A finding's status in words. `result.json` calls it undecided also where nothing was measured for it."""
    return NOT_TESTED if finding.gain is None else finding.status


def tally(findings: Sequence[FindingRow]) -> str:
    counts = Counter(map(standing, findings))
    return ", ".join(f"{counts[each]} {each}" for each in (*get_args(Status), *[NOT_TESTED] * (NOT_TESTED in counts)))


def evidence(result: PaperResult, finding: FindingRow) -> Iterator[str]:
    """The sentences under a finding: its figure, each run's part in it, and why it could not be decided."""
    if finding.gain is not None:
        sources = f" of {', '.join(finding.sources)}" if finding.sources else ""
        gain = estimate(finding.gain, finding.interval)
        yield f"{gain} on {finding.n:,} questions{sources}: {finding.test.rstrip('.')}."
    if len(finding.parts) > 1:
        titles = {run.name: run.source if run.model.name == finding.model else run.title for run in result.runs}
        parts = (f"{titles[p.cell]} {estimate(p.gain, p.interval)} on {p.n:,} questions" for p in finding.parts)
        yield f"It is made from {'; '.join(parts)}."
    if finding.reason:
        yield finding.reason


def warnings(result: PaperResult, kind: Literal["warnings", "notes"] = "warnings") -> list[tuple[str, str]]:
    """Each warning or note, after the runs that it is about. One that several runs share is given once."""
    places: dict[str, list[str]] = {}
    for run in result.runs:
        for text in dict.fromkeys(getattr(run, kind)):
            places.setdefault(text, []).append(run.title)
    of_runs = [("" if len(runs) == len(result.runs) else "; ".join(runs), text) for text, runs in places.items()]
    return [("", text) for text in getattr(result, kind)] + of_runs


def quotes_the_paper(result: PaperResult) -> bool:
    return any(row.paper is not None for run in result.runs for table in run.tables.values() for row in table)


def grouped(rows: Iterable[_Item], key: Callable[[_Item], str]) -> dict[str, list[_Item]]:
    groups: dict[str, list[_Item]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def findings_by_model(result: PaperResult) -> dict[str, list[FindingRow]]:
    return grouped(result.findings, lambda finding: finding.model or "Across the models")


def by_source(runs: Iterable[RunRow]) -> dict[str, list[RunRow]]:
    return grouped(runs, lambda run: run.source)


def by_model(runs: Iterable[RunRow]) -> dict[str, list[RunRow]]:
    return grouped(runs, lambda run: run.model.name)
