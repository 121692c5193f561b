"""`stepdial sweep`."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stepdial.errors import BadInput, ModelError, NoAnswers, StepdialError
from sweeps.cli import flags, log, prompt_file
from sweeps.cli.console import note
from sweeps.cli.flags import takes
from sweeps.cli.signals import resumable

if TYPE_CHECKING:
    from sweeps.evaluate.task import EvalTask
    from sweeps.optima.setup import SweptSource
    from sweeps.settings import Settings

ALL = "all"

Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE...",
        help="Datasets (see `stepdial datasets`), `all` of them, logs of calls, or CSV, XLSX, JSONL and other sheets.",
        show_default=False,
    ),
]


@takes(flags.SWEEP)
def sweep(context: typer.Context, sources: Sources, **given: Any) -> None:
    """Search for the most accurate or the cheapest length of reasoning, and test it on held-out questions."""
    if len(sources) > 1 or sources[0].lower() == ALL:
        _sweep_several(context, sources, given)
    else:
        _sweep_one(context, sources[0], given)


def _sweep_one(context: typer.Context, source: str, given: dict[str, Any]) -> None:
    with resumable():
        task, settings = _SourceReader(given).one(source)

        from sweeps import sweep as library
        from sweeps.cli.outcome import show_outcome
        from sweeps.cli.progress import TerminalCallback
        from sweeps.runs.files import is_optima_folder

        if settings.out and is_optima_folder(settings.out):
            raise BadInput(
                f"{settings.out} holds the runs of several sources. Name them all, or choose another --out, such as "
                "this source's own folder there."
            )
        with TerminalCallback(plan_is_the_result=given["dry_run"]) as callback:
            if given["dry_run"]:
                library.show_plan(task, settings, callback)
                return
            finished = library.sweep(task, settings, callback)
    show_outcome(finished.result, finished.folder, context, finished.replays)
    if finished.findings.wrong_replies:
        raise typer.Exit(1)


def _sweep_several(context: typer.Context, names: list[str], given: dict[str, Any]) -> None:
    with resumable():
        sources = _SourceReader(given).several(names)

        from stepdial.models.backends.in_process import kept_loaded
        from sweeps.cli.outcome import show_optima
        from sweeps.cli.progress import TerminalCallback
        from sweeps.optima.run import run_optima
        from sweeps.optima.setup import OptimaPlan

        with kept_loaded():
            plan = OptimaPlan(sources)
            try:
                with TerminalCallback(plan_is_the_result=given["dry_run"]) as callback:
                    callback.planned(plan.summary())
                    if given["dry_run"]:
                        return
                    run_optima(plan, callback)
            except BaseException:
                # What finished is shown. The first error is the one to end with.
                if plan.batch.stopped_by:
                    with suppress(StepdialError):
                        show_optima(plan)
                raise
    show_optima(plan, context)
    if {"error", "wrong_replies"} & {*plan.batch.stopped_by.values()}:
        raise typer.Exit(ModelError.exit_status)


class _SourceReader:
    """Reads the files that the flags name, once, and then each source's task and the settings that fit it."""

    def __init__(self, given: dict[str, Any]) -> None:
        self._given, self._settings = given, flags.settings_for_several(given)
        self._prompt, self._sheet = prompt_file.prompt_and_sheet(given)
        self._demos = flags.demos_in_file(given["demos"])

    def one(self, source: str, *, with_sheet_flags: bool = True) -> tuple[EvalTask, Settings]:
        from stepdial.tasks import load_task

        unset: dict[str, Any] = {} if with_sheet_flags else dict.fromkeys(flags.SHEET)
        given, sheet, prompt = self._given | unset, replace(self._sheet, **unset), self._prompt
        settings = replace(self._settings, sheet=flags.sheet_options(given))
        if opened := log.log_in(source, given):
            return log.task_and_settings(opened, settings, given)
        prompt_file.check_sheet_flags(given)
        try:
            task = load_task(source, sheet)
        except NoAnswers:
            if not given["scorer"] or sheet.answer_column:
                raise
            settings = replace(settings, sheet=replace(settings.sheet, no_labels=True))
            task = load_task(source, replace(sheet, no_labels=True))
        if task.kind == "object" and given["scorer"] and not {*sheet.replies.fields} & {*task.questions[0].field_golds}:
            # An object that no reply's fields match is for the scorer to read.
            task = load_task(source, replace(sheet, kind="text"))
        if given["no_labels"] and not given["kind"]:
            task = task.answered_like(self._demos or ())

        from sweeps.evaluate.auto_demos import with_auto_demos
        from sweeps.evaluate.choice import with_scoring
        from sweeps.evaluate.task import few_shot_task
        from sweeps.runs.consent import check_prompt_folder

        if prompt:
            eval_task = prompt_file.eval_task_for(task, prompt, given)
        else:
            prompting = {name: given[name] for name in ("seed", "reader", "instruction", "layout")}
            eval_task = few_shot_task(task, demos=self._demos, **prompting)
        eval_task = with_auto_demos(eval_task) if given["demos"] == "auto" else eval_task
        eval_task = with_scoring(eval_task, **{name: given[name] for name in flags.SCORING})
        if prompt:
            settings = prompt_file.settings_for(settings, prompt, eval_task, given["api"])
            check_prompt_folder(given["prompt"], prompt, settings, names_the_model=not given["model"])
        return eval_task, settings

    def several(self, names: list[str]) -> list[SweptSource]:
        """The flags for reading a sheet apply to the files among the sources."""
        from stepdial.tasks.datasets import DATASETS
        from stepdial.tasks.loading import locate

        if file := next((name for name in names if name.lower() == ALL and Path(name).is_file()), None):
            note(f"`{file}` stands for the paper's eight datasets. The file of that name is ./{file}.", "yellow")
        places = {each: locate(each) for name in names for each in (DATASETS if name.lower() == ALL else [name])}
        files = {name: place.stem for name, place in places.items() if isinstance(place, Path)}

        from sweeps.optima.setup import SweptSource

        sources = []
        for name, place in places.items():
            try:
                task, settings = self.one(name, with_sheet_flags=name in files or not files)
            except BadInput as error:
                raise error if place.name in str(error) else BadInput(f"{name}: {error}") from None
            sources.append(SweptSource(files.get(name, place.name), name, task, settings))
        first, flag = sources[0], "--prompt" if self._prompt else "--demos FILE" if self._demos else None
        if flag and (other := next((each for each in sources if each.task.kind != first.task.kind), None)):
            raise BadInput(
                f"{flag} suits one kind of answer, but the kind is {first.task.kind} in {first.given} and "
                f"{other.task.kind} in {other.given}. Sweep them apart, or drop it."
            )
        return sources
