"""A run's prompts as they are handed over: exactly the request that was measured, beside its scores."""

from __future__ import annotations

from typing import Any

from programs.prompt_folder import write_prompt_folder
from sweeps.run_files import Run, saved_prompts


def write_recommended(run: Run) -> None:
    saved = saved_prompts(run)[run.data["recommendation"]["name"]]
    write_prompt_folder(run.folder / "prompt", saved["request"], saved["program"], about(run, saved["name"]))


def about(run: Run, name: str) -> dict[str, Any]:
    """The model, recipe, scores and date of one prompt."""
    result = run.data
    row = next(row for row in result["prompts"] if row["name"] == name)
    scores = {"search": row, "holdout": row["holdout"]}
    return {
        "date": result["made"]["date"],
        "task": result["task"]["name"],
        "model": result["model"]["name"],
        "recipe": {key: row[key] for key in ("name", "trial", "steps", "strategies", "reasoning_effort")},
        "writer": result["settings"]["writer"],
        "scores": {
            phase: got and {key: got[key] for key in ("n", "accuracy", "interval")} for phase, got in scores.items()
        },
        "recommended": name == result["recommendation"]["name"],
        "verdict": result["summary"],
    }
