"""A run's `report.html`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from html import escape
from pathlib import Path

from stepdial.demos import BASE, MERGED
from sweeps.report import facts
from sweeps.report.changes import Change, changes
from sweeps.report.facts import Row
from sweeps.report.figure_files import run_figures
from sweeps.report.formats import clipped
from sweeps.report.rendering import picture, write_page
from sweeps.runs.files import Run, saved_prompts

# These keep a page under 5 MB however many replies a run has, and however long they are.
MOST_CHANGES = 50
MOST_CHANGE_BYTES = 1_000_000
LONGEST_REPLY = 4_000
LONGEST_PROMPT = 100_000


def write_report(run: Run, *, redraw: bool = False) -> Path:
    """Write `report.html` and `figures/` into the run's folder. Unless `redraw`, figures that are up to date stay."""
    result = run.data if facts.holds_out(run.data) else _without_held_out_claims(run.data)
    ship, saved, changed = facts.shipped(result), saved_prompts(run), changes(run)
    sentences = (result["recommendation"] or {}).get("sentences") or ["Nothing to ship yet"]
    headline, _, reason = sentences[0].partition(": ")
    return write_page(
        run.folder / "report.html",
        "report.html",
        result=result,
        headline=headline,
        reason=reason[:1].upper() + reason[1:],
        asides=sentences[1:],
        searched=_by_length([row for row in result["prompts"] if _was_tried(row)]),
        ship=ship,
        winner=facts.winner(result),
        base=facts.baseline(result),
        prompt=_prompt_text(saved[ship["name"]]) if ship else None,
        demo_sets=_demo_sets(result, saved),
        figures={name: picture(png) for name, png in run_figures(run, redraw=redraw).items()},
        fixed=_listing([change for change in changed if change.fixed]),
        broke=_listing([change for change in changed if not change.fixed]),
        longest_reply=LONGEST_REPLY,
    )


def _without_held_out_claims(result: Row) -> Row:
    def reworded(sentence: str) -> str:
        return sentence.replace("held-out", "test")

    advice, test = result["recommendation"], result["holdout"]
    return result | {
        "summary": reworded(result["summary"]),
        "warnings": list(map(reworded, result["warnings"])),
        "recommendation": advice and advice | {"sentences": list(map(reworded, advice["sentences"]))},
        "holdout": test | {"power": reworded(test["power"])},
    }


def _was_tried(row: Row) -> bool:
    return bool(row["replies"] or row["failed"] or row["ruled_out"] or row["holdout"])


def _by_length(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row["steps"] is None, row["steps"] or 0, row["role"] != "length"))


def _prompt_text(saved: Row) -> str:
    from programs.transcript import transcript

    return clipped(transcript(saved["request"]), LONGEST_PROMPT)


def _demo_sets(result: Row, saved: dict[str, Row]) -> list[Row]:
    """The prompt to ship and the winner. If neither was rewritten, the best one that was: it shows what was tried."""
    rows = [row for row in (facts.shipped(result), facts.winner(result)) if row and saved[row["name"]]["demos"]]
    rewritten = [row for row in result["prompts"] if row["steps"] and facts.measured(row)]
    if rewritten and not any(row["steps"] for row in rows):
        rows.append(max(rewritten, key=lambda row: row["accuracy"]))
    return [_demo_set(result, row, saved[name]["demos"]) for name, row in {row["name"]: row for row in rows}.items()]


def _demo_set(result: Row, row: Row, demos: list[Row]) -> Row:
    shown, size = [], 0
    for demo in demos:
        size += len(demo["question"]) + sum(len(step["text"]) for step in demo["steps"])
        if size <= LONGEST_PROMPT // 2:
            shown.append(demo)
    origins = Counter(step["origin"] for demo in shown for step in demo["steps"])
    colours = facts.strategy_colours(result, [name for name in origins if name not in (BASE, MERGED)])
    classes = {name: f"colour-{place}" for name, place in colours.items()} | {BASE: "", MERGED: "merged"}
    return {"row": row, "demos": shown, "left_out": len(demos) - len(shown), "classes": classes}


def _listing(changed: Sequence[Change]) -> Row:
    shown, size = [], 0
    for change in changed[:MOST_CHANGES]:
        replies = (change.before.shown, change.after.shown)
        texts = [str(reply[field]) for reply in replies for field in ("question", "reply")]
        size += sum(len(ascii(escape(clipped(text, LONGEST_REPLY)))) for text in texts)
        if size > MOST_CHANGE_BYTES:
            break
        shown.append(change)
    return {"count": len(changed), "shown": shown}
