"""Turning a sweep's findings into its result, and writing that into the run folder."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from programs.prompt_file.program import PromptFileProgram
from stepdial.errors import StepdialError
from stepdial.files import write_atomically, write_json
from stepdial.models.model import Model
from stepdial.models.store.replays import Replays
from stepdial.models.verbatim import LIMITS
from sweeps.evaluate.function import FunctionScorer
from sweeps.findings.findings import Findings
from sweeps.runs import cautions, decision_rows, optimum_rows, tables
from sweeps.runs.files import FORMAT, Run
from sweeps.runs.result import CapsRow, CostsRow, MadeRow, ModelRow, Result, SettingsRow, SpentRow, TaskRow
from sweeps.runs.setup import Setup
from sweeps.runs.shipping import write_recommended
from sweeps.runs.words import with_sentences
from sweeps.space.prompts import PromptBook


@dataclass(frozen=True)
class Finished:
    """A sweep that has ended. `is_saved` is false if the folder kept an earlier result."""

    findings: Findings
    result: Result
    folder: Path
    is_saved: bool
    replays: Replays

    @property
    def changes_the_prompt(self) -> bool:
        book = self.findings.book
        return book is not None and self.findings.recommended is not book.baseline


def save(setup: Setup, findings: Findings) -> Finished:
    """Write the result, the replies and the prompt to ship. A run with no verdict never replaces one that has one."""
    folder = setup.folder.path
    setup.folder.record_spending()
    result = with_sentences(_result(setup, findings))
    kept = None
    with suppress(StepdialError):
        if not result.test and (earlier := Run(folder)).verdict != "incomplete":
            kept = earlier.summary
    if kept is not None:
        result.warnings.append(f"{folder} still holds the result and the prompt of its last finished run. {kept}")
        if result.recommendation:
            result.recommendation.sentences.clear()
    else:
        write_atomically(folder / "answers.jsonl", json_lines(_answer_rows(setup, findings)))
        write_atomically(folder / "prompts.jsonl", json_lines(tables.saved_prompt_rows(findings)))
        # After the files that it speaks of, so that a crash leaves no result without them.
        write_json(folder / "result.json", result.as_data())
        if result.shipped:
            write_recommended(Run(folder))
    return Finished(findings, result, folder, kept is None, setup.models.store.replays.so_far())


def _answer_rows(setup: Setup, findings: Findings) -> Iterator[dict[str, Any]]:
    """A function may read any of a row's cells, so `stepdial test` needs those of the held-out rows."""
    is_read = isinstance(setup.task.scorer, FunctionScorer)
    cells = {question.id: {"cells": dict(question.fields)} for question in findings.holdout.questions if is_read}
    for row in tables.graded_rows(findings.prompts, (findings.search, findings.holdout)):
        yield row | cells.get(row["question_id"], {})


def made() -> MadeRow:
    return MadeRow(date=datetime.now(UTC).date().isoformat(), stepdial=version("stepdial"))


def json_lines(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    # Escaped to ASCII, since readers that split on Unicode line separators would tear a row in two.
    return (json.dumps(row) + "\n" for row in rows)


def _result(setup: Setup, findings: Findings) -> Result:
    """The result's figures and names, with its sentences still empty."""
    task, settings, book = setup.task, setup.settings, findings.book
    model, plan, rows = setup.models.model, setup.sizing.plan, tables.prompt_rows(findings)
    needed = findings.goal.questions_to_settle(findings.decision) if findings.decision else None
    spent = setup.models.ledger.spent
    return Result(
        format=FORMAT,
        goal=findings.goal.name,
        claim=findings.goal.claim,
        measure=findings.measure,
        summary="",
        costs=_costs(findings),
        best=tables.best_row(findings),
        **optimum_rows.optimum_fields(findings, {*setup.sizing.wished.lengths} - {*plan.lengths}),
        best_bet=optimum_rows.best_bet(findings),
        **decision_rows.verdict_fields(findings, task.by),
        recommendation=decision_rows.recommendation(findings, settings.tolerance),
        curve=[row for row in rows if row.role == "length"],
        prompts=rows,
        warnings=[
            *cautions.failures(findings.prompts, findings.search, findings.holdout),
            *cautions.unanswered_baseline(findings.prompts, findings.holdout),
            *(warning for each in setup.models.all for warning in each.warnings),
            *findings.warnings,
            *cautions.changed_format(findings),
            *cautions.changed_fields(findings),
            *cautions.caps_passed(spent, setup.sizing.caps, setup.spent_before),
        ],
        notes=[*setup.summary.notes, *findings.notes],
        stopped_by=findings.stopped_by,
        wrong_replies=decision_rows.wrong_replies(findings),
        spent=SpentRow(**asdict(spent)),
        larger_run=setup.sizing.larger_run(task.splits, findings.stopped_by, needed, spent.known_cost),
        task=TaskRow(
            name=task.name,
            dataset=task.dataset,
            kind=task.kind,
            inputs=list(task.template.inputs),
            demos=len(book.base) if book else 0,
            drafted=bool(task.splits.to_draft) and not task.splits.demos,
            auto_cot=task.auto_cot,
            sheet=settings.sheet.as_given(),
            has_prompt_file=bool(book and isinstance(book.baseline.program, PromptFileProgram)),
            has_related_rows=bool(findings.holdout.clusters),
            chance=round(cautions.chance_of(task.splits), 6) if task.gold == "label" else None,
            is_logged=bool(task.logged),
            by=task.by,
        ),
        model=_model_row(model, book),
        more_models=[_model_row(other, book) for other in setup.models.tested[1:]],
        settings=SettingsRow(
            writer=setup.models.writer_name,
            strategies=list(setup.dials.mix.strategies),
            reader=task.scorer.reader,
            seed=settings.seed,
            repeats=settings.repeats,
            decoding=_as_sent(setup.models.decoding(task.template, task.splits.demos, model), book),
            caps=CapsRow(**asdict(setup.sizing.caps)),
            held_out=findings.is_held_out,
            lengths=list(plan.lengths),
            search=plan.search,
            holdout=plan.holdout,
            exhaustive=plan.exhaustive,
            min_accuracy=settings.min_accuracy,
            per_month=settings.per_month,
            scorer=task.scorer.name,
            crossed=[dial.name for dial in setup.dials.crossed],
            picks_baseline=plan.picks_baseline,
            protects_baseline=not findings.goal.bets,
        ),
        made=made(),
    )


def _costs(findings: Findings) -> CostsRow | None:
    if findings.book is None:
        return None
    cost_of = findings.cost_of
    comparable = all(cost_of.knows(prompt.model) for prompt in findings.prompts)
    return CostsRow(unit=cost_of.unit, comparable=comparable, cache_hit_rate=cost_of.hit_rate(findings.book.baseline))


def _model_row(model: Model, book: PromptBook | None) -> ModelRow:
    known = {name: getattr(model, name) for name in ("name", "identity", "description", "in_process")}
    paid = model.billing.serving_price(book.baseline.preview) if book else model.price
    price = paid and asdict(paid)
    return ModelRow.model_validate({**known, "api": model.api, "client": model.client_hint, "price": price})


def _as_sent(decoding: dict[str, Any], book: PromptBook | None) -> dict[str, Any]:
    """The decoding settings as sent: a model may have refused the temperature, or been given more room to think."""
    bodies = [prompt.request for prompt in book.prompts] if book else [decoding]
    sent = {name: value for name, value in decoding.items() if name != "temperature" or any(name in b for b in bodies)}
    if limits := [body[name] for body in bodies for name in LIMITS if "max_tokens" in decoding and body.get(name)]:
        sent["max_tokens"] = max(limits)
    return sent
