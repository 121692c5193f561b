"""`stepdial check` and `stepdial datasets`."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stepdial.errors import BadInput
from stepdial.tasks.wording import counted, listed, quoted
from stepdial.terminal import printable
from sweeps.cli import flags, log, prompt_file
from sweeps.cli.console import console, note, say
from sweeps.cli.flags import only, takes

if TYPE_CHECKING:
    from rich.table import Table

    from stepdial.tasks import Task
    from stepdial.tasks.datasets import Dataset
    from stepdial.tasks.sheets.reader import Reading
    from sweeps.evaluate.task import EvalTask

_PREVIEWED = 5
_ROWS_NAMED = 200

Source = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE",
        help="A dataset (see `stepdial datasets`), a log of calls, or a CSV, TSV, XLSX, JSON, JSONL or Parquet file.",
        show_default=False,
    ),
]


@takes(flags.OWN_PROMPT, flags.SHEET, only(flags.SCORING, "no_labels"), flags.CONFIG)
def check(
    source: Source,
    as_json: Annotated[bool, typer.Option("--json", help="Print every question and answer as JSON.")] = False,
    **given: Any,
) -> None:
    """Show how a sheet, dataset or log is read, and a --prompt with it, and what is skipped. Calls no model."""
    from stepdial.tasks.datasets import Dataset
    from stepdial.tasks.loading import locate
    from stepdial.tasks.sheets.reader import read_sheet

    prompt, options = prompt_file.prompt_and_sheet(given)
    found = locate(source, options)
    rows, eval_task = tuple(range(1, _PREVIEWED + 1)), None
    if opened := log.log_in(source, given):
        eval_task = log.eval_task_for(opened, given)
        task = log.with_logged_answers(opened, eval_task)
        facts, notes = {"Format": f"a log of calls to /{opened.file.wire.route}"}, task.notes
    elif isinstance(found, Dataset):
        task = found.load().without_labels() if options.no_labels else found.load()
        facts, notes = {"Source": _origin(found)}, task.notes
    else:
        reading = read_sheet(found, options)
        task, facts, rows, notes = reading.task, _layout(reading), reading.rows, reading.findings.notes(_ROWS_NAMED)
    if not opened:
        prompt_file.check_sheet_flags(given)
        eval_task = prompt_file.eval_task_for(task, prompt, given) if prompt else None
    if prompt:
        from programs.prompt_file.program import check_sendable_to

        check_sendable_to(prompt.model, prompt.file)
    notes += tuple(eval_task.notes[len(task.notes) :]) if eval_task else ()

    if as_json:
        questions = [
            {"question": each.text, "answer": each.answer} | ({"aliases": each.aliases} if each.aliases else {})
            for each in task.questions
        ]
        sys.stdout.write(json.dumps({"kind": task.kind, "questions": questions}, indent=2) + "\n")
    else:
        say(f"{source}: {counted(len(task.questions), 'question')}", "bold")
        for name, value in (facts | {"Kind": _kind(task)} | _fields(task) | _sets(task, eval_task)).items():
            say(f"  {name:<10} {value}")
        console().print(_preview(task, rows))
        if eval_task:
            prompt_file.show_prompt(eval_task, task)
    for text in notes:
        (note if as_json else say)(text, "yellow")


def datasets() -> None:
    """List the built-in datasets with their sizes, splits, sources and licences."""
    from stepdial.tasks.datasets import DATASETS

    table = _table("Name", "Kind", "Test", "Train", "Licence", "Files")
    for dataset in DATASETS.values():
        on_disk = "on disk" if all(file.on_disk for file in dataset.files) else "to download"
        sizes = f"{dataset.size:,}", f"{dataset.train_size:,}" if dataset.train_size else "-"
        table.add_row(dataset.name, dataset.kind, *sizes, dataset.licence, on_disk if dataset.files else "generated")
    console().print(table)
    for dataset in DATASETS.values():
        say(f"  {dataset.name:<11} {_origin(dataset)}")
    say("\nSizes count distinct questions. Search questions come from Train and held-out")
    say("ones from Test. With no Train, they are separate parts of Test.")


def _origin(dataset: "Dataset") -> str:
    if not dataset.files:
        return f"generated as in {dataset.credit}"
    return f"{dataset.credit}, github.com/{dataset.files[0].repo}"


def _layout(reading: "Reading") -> dict[str, str]:
    columns = reading.columns
    roles = columns.roles()
    facts = {role.capitalize(): listed([columns.name(at) for at in positions]) for role, positions in roles.items()}
    used = columns.used()
    if unused := [quoted(name) for at, name in enumerate(columns.header) if name and at not in used]:
        facts["Not used"] = listed(unused)
    return {"Format": reading.format} | facts


def _kind(task: "Task") -> str:
    counts = Counter(question.answer for question in task.questions)
    if set(counts) == {""}:
        return f"{task.kind} (no labels)"
    if len(counts) > 8:
        return f"{task.kind} ({len(counts):,} different answers)"
    return f"{task.kind} ({', '.join(f'{count:,} {quoted(answer, 20)}' for answer, count in counts.most_common())})"


def _fields(task: "Task") -> dict[str, str]:
    counts = Counter(name for question in task.questions for name in question.field_golds)
    graded = [
        quoted(name) + ("" if count == len(task.questions) else f" (in {counted(count, 'row')})")
        for name, count in counts.items()
    ]
    return {"Fields": f"graded one by one: {listed(graded, 30)}"} if graded else {}


def _sets(task: "Task", eval_task: "EvalTask | None") -> dict[str, str]:
    from stepdial.tasks import split

    try:
        splits = eval_task.splits if eval_task else split(task)
    except BadInput as error:
        return {"Too small": str(error)}
    if splits.to_draft:
        demos = f"{splits.wanted_demos}, which a model drafts from {len(splits.to_draft)} rows set aside"
    elif eval_task:
        demos = f"{len(splits.demos)}, from the prompt"
    else:
        demos = f"{len(splits.demos)}, " + ("built in" if task.demos else "from the sheet's rationales")
    scored = f"up to {splits.max_search:,} search and {splits.max_holdout:,} held-out"
    if splits.shared_pool:
        scored = f"up to {splits.capacity:,}, divided into search and held-out"
    # With a prompt, these are among the task's notes.
    related = {"Related": " ".join(splits.notes)} if splits.notes and not eval_task else {}
    return {"Demos": demos, "Scored": scored} | related


def _preview(task: "Task", rows: Sequence[int]) -> "Table":
    table = _table("Row", "Question", "Answer")
    for row, question in zip(rows, task.questions[:_PREVIEWED], strict=False):
        text = question.text if len(question.text) <= 400 else f"{question.text[:200]} … {question.text[-200:]}"
        table.add_row(str(row), printable(text), printable(question.answer[:80]))
    return table


def _table(*headings: str) -> "Table":
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, justify="right" if heading in ("Row", "Test", "Train") else "left", overflow="fold")
    return table
