"""A run's `report.html`."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from stepdial.files import OutputFolder
from sweeps.report import facts
from sweeps.report.changes import ChangedQuestion, changes
from sweeps.report.figure_files import run_figures
from sweeps.report.formats import clipped
from sweeps.report.headline import headline
from sweeps.report.prompt_box import LONGEST_PROMPT, prompt_box
from sweeps.report.rendering import pictures, rendered_page
from sweeps.runs.files import Run, reading, saved_prompts
from sweeps.runs.result import PromptRow, Result

# These keep a page under 5 MB however many replies a run has, and however long they are.
MOST_CHANGES = 50
MOST_CHANGE_BYTES = 1_000_000
LONGEST_REPLY = 4_000


def write_report(run: Run, *, redraw: bool = False) -> Path:
    """Write `report.html` and `figures/` into the run's folder, but over no file that the user has changed.

    Unless `redraw`, figures that are up to date stay.
    """
    OutputFolder(run.folder).write(report_files(run, redraw=redraw), "keep")
    return run.folder / "report.html"


def report_files(run: Run, *, redraw: bool) -> dict[str, bytes | None]:
    result, saved, changed = run.result, saved_prompts(run), changes(run)
    with reading(run):
        prompt = prompt_box(saved[result.shipped.name]["request"], run.folder) if result.shipped else None
        own_file = _own_file(saved[result.shipped.name]["program"]) if result.shipped else None
        demo_sets = [_demo_set(result, row, saved[row.name]["demos"]) for row in _with_demos_to_show(result, saved)]
    figures = run_figures(run.folder, result, redraw=redraw)
    page = rendered_page(
        "report.html",
        result=result,
        headline=headline(result),
        searched=facts.shortest_first(filter(_was_tried, result.prompts)),
        finalists=facts.shortest_first((row for row in result.prompts if row.holdout), held_out=True),
        prompt=prompt,
        own_file=own_file,
        demo_sets=demo_sets,
        figures=pictures(figures),
        fixed=_listing([change for change in changed if change.fixed]),
        broke=_listing([change for change in changed if not change.fixed]),
        longest_reply=LONGEST_REPLY,
    )
    return figures | {"report.html": page}


def _was_tried(row: PromptRow) -> bool:
    return bool(row.replies or row.failed or row.ruled_out)


def _own_file(state: dict[str, Any]) -> dict[str, Any] | None:
    """For a run that began with a prompt file: its name, and what the shipped one changes."""
    if "prompt_file" not in state["metadata"]["stepdial"]:
        return None
    from programs.prompt_file.program import prompt_file_in

    program = prompt_file_in(state)
    return program and {
        "name": program.file_name,
        "diff": clipped("\n".join(program.diff()), LONGEST_PROMPT).splitlines(),
    }


def _with_demos_to_show(result: Result, saved: dict[str, dict[str, Any]]) -> list[PromptRow]:
    """The prompt to ship and its rival. If neither was rewritten, the best one that was: it shows what was tried."""
    rows = [
        row
        for row in (result.shipped, facts.leader(result), facts.likeliest(result))
        if row and saved[row.name]["demos"]
    ]
    rewritten = [row for row in result.prompts if row.steps and facts.measured(row)]
    if rewritten and not any(row.steps or row.role == "variant" for row in rows):
        rows.append(max(rewritten, key=facts.accuracy))
    return list({row.name: row for row in rows}.values())


def _demo_set(result: Result, row: PromptRow, demos: list[dict[str, Any]]) -> dict[str, Any]:
    shown, size = [], 0
    for demo in demos:
        size += len(demo["question"]) + sum(len(step["text"]) for step in demo["steps"])
        if size <= LONGEST_PROMPT // 2:
            shown.append(demo)
    origins = [step["origin"] for demo in shown for step in demo["steps"]]
    classes = facts.step_classes([*result.settings.strategies, *origins], row.dials.get("style"))
    return {"row": row, "demos": shown, "left_out": len(demos) - len(shown), "classes": classes}


def _listing(changed: Sequence[ChangedQuestion]) -> dict[str, Any]:
    shown, size = [], 0
    for change in changed[:MOST_CHANGES]:
        replies = (change.before.shown, change.after.shown)
        texts = [str(reply[field]) for reply in replies for field in ("question", "reply")]
        size += sum(len(ascii(escape(clipped(text, LONGEST_REPLY)))) for text in texts)
        if size > MOST_CHANGE_BYTES:
            break
        shown.append(change)
    return {"count": len(changed), "shown": shown}
