"""Writing a sweep's findings into its run folder."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from stepdial.errors import StepdialError
from stepdial.files import write_atomically, write_json
from stepdial.models.ledger import Spent
from sweeps.candidates.prompts import Prompt
from sweeps.planning.extension import larger_run
from sweeps.planning.preparation import Preparation
from sweeps.runs import tables
from sweeps.runs.files import FORMAT, Run
from sweeps.runs.shipping import write_recommended
from sweeps.search.study import StudyLog
from sweeps.settings import TEMPLATE
from sweeps.statistics import Estimate
from sweeps.verdict.cautions import cautions, chance_of
from sweeps.verdict.findings import Findings
from sweeps.wording import called, confidence, effort_sentence, power_sentence, verdict_sentence

LOOKED_BEFORE = "This run has looked at held-out questions before"
_STOPS = {
    "interrupt": "the run was interrupted",
    "error": "the run stopped on an error",
    "caps": "the caps allow no sweep",
    None: "too few held-out questions got a reply",
}


def save(ready: Preparation, findings: Findings, log: StudyLog) -> None:
    """`result.json` goes after the files that it speaks of. A run with no verdict never replaces one that has one."""
    from sweeps.report import write_report

    folder = findings.folder = ready.folder.path
    result = findings.result = _result(ready, findings)
    keep_earlier = False
    with suppress(StepdialError):
        keep_earlier = findings.test is None and Run(folder).verdict != "incomplete"
    if keep_earlier:
        result["notes"].append(f"{folder} still holds the result of its last finished run.")
    else:
        boards = (findings.search, findings.holdout)
        write_atomically(folder / "answers.jsonl", json_lines(tables.graded_rows(findings.prompts, boards)))
        write_atomically(folder / "prompts.jsonl", json_lines(map(tables.saved_prompt_row, findings.prompts)))
        write_json(folder / "result.json", result)
    told = [result["summary"], *(result["recommendation"] or {}).get("sentences", []), *result["warnings"]]
    references = {row["name"]: row for row in result["prompts"] if row["role"] == "reference"}
    attributes = {name: result[name] for name in ("verdict", "best", "holdout", "spent")} | {"references": references}
    log.close("\n".join(told), attributes, finished=not keep_earlier)
    if not keep_earlier:
        run = Run(folder)
        if findings.recommended:
            write_recommended(run)
        write_report(run)


def _result(ready: Preparation, findings: Findings) -> dict[str, Any]:
    subject, settings, model, book, test = (
        ready.subject,
        ready.settings,
        ready.models.model,
        findings.book,
        findings.test,
    )
    base = book.base if book else ()
    rows = [tables.prompt_row(p, base, findings.search, findings.holdout, model.price) for p in findings.prompts]
    stop = _STOPS.get(findings.stopped_by) or f"--max-{findings.stopped_by} was reached first"
    return {
        "format": FORMAT,
        "verdict": test.verdict if test else "incomplete",
        "summary": _about(findings, verdict_sentence(test)) if test else f"No verdict: {stop}.",
        "best": tables.identity_row(findings.ranked[0]) if findings.ranked else None,
        "baseline": test.baseline.name if test else book.baseline.name if book else None,
        "holdout": _holdout(findings),
        "recommendation": _recommendation(findings, settings.tolerance),
        "curve": [row for row in rows if row["role"] == "length"],
        "prompts": rows,
        "strategy_effects": tables.effect_rows(findings.prompts, book.baseline, findings.search) if book else [],
        "warnings": [
            *_about_the_test(findings),
            *cautions(findings.prompts, base, findings.search, findings.holdout, chance_of(subject.splits)),
        ],
        "notes": [*ready.notes, *findings.notes],
        "stopped_by": findings.stopped_by,
        "spent": spent_row(ready.ledger.spent),
        "larger_run": larger_run(ready, findings.stopped_by),
        "task": {
            "name": subject.name,
            "dataset": subject.dataset,
            "kind": subject.kind,
            "inputs": list(subject.inputs),
            "demos": len(base),
            "drafted": not subject.splits.demos,
            "auto_cot": subject.auto_cot,
        },
        "model": {
            "name": model.name,
            "identity": model.identity,
            "description": model.description,
            "api": settings.api,
            "in_process": model.embedded is not None,
            "client": model.client_hint,
            "price": asdict(model.price) if model.price else None,
        },
        "settings": {
            "writer": ready.models.writer.name if ready.models.writer else TEMPLATE,
            "strategies": list(ready.strategies),
            "reader": subject.reader,
            "seed": settings.seed,
            "repeats": settings.repeats,
            "decoding": ready.config,
            "caps": asdict(ready.caps),
            "held_out": findings.is_held_out,
            **{name: getattr(ready.plan, name) for name in ("lengths", "search", "holdout", "exhaustive")},
        },
        "made": made(),
    }


def spent_row(spent: Spent) -> dict[str, Any]:
    return {name: value for name, value in asdict(spent).items() if name != "known_cost"}


def made() -> dict[str, str]:
    return {"date": datetime.now(UTC).date().isoformat(), "stepdial": version("stepdial")}


def _holdout(findings: Findings) -> dict[str, Any]:
    if (test := findings.test) is None:
        return {"n": 0, "gain": None, "interval": None}
    compared = test.runner_up or test.winner is not test.baseline
    power = power_sentence(test.gain.n, test.detectable) if compared else "No two lengths were compared."
    return {
        "n": test.gain.n,
        "gain": round(test.gain.value, 6),
        "interval": tables.interval(test.gain),
        "confidence": round(1 - test.alpha, 6),
        "look": test.look,
        "fixed": test.fixed,
        "broke": test.broke,
        "detectable_gain": test.detectable,
        "power": _about(findings, power),
        "runner_up": test.runner_up and _gain_row(*test.runner_up),
    }


def _about(findings: Findings, sentence: str) -> str:
    return sentence if findings.is_held_out else sentence.replace("held-out questions", "test questions")


def _gain_row(prompt: Prompt, gain: Estimate) -> dict[str, Any]:
    return {"name": prompt.name, "n": gain.n, "gain": round(gain.value, 6), "interval": tables.interval(gain)}


def _recommendation(findings: Findings, tolerance: float) -> dict[str, Any] | None:
    if (prompt := findings.recommended) is None:
        return None
    advice = findings.recommendation
    reason = advice.reason if advice else "nothing has been shown to beat them"
    more = [advice.tolerance_note, effort_sentence(findings.test)] if advice and findings.test else []
    return {
        **tables.identity_row(prompt),
        "sentences": [f"Ship {called(prompt)}: {reason}.", *filter(None, more)],
        "most_accurate": advice.most_accurate.name if advice and advice.most_accurate else None,
        "cheapest_within_tolerance": advice.cheapest_within_tolerance.name
        if advice and advice.cheapest_within_tolerance
        else None,
        "tolerance": tolerance,
    }


def _about_the_test(findings: Findings) -> Iterator[str]:
    if (test := findings.test) is None:
        return
    if not findings.is_held_out:
        yield (
            "Nothing was held out: as in the paper, the winner was chosen on the questions that it is scored on, "
            "which flatters its gain."
        )
    if test.look > 1:
        yield (
            f"{LOOKED_BEFORE}: this is look {test.look}. The interval is widened to "
            f'{confidence(test.alpha)}, so that all looks together risk a false "better" at most 5% of the time.'
        )
    if findings.stopped_by:
        searched, planned = len(findings.search.scores(test.winner)), len(findings.holdout.questions)
        yield (
            f"--max-{findings.stopped_by} cut the plan short. The winner was chosen on {searched} of its "
            f"{len(findings.search.questions)} search questions, and tested on {test.gain.n} of {planned} held out."
        )


def json_lines(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    # Escaped to ASCII, since readers that split on Unicode line separators would tear a row in two.
    return (json.dumps(row) + "\n" for row in rows)
