"""What the page shows of the prompts that a cell measured, where this folder has them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stepdial.demos import BASE
from stepdial.errors import StorageError
from sweeps.report import facts
from sweeps.runs.paper_result import CellRow, PaperResult
from sweeps.wording import clipped

# These keep the page of a large grid to a few megabytes.
LONGEST_TEXT = 1_000
MOST_STEPS = 30
MOST_CHANGES = 8


def sweep_link(folder: Path, cell: CellRow) -> str | None:
    page = Path("runs", cell.name, "report.html")
    return quote(page.as_posix()) if (folder / page).is_file() else None


def previews(folder: Path, result: PaperResult, cell: CellRow) -> dict[str, dict[str, Any]]:
    file = folder / "prompts" / f"{cell.name}.jsonl"
    if not file.is_file():
        return {}
    try:
        with file.open(encoding="utf-8", newline="\n") as lines:
            return {prompt["name"]: _preview(result, prompt) for prompt in map(json.loads, lines)}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(
            f"{file} is damaged. Delete it, or run the same command again: it is rebuilt at no cost."
        ) from error


def _preview(result: PaperResult, prompt: dict[str, Any]) -> dict[str, Any]:
    from programs.transcript import transcript

    demo = _shortened(prompt["demos"][0]) if prompt["demos"] else None
    origins = [step["origin"] for step in demo["steps"]] if demo else []
    changes = [change | {"demo": number} for number, change in enumerate(prompt["changes"], 1) if change["kind"]]
    return {
        "demo": demo,
        "demos": len(prompt["demos"]),
        "classes": facts.step_classes([*result.settings.strategies, *origins]),
        "text": None if demo or not prompt["request"] else clipped(transcript(prompt["request"]), LONGEST_TEXT),
        "changes": [
            change | {side: clipped(change[side], LONGEST_TEXT) for side in ("before", "after")}
            for change in changes[:MOST_CHANGES]
        ],
        "more_changes": max(len(changes) - MOST_CHANGES, 0),
    }


def _shortened(demo: dict[str, Any]) -> dict[str, Any]:
    steps = [step | {"text": clipped(step["text"], LONGEST_TEXT)} for step in demo["steps"][:MOST_STEPS]]
    if left_out := len(demo["steps"]) - len(steps):
        steps.append({"text": f"[… {left_out} more steps left out …]", "origin": BASE})
    return demo | {"question": clipped(demo["question"], LONGEST_TEXT), "steps": steps}
