"""The flags of a sweep. `stepdial demos` and `stepdial ask` share some of them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from stepdial.answers import Reader
from stepdial.errors import BadInput
from stepdial.tasks import SheetOptions


def _flag(panel: str, help_text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, rich_help_panel=panel, show_default=False)


Model = Annotated[
    str | None,
    _flag("Model", "hf/REPO or hf/FOLDER runs in process; PROVIDER/NAME is hosted. Default: SmolLM2-1.7B.", "NAME"),
]
BaseUrl = Annotated[list[str] | None, _flag("Model", "An OpenAI-compatible server. Repeat it for a fleet.", "URL")]
Api = Annotated[Literal["chat", "completions"], _flag("Model", "`completions` is for base models. Default: chat.")]
MaxTokens = Annotated[int | None, _flag("Model", "The limit on a reply, the same at every length.", "N")]
Temperature = Annotated[float | None, _flag("Model", "Default: 0, or 0.7 with --repeats.", "T")]
Effort = Annotated[str | None, _flag("Model", "Sweep these too, such as low,medium,high.", "LIST")]
Concurrency = Annotated[int | None, _flag("Model", "The most calls in flight.", "N")]
Timeout = Annotated[float | None, _flag("Model", "How long to wait for one reply.", "SECONDS")]

Steps = Annotated[str | None, _flag("Prompts", "Steps to add or merge: -2..8 (the default) or 0,2,4.", "LENGTHS")]
Strategies = Annotated[str | None, _flag("Prompts", "Names, or package.module:Class. Default: all five.", "A,B")]
Writer = Annotated[str | None, _flag("Prompts", "Who writes the steps: `template`, or a model.", "NAME")]
Demos = Annotated[str, _flag("Prompts", "`manual` (the task's own; the default), or a demo file.", "FILE")]
Instruction = Annotated[str | None, _flag("Prompts", "What the task is, if the questions do not say.", "TEXT")]
Layout = Annotated[Literal["chat", "text"] | None, _flag("Prompts", "Demos as turns (the default), or one Q/A block.")]
Mixes = Annotated[int | None, _flag("Prompts", "How many strategy mixes TPE proposes. Default: up to 8.", "N")]
References = Annotated[
    bool | None,
    _flag("Prompts", "Also measure zero-shot and answer-only prompts.", None, "--references/--no-references"),
]

Search = Annotated[int | None, _flag("Questions", "Questions to choose the winner on. Default: up to 300.", "N")]
Holdout = Annotated[int | None, _flag("Questions", "Questions to test the winner on. Default: up to 300.", "N")]
Exhaustive = Annotated[
    bool, _flag("Questions", "Every length on every search question, default mix only.", None, "--exhaustive")
]
Repeats = Annotated[int, _flag("Questions", "Independent samples a question. Default: 1.", "N")]
Tolerance = Annotated[float, _flag("Questions", "The loss that a cheaper prompt is worth. Default: 2.", "POINTS")]
ReaderFlag = Annotated[Reader, _flag("Questions", "The answer a reply commits to (the default), or the paper's rule.")]
Seed = Annotated[int, _flag("Questions", "Sets the split, the merges and the proposals. Default: 0.", "N")]

MaxCalls = Annotated[int | None, _flag("Budget", "A hard cap on calls, the writer's included.", "N")]
MaxCost = Annotated[float | None, _flag("Budget", "A hard cap on dollars. Default: 5 for a paid model.", "USD")]
MaxMinutes = Annotated[float | None, _flag("Budget", "A hard cap on time.", "M")]
Price = Annotated[str | None, _flag("Budget", "Dollars a million tokens, in place of the table's.", "IN,OUT[,CACHED]")]
DryRun = Annotated[bool, _flag("Budget", "Print the plan and its cost. Makes no call.", None, "--dry-run")]

Out = Annotated[Path | None, _flag("Files", "The run folder. Default: one under runs/.", "DIR")]
Storage = Annotated[str | None, _flag("Files", "Keep studies and replies in postgresql://…", "URL")]


def sheet_options(parameters: dict[str, Any]) -> SheetOptions:
    return SheetOptions(**{name: parameters[name] for name in SheetOptions.__dataclass_fields__})


def demo_file(flag: str) -> Path | None:
    if flag == "auto":
        raise BadInput("--demos auto is not available. Pass a file in Auto-CoT's format, or leave --demos out.")
    return None if flag == "manual" else Path(flag)


def listed(flag: str | None) -> tuple[str, ...]:
    return tuple(part.strip() for part in (flag or "").split(",") if part.strip())
