"""The flags that commands share. One that is named after a field of `Settings` or `SheetOptions` fills that field."""

import inspect
import json
from collections.abc import Callable, Iterator
from dataclasses import fields
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

from stepdial.answers import Kind, Reader
from stepdial.errors import BadInput
from stepdial.tasks import SheetOptions
from stepdial.tasks.sheets.options import ChoiceAnswers, DecimalMark

if TYPE_CHECKING:
    from stepdial.demos import Demo
    from sweeps.settings import Settings
    from sweeps.space.dial import Dial

FlagGroup = dict[str, inspect.Parameter]
Command = Callable[..., None]


class Flag(NamedTuple):
    type: Any
    help: str
    metavar: str | None = None
    default: Any = None
    hidden: bool = False


def group(title: str, /, **flags: Flag) -> FlagGroup:
    """Flags that `--help` lists under one title. `one | another` adds flags to a group, or redefines some."""
    return {name: _parameter(name, flag, title) for name, flag in flags.items()}


def only(flags: FlagGroup, *names: str) -> FlagGroup:
    return {name: flags[name] for name in names}


def without(flags: FlagGroup, *names: str) -> FlagGroup:
    return {name: flag for name, flag in flags.items() if name not in names}


def takes(*groups: FlagGroup) -> Callable[[Command], Command]:
    """Add these groups to a command's signature, where Typer reads its flags. Their values arrive in `**given`."""

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        shared = [flag for flags in groups for flag in flags.values()]
        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(name: str, flag: Flag, title: str) -> inspect.Parameter:
    # Typer would call the other form of --no-labels --no-no-labels.
    names = [f"--no-{name[3:]}/--{name[3:]}"] if name.startswith("no_") else []
    option = typer.Option(
        *names, help=flag.help, metavar=flag.metavar, hidden=flag.hidden, rich_help_panel=title, show_default=False
    )
    kind = flag.type if flag.default is not None else flag.type | None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=flag.default, annotation=Annotated[kind, option]
    )


MODEL = group(
    "Model",
    model=Flag(str, "hf/REPO or hf/FOLDER runs in process; PROVIDER/NAME is hosted. Default: SmolLM3-3B.", "NAME"),
    base_url=Flag(list[str], "An OpenAI-compatible server. Repeat it for a fleet.", "URL"),
    api=Flag(
        Literal["chat", "completions", "responses", "messages"],
        "`completions` is for base models. Default: the prompt's own, or chat.",
    ),
    max_tokens=Flag(int, "The limit on a reply, the same at every length.", "N"),
    temperature=Flag(float, "Default: 0, or 0.7 with --repeats.", "T"),
    reasoning_effort=Flag(str, "Another name for --thinking.", "LIST"),
    concurrency=Flag(int, "The most calls in flight.", "N"),
    timeout=Flag(float, "How long to wait for one reply.", "SECONDS"),
)
SEVERAL_MODELS = group(
    "Model",
    model=Flag(
        list[str],
        "hf/REPO or hf/FOLDER runs in process; PROVIDER/NAME is hosted. Repeat it to compare. Default: SmolLM3-3B.",
        "NAME",
    ),
    thinking=Flag(str, "Sweep efforts (none,low,high), budgets of tokens (256,1024) or full.", "LIST"),
    extra_body=Flag(str, "More keys for the body of every request.", "JSON"),
)
PROMPTS = group(
    "Prompts",
    steps=Flag(str, "Steps to add or merge, such as -2..8 or 0,2,4. Default: the whole range.", "LENGTHS"),
    strategies=Flag(str, "Names, or your own as FILE.py:Class. Default: all five.", "A,B"),
    writer=Flag(str, "Who writes the steps: `template`, or a model.", "NAME"),
    demos=Flag(str, "`manual` (the default), `auto` (by Auto-CoT), or a demo file.", "WHICH", default="manual"),
    instruction=Flag(str, "What the task is, if the questions do not say.", "TEXT"),
    layout=Flag(Literal["chat", "text"], "Demos as turns (the default), or one Q/A block."),
    mixes=Flag(int, "How many prompts the sampler proposes, beyond the lengths and each dial on its own.", "N"),
    references=Flag(bool, "Also measure zero-shot and answer-only prompts."),
)
OWN_PROMPT = group(
    "Your own prompt",
    prompt=Flag(Path, "A request body, messages or text with {{ column }} variables, or a prompt folder.", "FILE"),
    log_prompt=Flag(str, "Which prompt to take from a log that mixes several: its number, a list, or `all`.", "N"),
    answer_field=Flag(str, "The JSON field, tag or label that holds a reply's answer.", "NAME"),
    reasoning_field=Flag(str, "The one that holds its reasoning.", "NAME"),
)
SHORTER = group(
    "Prompts",
    own_demos=Flag(str, "Sets of the model's own right replies as demos: shortest, typical, longest, or none.", "LIST"),
    styles=Flag(str, "notes, equations, own, answer, FILE.py:Class, or none.", "A,B"),
    shots=Flag(str, "Numbers of demos to try, such as 0,2,4, or none.", "LIST"),
    hints=Flag(
        str, "Hints: concise, brief, step-by-step, more-steps, a limit such as 50% or 30 (words), or none.", "LIST"
    ),
    compare=Flag(str, "Search nothing, and test strategy A against B at the one length in --steps.", "A,B"),
    metric_threshold=Flag(float, "The score from which a drafted demo counts as right. Default: 1.", "SCORE"),
)
GOAL = group(
    "Goal",
    goal=Flag(
        Literal["accuracy", "cheapest"],
        "`cheapest` is the least cost shown to be within --tolerance of the baseline. Default: accuracy.",
        default="accuracy",
    ),
    min_accuracy=Flag(float, "With `cheapest`: a floor, in place of the baseline's accuracy.", "PERCENT"),
    max_latency=Flag(float, "A prompt whose 95th percentile is above this does not ship.", "SECONDS"),
    per_month=Flag(int, "Questions a month: gives dollars a month, and says whether a prompt cache stays warm.", "N"),
)
SCORING = group(
    "Scoring",
    scorer=Flag(
        str,
        "Your function, or a model that judges free text, by the gold or the baseline.",
        "FILE.py:FUNCTION|judge:MODEL",
    ),
    by=Flag(str, "Break the held-out result down by this column.", "COLUMN"),
    no_labels=Flag(bool, "Read no answers, and score prompts by agreement with the baseline.", default=False),
)
QUESTIONS = group(
    "Questions",
    search=Flag(int, "Questions to choose the winner on. Default: up to 300, or 200 for `cheapest`.", "N"),
    holdout=Flag(int, "Questions to test the winner on. Default: up to 300, or 600 for `cheapest`.", "N"),
    exhaustive=Flag(bool, "Every prompt on every search question, default mix only.", default=False),
    repeats=Flag(int, "Independent samples a question. Default: 1.", "N", default=1),
    tolerance=Flag(float, "The loss that a cheaper prompt is worth. Default: 2.", "POINTS", default=2.0),
    reader=Flag(Reader, "The answer a reply commits to (the default), or the paper's rule.", default="commit"),
    seed=Flag(int, "Sets the split, the merges and the proposals. Default: 0.", "N", default=0),
)
BUDGET = group(
    "Budget",
    max_calls=Flag(int, "A hard cap on calls, the writer's included.", "N"),
    max_cost=Flag(float, "A hard cap on dollars. Default: 5 for a paid model.", "USD"),
    max_minutes=Flag(float, "A hard cap on time.", "M"),
    price=Flag(str, "Dollars a million tokens, in place of the table's.", "IN,OUT[,CACHED]"),
    dry_run=Flag(bool, "Print the plan and its cost. Makes no call.", default=False),
)
CONFIG = group(
    "Files", config=Flag(Path, 'A TOML file of flags without their dashes, as in steps = "0,2". A flag wins.', "FILE")
)
FILES = CONFIG | group(
    "Files",
    out=Flag(Path, "The run folder. Default: one under runs/.", "DIR"),
    storage=Flag(str, "Keep studies and replies in postgresql://…", "URL"),
)
SHEET = group(
    "Reading a sheet",
    kind=Flag(Kind, "How answers are compared. Rows of another kind are skipped."),
    question_column=Flag(str, "The column of questions, by name or number.", "COLUMN"),
    answer_column=Flag(str, "The column of right answers.", "COLUMN"),
    rationale_column=Flag(str, "The column of worked reasoning, or `none`.", "COLUMN"),
    context_column=Flag(list[str], "Another column to send before the question, or `none`. Repeatable.", "COLUMN"),
    worksheet=Flag(str, "The worksheet, or the key of the list in a JSON object.", "NAME"),
    decimal=Flag(DecimalMark, "The decimal mark in the answers."),
    choice_answers=Flag(ChoiceAnswers, "How an answer names its option: by letter, by text, or by position."),
    encoding=Flag(str, "The encoding of a text file, such as cp1252.", "NAME"),
)
EVERYONE = group(
    "Questions",
    hold_out_all=Flag(bool, "Measure every prompt on the held-out questions, for a curve to quote.", default=False),
)
PRICES = group("Budget", price=Flag(list[str], "Dollars a million tokens, once for each --model.", "IN,OUT[,CACHED]"))
FRESH = group("Files", fresh=Flag(bool, "Buy new replies. The earlier run and its replies are kept.", default=False))
SWEEP = GOAL | MODEL | SEVERAL_MODELS | OWN_PROMPT | PROMPTS | SHORTER | SCORING | QUESTIONS | EVERYONE
SWEEP |= BUDGET | PRICES | FILES | FRESH | SHEET


def sheet_options(given: dict[str, Any]) -> SheetOptions:
    return SheetOptions(**_fields_of(SheetOptions, given))


def demos_in_file(given: str) -> "tuple[Demo, ...] | None":
    from stepdial.tasks import load_demos

    return None if given in ("manual", "auto") else load_demos(Path(given))


def settings_from(given: dict[str, Any], **overrides: Any) -> "Settings":
    from stepdial.models.prices import parse_price
    from sweeps.settings import Settings, parse_steps

    # The flags that need parsing, each with the field that it fills.
    parsers: dict[str, tuple[str, Any]] = {
        "base_url": ("base_urls", tuple),
        "price": ("price", parse_price),
        "strategies": ("strategies", listed),
        "compare": ("compare", listed),
        "steps": ("steps", parse_steps),
        "extra_body": ("extra_body", _json_object),
    }
    parsed = {field: parse(given[name]) for name, (field, parse) in parsers.items() if given.get(name) is not None}
    return Settings(
        dials=tuple(_dials(given)), sheet=sheet_options(given), **_fields_of(Settings, given) | parsed | overrides
    )


def settings_for_several(given: dict[str, Any]) -> "Settings":
    """The settings of a command whose --model and --price can be repeated."""
    from stepdial.models.prices import parse_price

    (first, *others), prices = given["model"] or [None], [parse_price(price) for price in given["price"] or ()]
    if prices and len(prices) != 1 + len(others):
        raise BadInput(f"There are {1 + len(others)} of --model and {len(prices)} of --price. Give one price for each.")
    more_models = tuple(zip_longest(others, prices[1:]))
    return settings_from(
        given | {"model": first, "price": None}, price=next(iter(prices), None), more_models=more_models
    )


def _json_object(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise BadInput(f"""--extra-body is not JSON ({error}). Write it as '{{"top_k": 20}}'.""") from None


def _dials(given: dict[str, Any]) -> "Iterator[Dial[Any]]":
    from sweeps.space.dials.hint import Hint
    from sweeps.space.dials.own_demos import OwnDemos
    from sweeps.space.dials.shots import Shots
    from sweeps.space.dials.style import Styles
    from sweeps.space.dials.thinking import Thinking

    for flag in ("reasoning_effort", "thinking"):
        if values := listed(given.get(flag)):
            yield Thinking(values)
    kinds: dict[str, Callable[[Any], Dial[Any]]] = {
        "own_demos": OwnDemos,
        "styles": Styles,
        "shots": Shots,
        "hints": Hint,
    }
    for flag, dial in kinds.items():
        if values := listed(given.get(flag)):
            yield dial(() if values == ("none",) else values)


def listed(given: str | None) -> tuple[str, ...]:
    return tuple(part.strip() for part in (given or "").split(",") if part.strip())


def _fields_of(record: type, given: dict[str, Any]) -> dict[str, Any]:
    return {field.name: given[field.name] for field in fields(record) if given.get(field.name) is not None}
