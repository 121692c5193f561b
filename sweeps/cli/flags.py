"""The flags of a sweep. `stepdial demos` and `stepdial ask` share some of them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from stepdial.answers import Reader
from stepdial.tasks import SheetOptions

if TYPE_CHECKING:
    from stepdial.demos import Demo
    from sweeps.settings import Settings


def flag(panel: str, help_text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, rich_help_panel=panel, show_default=False)


Model = Annotated[
    str | None,
    flag("Model", "hf/REPO or hf/FOLDER runs in process; PROVIDER/NAME is hosted. Default: SmolLM2-1.7B.", "NAME"),
]
BaseUrl = Annotated[list[str] | None, flag("Model", "An OpenAI-compatible server. Repeat it for a fleet.", "URL")]
Api = Annotated[Literal["chat", "completions"], flag("Model", "`completions` is for base models. Default: chat.")]
MaxTokens = Annotated[int | None, flag("Model", "The limit on a reply, the same at every length.", "N")]
Temperature = Annotated[float | None, flag("Model", "Default: 0, or 0.7 with --repeats.", "T")]
Effort = Annotated[str | None, flag("Model", "Sweep these too, such as low,medium,high.", "LIST")]
Concurrency = Annotated[int | None, flag("Model", "The most calls in flight.", "N")]
Timeout = Annotated[float | None, flag("Model", "How long to wait for one reply.", "SECONDS")]

Steps = Annotated[str | None, flag("Prompts", "Steps to add or merge: -2..8 (the default) or 0,2,4.", "LENGTHS")]
Strategies = Annotated[str | None, flag("Prompts", "Names, or package.module:Class. Default: all five.", "A,B")]
Writer = Annotated[str | None, flag("Prompts", "Who writes the steps: `template`, or a model.", "NAME")]
Demos = Annotated[str, flag("Prompts", "`manual` (the default), `auto` (by Auto-CoT), or a demo file.", "WHICH")]
Instruction = Annotated[str | None, flag("Prompts", "What the task is, if the questions do not say.", "TEXT")]
Layout = Annotated[Literal["chat", "text"] | None, flag("Prompts", "Demos as turns (the default), or one Q/A block.")]
Mixes = Annotated[int | None, flag("Prompts", "How many strategy mixes TPE proposes. Default: up to 8.", "N")]
References = Annotated[
    bool | None,
    flag("Prompts", "Also measure zero-shot and answer-only prompts.", None, "--references/--no-references"),
]

Search = Annotated[int | None, flag("Questions", "Questions to choose the winner on. Default: up to 300.", "N")]
Holdout = Annotated[int | None, flag("Questions", "Questions to test the winner on. Default: up to 300.", "N")]
Exhaustive = Annotated[
    bool, flag("Questions", "Every length on every search question, default mix only.", None, "--exhaustive")
]
Repeats = Annotated[int, flag("Questions", "Independent samples a question. Default: 1.", "N")]
Tolerance = Annotated[float, flag("Questions", "The loss that a cheaper prompt is worth. Default: 2.", "POINTS")]
ReaderFlag = Annotated[Reader, flag("Questions", "The answer a reply commits to (the default), or the paper's rule.")]
Seed = Annotated[int, flag("Questions", "Sets the split, the merges and the proposals. Default: 0.", "N")]

MaxCalls = Annotated[int | None, flag("Budget", "A hard cap on calls, the writer's included.", "N")]
MaxCost = Annotated[float | None, flag("Budget", "A hard cap on dollars. Default: 5 for a paid model.", "USD")]
MaxMinutes = Annotated[float | None, flag("Budget", "A hard cap on time.", "M")]
Price = Annotated[str | None, flag("Budget", "Dollars a million tokens, in place of the table's.", "IN,OUT[,CACHED]")]
DryRun = Annotated[bool, flag("Budget", "Print the plan and its cost. Makes no call.", None, "--dry-run")]

Out = Annotated[Path | None, flag("Files", "The run folder. Default: one under runs/.", "DIR")]
Storage = Annotated[str | None, flag("Files", "Keep studies and replies in postgresql://…", "URL")]


def sheet_options(parameters: dict[str, Any]) -> SheetOptions:
    return SheetOptions(**{name: parameters[name] for name in SheetOptions.__dataclass_fields__})


def demos_in_file(given: str) -> "tuple[Demo, ...] | None":
    from stepdial.tasks import load_demos

    return None if given in ("manual", "auto") else load_demos(Path(given))


def settings_from(given: dict[str, Any], **more: Any) -> "Settings":
    """The flags that `sweep` and `paper` have in common."""
    from stepdial.models.prices import parse_price
    from sweeps.settings import Settings, parse_steps

    plain = ["api", "concurrency", "timeout", "max_tokens", "temperature", "writer", "search", "holdout", "tolerance"]
    plain += ["seed", "max_calls", "max_cost", "max_minutes", "storage"]
    return Settings(
        base_urls=tuple(given["base_url"] or ()),
        price=None if given["price"] is None else parse_price(given["price"]),
        efforts=tuple(dict.fromkeys(listed(given["reasoning_effort"]))),
        strategies=None if given["strategies"] is None else listed(given["strategies"]),
        steps=None if given["steps"] is None else parse_steps(given["steps"]),
        out=None if given["out"] is None else Path(given["out"]),
        **{name: given[name] for name in plain},
        **more,
    )


def listed(given: str | None) -> tuple[str, ...]:
    return tuple(part.strip() for part in (given or "").split(",") if part.strip())
