"""How the result of the paper's experiments is arranged and worded, on the page and in the terminal alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from sweeps import wording
from sweeps.report import facts, formats
from sweeps.report.facts import Row

CURVES = ("steps", "sizes")
STATUSES = ("supported", "contradicted", "undecided")
VERDICTS = {"better": "better", "worse": "worse", "no_detectable_gain": "no clear difference"}
_STOPS = {
    "interrupt": "the run was interrupted",
    "error": "the run stopped on an error",
    "caps": "the caps allow too little",
    None: "some of the work is still to be done",
}


def named_apart(result: Row) -> Row:
    """Sheets of one name in different folders get a number each, so that nothing shows them as one source."""
    questions: dict[str, list[str | None]] = {}
    for cell in result["cells"]:
        known = questions.setdefault(cell["source"], [])
        known += [cell.get("questions")] * (cell.get("questions") not in known)

    def renamed(cell: Row) -> Row:
        known = questions[cell["source"]]
        number = f" ({known.index(cell.get('questions')) + 1})" * (len(known) > 1)
        return cell | {"source": cell["source"] + number}

    return result | {"cells": [renamed(cell) for cell in result["cells"]]}


def held_out(result: Row) -> bool:
    return bool(result["protocol"] == "held-out")


def scored(result: Row) -> str:
    """What the questions of the tables are called."""
    return "held-out" if held_out(result) else "test"


def searched(result: Row) -> str:
    """What the questions of the curves are called."""
    return "search" if held_out(result) else "test"


def protocol(result: Row) -> str:
    if held_out(result):
        return "Demos and lengths were chosen on other questions than those they are scored on."
    return (
        "The paper's protocol: the best length, and any Auto-CoT demos, were chosen on the questions they are "
        "scored on, which tends to flatter the gains."
    )


def title(result: Row) -> str:
    experiments = result["experiments"]
    return str(experiments[0]["title"]) if len(experiments) == 1 else "The paper’s experiments"


def stop(stopped_by: str | None) -> str:
    return _STOPS.get(stopped_by) or f"--max-{stopped_by} was reached first"


def unfinished(result: Row) -> str | None:
    if result["complete"]:
        return None
    return (
        f"Incomplete: {stop(result['stopped_by'])}. Run the same command again, with a higher cap if one stopped it: "
        "stored replies are not bought twice."
    )


def tally(findings: Sequence[Row]) -> str:
    counts = Counter(finding["status"] for finding in findings)
    return ", ".join(f"{counts[status]} {status}" for status in STATUSES)


def grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def findings_by_model(result: Row) -> dict[str, list[Row]]:
    return grouped(result["findings"], lambda finding: finding["model"] or "Across the models")


def evidence(finding: Row) -> str:
    sources = f" of {', '.join(finding['sources'])}" if finding["sources"] else ""
    return f"on {finding['n']:,} questions{sources}: {finding['test'].rstrip('.')}."


def by_source(cells: Iterable[Row]) -> dict[str, list[Row]]:
    return grouped(cells, lambda cell: cell["source"])


def by_model(cells: Iterable[Row]) -> dict[str, list[Row]]:
    return grouped(cells, lambda cell: cell["model"]["name"])


def cell_title(cell: Row) -> str:
    return f"{cell['source']} on {cell['model']['name']}"


def warnings(result: Row, kind: str = "warnings") -> list[tuple[str, str]]:
    """Where each was raised, and its text. One that several cells share is given once."""
    places: dict[str, list[str]] = {}
    for cell in result["cells"]:
        for text in dict.fromkeys(cell[kind]):
            places.setdefault(text, []).append(cell_title(cell))
    everywhere = len(result["cells"])
    return [("" if len(cells) == everywhere else "; ".join(cells), text) for text, cells in places.items()]


def cells_of(result: Row, experiment: str) -> list[Row]:
    """Those with something to show for it, a source's models side by side."""
    cells = [cell for cells in by_source(result["cells"]).values() for cell in cells]
    return [
        cell
        for cell in cells
        if cell["tables"].get(experiment)
        or (experiment in CURVES and experiment in cell["experiments"] and cell["sweep"])
        or (experiment == "activations" and cell["activations"])
    ]


def curve(cell: Row) -> list[Row]:
    points = cell["sweep"]["curve"] if cell["sweep"] else ()
    return sorted(filter(facts.measured, points), key=lambda point: point["steps"])


def length(steps: int) -> str:
    return f"{steps:+d}".replace("-", "−") if steps else "0"


def in_steps(steps: int) -> str:
    return wording.in_steps(length(steps))


def best_sentence(sweep: Row) -> str:
    if sweep["best"] is None:
        return "No length has been measured."
    others = [length(steps) for steps in sorted(sweep["indistinguishable"]) if steps != sweep["best"]]
    best = f"Best length: {length(sweep['best'])}."
    rivals = sum(map(facts.measured, sweep["curve"])) - 1
    if others:
        allowing = f", allowing for {rivals} comparisons" * (rivals > 1)
        return f"{best} The data cannot tell it from {', '.join(others)}{allowing}."
    return f"{best} {'Every other length did detectably worse' if rivals > 0 else 'No other length was measured'}."


def rows_side_by_side(cells: Sequence[Row], experiment: str) -> list[Row]:
    """Each prompt of an experiment, with its row in each cell (None where it has no score) under `rows`."""
    tables = [{row["name"]: row for row in cell["tables"].get(experiment, ())} for cell in cells]
    lines = []
    # The fullest table gives the order, since another may lack some prompts.
    for name in dict.fromkeys(name for table in sorted(tables, key=len, reverse=True) for name in table):
        rows = [table[name] if facts.measured(table.get(name)) else None for table in tables]
        label = next(table[name]["label"] for table in tables if name in table)
        lines.append({"name": name, "label": label, "rows": rows})
    return lines


def overviews(result: Row) -> list[Row]:
    """The shape of the paper's Table 2, for each model that has the methods on several sources."""
    return [
        {"model": model, "cells": cells, "lines": rows_side_by_side(cells, "methods"), "n": list(map(_only_n, cells))}
        for model, cells in by_model(cells_of(result, "methods")).items()
        if len(cells) > 1
    ]


def _only_n(cell: Row) -> int | None:
    counts = {row["n"] for row in cell["tables"]["methods"] if row["n"]}
    return counts.pop() if len(counts) == 1 else None


def comparisons(rows: Sequence[Row]) -> list[tuple[Row, Row]]:
    return [(row, comparison) for row in rows for comparison in row["comparisons"] if comparison["n"]]


def measures(activations: Row) -> dict[str, str]:
    return {"per_token": "Per token", "equal_tokens": f"Per {activations['window']} tokens"}


def about_activations(activations: Row) -> str:
    short, long = (formats.number(activations["tokens"][side]) for side in ("short", "long"))
    return (
        f"{activations['active']} Per {activations['window']} tokens, it counts if active on any of that many "
        f"in a row. The model has {activations['layers']} layers of {activations['neurons']:,} neurons. "
        f"A reply averages {short} tokens under the short demos and {long} under the long."
    )


def quotes_the_paper(result: Row) -> bool:
    rows = (row for cell in result["cells"] for table in cell["tables"].values() for row in table)
    return any(row["paper"] is not None for row in rows)


def estimate(value: float | None, interval: Sequence[float | None] | None) -> str:
    """Points with their interval. Shares of neurons differ by so little that they need another decimal."""
    if value is None:
        return formats.NOTHING
    ends = facts.bounds({"interval": interval}) or ()
    places = 2 if 0 < max(map(abs, (value, *ends))) < 0.01 else 1
    shown, *span = (f"{100 * each:+.{places}f}".replace("-", "−") for each in (value, *ends))
    return f"{shown} ({' to '.join(span) or 'no interval'})"
