"""Printing the result of the paper's experiments: the tables, then the findings, which stay on the screen."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from rich.cells import cell_len

from stepdial.terminal import printable
from sweeps.cli.console import say
from sweeps.report import formats, published
from sweeps.report.facts import Row
from sweeps.report.paper import outline

_STYLES = {"supported": "bold green", "contradicted": "bold red", "undecided": "bold"}
# Plain hyphens, for logs and for terminals that are not UTF-8.
_PLAIN = str.maketrans({"−": "-", "–": "-", "’": "'"})


def show_paper_outcome(result: Row, folder: Path) -> None:
    result = outline.named_apart(result)
    for experiment in result["experiments"]:
        for cell in outline.cells_of(result, experiment["name"]):
            _say(f"\n{experiment['title']} ({experiment['section']}): {outline.cell_title(cell)}", "bold")
            _experiment(result, cell, experiment["name"])
    for cell in (cell for cell in result["cells"] if cell["flattery"]):
        _say(f"\nWhat the paper's protocol flatters: {outline.cell_title(cell)}", "bold")
        _flattery(cell["flattery"])
    _say(f"\n{outline.protocol(result)}")
    if outline.quotes_the_paper(result):
        _say(" ".join(published.CAVEATS))

    for model, findings in outline.findings_by_model(result).items():
        _say(f"\nFindings, {model}: {outline.tally(findings)}", "bold")
        for finding in findings:
            _finding(finding)
    _say()
    for skip in result["skipped"]:
        _say(f"Skipped {skip['experiment']}: {skip['reason']}")
    for place, warning in outline.warnings(result):
        _say(f"Warning{f' ({place})' if place else ''}: {warning}", "yellow")
    if unfinished := outline.unfinished(result):
        for text in (unfinished, *result["notes"]):
            _say(text, "yellow")
    _say(f"Spent on this run: {formats.spending(result['spent'])}.")
    say(f"Report  {folder / 'report.html'}")


def _experiment(result: Row, cell: Row, name: str) -> None:
    if name in outline.CURVES and (sweep := cell["sweep"]):
        if name == "steps" or "steps" not in cell["experiments"]:
            _curve(outline.searched(result), cell)
        _say(outline.best_sentence(sweep))
        if outline.held_out(result):
            _say(sweep["summary"])
    if rows := cell["tables"].get(name):
        _scores(outline.scored(result), rows)
    if name == "activations" and (measured := cell["activations"]):
        _activations(measured)


def _curve(questions: str, cell: Row) -> None:
    sweep = cell["sweep"]
    lines = [[questions, "n", "accuracy", "95% interval", "gain over 0 (95% interval)", ""]]
    for point in outline.curve(cell):
        steps, gain = point["steps"], outline.estimate(point["gain"], point["gain_interval"])
        mark = "best" if steps == sweep["best"] else "tied" if steps in sweep["indistinguishable"] else ""
        lines.append([f"{'' if steps else ' '}{outline.in_steps(steps)}", *_accuracy(point), gain, mark])
    _table(lines, words=(0, 5))


def _scores(questions: str, rows: Sequence[Row]) -> None:
    quoted = any(row["paper"] is not None for row in rows)
    lines = [[questions, "n", "accuracy", "95% interval", "no answer", *["paper"] * quoted]]
    for row in rows:
        faults = str(row["unreadable"] + row["truncated"])
        name = row["label"] + (f" ({outline.length(row['steps'])})" if row["steps"] else "")
        lines.append([name, *_accuracy(row), faults, *[formats.percent(row["paper"])] * quoted])
    _table(lines)
    lines = [["difference", "n", "points (95% interval)", *["paper"] * quoted, ""]]
    for row, each in outline.comparisons(rows):
        gain = [str(each["n"]), outline.estimate(each["gain"], each["interval"])]
        gain += [formats.gain(each["paper_gain"])] * quoted
        lines.append([f"{row['label']} vs {each['label']}", *gain, outline.VERDICTS.get(each["verdict"], "")])
    _table(lines, words=(0, len(lines[0]) - 1))


def _activations(measured: Row) -> None:
    sides = [outline.in_steps(measured["steps"][side]) for side in ("short", "long")]
    lines = [["neurons active", "n", *sides, "difference (95% interval)"]]
    for measure, label in outline.measures(measured).items():
        overall = measured[measure]["overall"]
        shares = [formats.percent(overall[side], 2) for side in ("short", "long")]
        lines.append([label, str(measured["n"]), *shares, outline.estimate(overall["difference"], overall["interval"])])
    _table(lines)
    _say(outline.about_activations(measured))


def _flattery(rows: Sequence[Row]) -> None:
    lines = [["scored", "n", "accuracy", "95% interval", "gain (95% interval)"]]
    for prompt, ways in outline.grouped(rows, lambda row: row["prompt"]).items():
        lines.append([prompt, "", "", "", ""])
        for row in ways:
            lines.append([f"  {row['how']}", *_accuracy(row), outline.estimate(row["gain"], row["gain_interval"])])
    _table(lines)


def _finding(finding: Row) -> None:
    _say(f"  {finding['status']:<13}{finding['claim']} ({finding['section']})", _STYLES[finding["status"]])
    if finding["gain"] is not None:
        gain = outline.estimate(finding["gain"], finding["interval"])
        _say(f"{'':15}{gain} {outline.evidence(finding)}")
    if finding["reason"]:
        _say(f"{'':15}{finding['reason']}")


def _accuracy(row: Row) -> list[str]:
    return [str(row["n"]), formats.percent(row["accuracy"]), formats.percent_range(row)]


def _table(lines: Sequence[Sequence[str]], words: Sequence[int] = (0,), widest: int = 50) -> None:
    """Nothing is cut or wrapped: a first cell over `widest` gets a line of its own."""
    if len(lines) < 2:
        return
    lines = [[printable(cell) for cell in line] for line in lines]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    widths[0] = max(width for line in lines if (width := cell_len(line[0])) <= widest)
    for number, line in enumerate(lines):
        if cell_len(line[0]) > widths[0]:
            _say(f"  {line[0]}")
            line = ["", *line[1:]]
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [cell + gaps[n] if n in words else gaps[n] + cell for n, cell in enumerate(line)]
        _say("  " + "  ".join(cells).rstrip(), "" if number else "dim")


def _say(text: str = "", style: str = "") -> None:
    say(text.translate(_PLAIN), style)
