"""How the result of the paper's experiments is arranged and worded, on the page and in the terminal alike."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

from sweeps import wording
from sweeps.report import facts
from sweeps.runs.paper_result import (
    ActivationsRow,
    ComparisonRow,
    ConditionRow,
    FindingRow,
    LayersRow,
    PaperResult,
    PointRow,
    RunRow,
    Status,
    SweepRow,
)

_Item = TypeVar("_Item")
NOT_TESTED = "not tested"
CURVES = ("steps", "sizes")
VERDICTS = {"better": "better", "worse": "worse", "no_detectable_gain": "no clear difference"}
# Shown the other way round than they are stored, so that they have the sign of their finding.
_TURNED = {("manual-compressed", "zero-shot"), ("auto-compressed", "zero-shot")}
_STOPS = {
    "interrupt": "the run was interrupted",
    "error": "the run stopped on an error",
    "caps": "the caps allow too little",
    None: "some of the work is still to be done",
}


@dataclass(frozen=True)
class PromptLine:
    """One prompt of an experiment, with its row in each run, or None where it has no score."""

    name: str
    label: str
    rows: list[ConditionRow | None]


def named_apart(result: PaperResult) -> PaperResult:
    """The result with a number after each of several sheets of one name, so that they do not show as one source."""
    sources = by_source(result.runs)

    def renamed(run: RunRow) -> RunRow:
        known = list(dict.fromkeys(each.questions for each in sources[run.source]))
        number = f" ({known.index(run.questions) + 1})" * (len(known) > 1)
        return run.model_copy(update={"source": run.source + number})

    return result.model_copy(update={"runs": [renamed(run) for run in result.runs]})


def held_out(result: PaperResult) -> bool:
    return result.protocol == "held-out"


def scored(result: PaperResult) -> str:
    """What the questions of the tables are called."""
    return "held-out" if held_out(result) else "test"


def searched(result: PaperResult) -> str:
    """What the questions of the curves are called."""
    return "search" if held_out(result) else "test"


def protocol(result: PaperResult) -> str:
    if held_out(result):
        return "Demos and lengths were chosen on other questions than those they are scored on."
    return (
        "The paper's protocol: the best length, and any Auto-CoT demos, were chosen on the questions they are "
        "scored on, which tends to flatter the gains."
    )


def title(result: PaperResult) -> str:
    experiments = result.experiments
    return experiments[0].title if len(experiments) == 1 else "The paper’s experiments"


def stop(stopped_by: str | None) -> str:
    return _STOPS.get(stopped_by) or f"--max-{stopped_by} was reached first"


def unfinished(result: PaperResult) -> str | None:
    if result.complete:
        return None
    return (
        f"Incomplete: {stop(result.stopped_by)}. Run the same command again, with a higher cap if one stopped it: "
        "stored replies are not bought twice."
    )


def standing(finding: FindingRow) -> str:
    """Its status in words. `result.json` calls a finding undecided also where nothing was measured for it."""
    return NOT_TESTED if finding.gain is None else finding.status


def tally(findings: Sequence[FindingRow]) -> str:
    counts = Counter(map(standing, findings))
    return ", ".join(f"{counts[each]} {each}" for each in (*get_args(Status), *[NOT_TESTED] * (NOT_TESTED in counts)))


def grouped(rows: Iterable[_Item], key: Callable[[_Item], str]) -> dict[str, list[_Item]]:
    groups: dict[str, list[_Item]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def findings_by_model(result: PaperResult) -> dict[str, list[FindingRow]]:
    return grouped(result.findings, lambda finding: finding.model or "Across the models")


def evidence(finding: FindingRow) -> str:
    sources = f" of {', '.join(finding.sources)}" if finding.sources else ""
    return f"on {finding.n:,} questions{sources}: {finding.test.rstrip('.')}."


def parts(result: PaperResult, finding: FindingRow) -> list[str]:
    """The figures that a finding over several runs is made from."""
    titles = {run.name: run.source if run.model.name == finding.model else run_title(run) for run in result.runs}
    return [
        f"{titles[part.cell]} {wording.estimate(part.gain, part.interval)} on {part.n:,} questions"
        for part in finding.parts
        if len(finding.parts) > 1
    ]


def by_source(runs: Iterable[RunRow]) -> dict[str, list[RunRow]]:
    return grouped(runs, lambda run: run.source)


def by_model(runs: Iterable[RunRow]) -> dict[str, list[RunRow]]:
    return grouped(runs, lambda run: run.model.name)


def run_title(run: RunRow) -> str:
    return f"{run.source} on {run.model.name}"


def warnings(result: PaperResult, kind: Literal["warnings", "notes"] = "warnings") -> list[tuple[str, str]]:
    """Each warning or note, after the runs that it is about. One that several runs share is given once."""
    places: dict[str, list[str]] = {}
    for run in result.runs:
        for text in dict.fromkeys(getattr(run, kind)):
            places.setdefault(text, []).append(run_title(run))
    everywhere = len(result.runs)
    of_runs = [("" if len(runs) == everywhere else "; ".join(runs), text) for text, runs in places.items()]
    return [("", text) for text in result.warnings if kind == "warnings"] + of_runs


def runs_of(result: PaperResult, experiment: str) -> list[RunRow]:
    """The runs with something to show for the experiment, a source's models side by side."""
    runs = [run for runs in by_source(result.runs).values() for run in runs]
    return [
        run
        for run in runs
        if run.tables.get(experiment)
        or (experiment in CURVES and experiment in run.experiments and run.sweep)
        or (experiment == "activations" and run.activations)
    ]


def curve(run: RunRow) -> list[PointRow]:
    points = run.sweep.curve if run.sweep else []
    return sorted(filter(facts.measured, points), key=lambda point: point.steps)


def best_sentence(sweep: SweepRow) -> str:
    if sweep.best is None:
        return "No length has been measured."
    others = [wording.signed(steps) for steps in sorted(sweep.indistinguishable) if steps != sweep.best]
    best = f"Best length: {wording.signed(sweep.best)}."
    rivals = sum(map(facts.measured, sweep.curve)) - 1
    if others:
        allowing = f", allowing for {rivals} comparisons" * (rivals > 1)
        return f"{best} The data cannot tell it from {', '.join(others)}{allowing}."
    return f"{best} {'Every other length did detectably worse' if rivals > 0 else 'No other length was measured'}."


def rows_side_by_side(runs: Sequence[RunRow], experiment: str) -> list[PromptLine]:
    tables = [{row.name: row for row in run.tables.get(experiment, ())} for run in runs]
    lines = []
    # The fullest table gives the order, since another may lack some prompts.
    for name in dict.fromkeys(name for table in sorted(tables, key=len, reverse=True) for name in table):
        rows = [table[name] if facts.measured(table.get(name)) else None for table in tables]
        label = next(table[name].label for table in tables if name in table)
        lines.append(PromptLine(name, label, rows))
    return lines


def overviews(result: PaperResult) -> list[dict[str, Any]]:
    """The shape of the paper's Table 2, for each model that has the methods on several sources."""
    return [
        {"model": model, "runs": runs, "lines": rows_side_by_side(runs, "methods"), "n": list(map(_only_n, runs))}
        for model, runs in by_model(runs_of(result, "methods")).items()
        if len(runs) > 1
    ]


def _only_n(run: RunRow) -> int | None:
    counts = {row.n for row in run.tables["methods"] if row.n}
    return counts.pop() if len(counts) == 1 else None


def comparisons(rows: Sequence[ConditionRow]) -> list[tuple[ConditionRow, ComparisonRow]]:
    named = {row.name: row for row in rows}
    return [
        (named[each.against], _turned(row, each)) if (row.name, each.against) in _TURNED else (row, each)
        for row in rows
        for each in row.comparisons
        if each.n
    ]


def _turned(row: ConditionRow, each: ComparisonRow) -> ComparisonRow:
    opposite = {"gain": each.gain and -each.gain, "paper_gain": each.paper_gain and -each.paper_gain}
    ends = wording.bounds(each.interval)
    interval = (-ends[1], -ends[0]) if ends else each.interval
    verdict = {"better": "worse", "worse": "better"}.get(each.verdict, each.verdict)
    return each.model_copy(
        update={**opposite, "interval": interval, "verdict": verdict, "against": row.name, "label": row.label}
    )


def measures(activations: ActivationsRow) -> list[tuple[str, str, LayersRow]]:
    """Each way of counting active neurons: its name in a table, its title, and its figures."""
    return [
        ("per_token", "Per token", activations.per_token),
        ("equal_tokens", f"Per {activations.window} tokens", activations.equal_tokens),
    ]


def about_activations(activations: ActivationsRow) -> str:
    short, long = wording.number(activations.tokens.short), wording.number(activations.tokens.long)
    return (
        f"{activations.active} Per {activations.window} tokens, it counts if active on any of that many "
        f"in a row. The model has {activations.layers} layers of {activations.neurons:,} neurons. "
        f"A reply averages {short} tokens under the short demos and {long} under the long."
    )


def quotes_the_paper(result: PaperResult) -> bool:
    rows = (row for run in result.runs for table in run.tables.values() for row in table)
    return any(row.paper is not None for row in rows)
