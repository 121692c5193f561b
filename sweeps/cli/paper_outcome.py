"""Printing the result of the paper's experiments: the tables, then the findings, which stay on the screen."""

from collections.abc import Sequence
from pathlib import Path

from sweeps import wording
from sweeps.cli.console import say, say_plainly, say_table
from sweeps.report import published
from sweeps.report.paper import outline
from sweeps.runs.files import kept_files
from sweeps.runs.paper_result import (
    AccuracyRow,
    ActivationsRow,
    ConditionRow,
    FindingRow,
    OptimismRow,
    PaperResult,
    RunRow,
    SweepRow,
)

_STYLES = {"supported": "bold green", "contradicted": "bold red", "undecided": "bold"}


def show_paper_outcome(result: PaperResult, folder: Path, replayed: str = "") -> None:
    result = outline.named_apart(result)
    for experiment in result.experiments:
        for run in outline.runs_of(result, experiment.name):
            say_plainly(f"\n{experiment.title} ({experiment.section}): {outline.run_title(run)}", "bold")
            _experiment(result, run, experiment.name)
    for run in (run for run in result.runs if run.optimism):
        say_plainly(f"\nWhat the paper's protocol flatters: {outline.run_title(run)}", "bold")
        _optimism(run.optimism or ())
    say_plainly(f"\n{outline.protocol(result)}")
    if outline.quotes_the_paper(result):
        say_plainly(" ".join(published.CAVEATS))

    for model, findings in outline.findings_by_model(result).items():
        say_plainly(f"\nFindings, {model}: {outline.tally(findings)}", "bold")
        for finding in findings:
            _finding(result, finding)
    say_plainly()
    for skip in result.skipped:
        say_plainly(f"Skipped {skip.experiment}: {skip.reason}")
    for place, warning in outline.warnings(result):
        say_plainly(f"Warning{f' ({place})' if place else ''}: {warning}", "yellow")
    for sentence in kept_files(folder):
        say(f"Warning: {sentence}", "yellow")
    if unfinished := outline.unfinished(result):
        for text in (unfinished, *result.notes):
            say_plainly(text, "yellow")
    say_plainly(f"Spent on this run: {wording.spending(result.spent)}.")
    if replayed:
        say_plainly(replayed)
    say(f"Report  {folder / 'report.html'}")


def _experiment(result: PaperResult, run: RunRow, name: str) -> None:
    if name in outline.CURVES and (sweep := run.sweep):
        if name == "steps" or "steps" not in run.experiments:
            _curve(outline.searched(result), run, sweep)
        say_plainly(outline.best_sentence(sweep))
        if outline.held_out(result):
            say_plainly(sweep.summary)
    if rows := run.tables.get(name):
        _scores(outline.scored(result), rows)
    if name == "activations" and (measured := run.activations):
        _activations(measured)


def _curve(questions: str, run: RunRow, sweep: SweepRow) -> None:
    lines = [[questions, "n", "accuracy", "95% interval", "gain over 0 (95% interval)", ""]]
    for point in outline.curve(run):
        steps, gain = point.steps, wording.estimate(point.gain, point.gain_interval)
        mark = "best" if steps == sweep.best else "tied" if steps in sweep.indistinguishable else ""
        lines.append([f"{'' if steps else ' '}{wording.in_steps(steps)}", *_accuracy(point), gain, mark])
    _table(lines, words=(0, 5))


def _scores(questions: str, rows: Sequence[ConditionRow]) -> None:
    quoted = any(row.paper is not None for row in rows)
    lines = [[questions, "n", "accuracy", "95% interval", "no answer", *["paper"] * quoted]]
    for row in rows:
        faults = str(row.unreadable + row.truncated)
        name = row.label + (f" ({wording.signed(row.steps)})" if row.steps else "")
        lines.append([name, *_accuracy(row), faults, *[wording.percent(row.paper)] * quoted])
    _table(lines)
    lines = [["difference", "n", "points (95% interval)", *["paper"] * quoted, ""]]
    for row, each in outline.comparisons(rows):
        gain = [str(each.n), wording.estimate(each.gain, each.interval)]
        gain += [wording.gain(each.paper_gain)] * quoted
        lines.append([f"{row.label} vs {each.label}", *gain, outline.VERDICTS.get(each.verdict, "")])
    _table(lines, words=(0, len(lines[0]) - 1))


def _activations(measured: ActivationsRow) -> None:
    sides = [wording.in_steps(measured.steps.short), wording.in_steps(measured.steps.long)]
    lines = [["neurons active", "n", *sides, "difference (95% interval)"]]
    for _, label, layers in outline.measures(measured):
        overall = layers.overall
        shares = [wording.percent(overall.short, 2), wording.percent(overall.long, 2)]
        lines.append([label, str(measured.n), *shares, wording.estimate(overall.difference, overall.interval)])
    _table(lines)
    say_plainly(outline.about_activations(measured))


def _optimism(rows: Sequence[OptimismRow]) -> None:
    lines = [["scored", "n", "accuracy", "95% interval", "gain (95% interval)"]]
    for prompt, ways in outline.grouped(rows, lambda row: row.prompt).items():
        lines.append([prompt, "", "", "", ""])
        for row in ways:
            lines.append([f"  {row.how}", *_accuracy(row), wording.estimate(row.gain, row.gain_interval)])
    _table(lines)


def _finding(result: PaperResult, finding: FindingRow) -> None:
    say_plainly(f"  {outline.standing(finding):<13}{finding.claim} ({finding.section})", _STYLES[finding.status])
    if finding.gain is not None:
        gain = wording.estimate(finding.gain, finding.interval)
        say_plainly(f"{'':15}{gain} {outline.evidence(finding)}")
    if parts := outline.parts(result, finding):
        say_plainly(f"{'':15}It is made from {'; '.join(parts)}.")
    if finding.reason:
        say_plainly(f"{'':15}{finding.reason}")


def _accuracy(row: AccuracyRow) -> list[str]:
    return [str(row.n), wording.percent(row.accuracy), wording.percent_range(row.interval)]


def _table(lines: Sequence[Sequence[str]], words: Sequence[int] = (0,)) -> None:
    if len(lines) > 1:
        say_table(lines[:1], lines[1:], words=words, widest=50, indent="  ", style="dim")
