"""Writing a sweep's findings into its run folder."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from stepdial.errors import StepdialError
from stepdial.files import write_atomically, write_json
from stepdial.models.ledger import Spent
from stepdial.models.model import Model
from stepdial.models.store.replays import Replays
from stepdial.models.verbatim import LIMITS
from sweeps.goals.cautions import cautions, chance_of
from sweeps.goals.comparison import Comparison
from sweeps.goals.findings import Findings
from sweeps.planning.extension import larger_run
from sweeps.runs import sentences, tables
from sweeps.runs.agreement import agreement_row
from sweeps.runs.breakdown import breakdown_row, loss_rows, parts_row
from sweeps.runs.cost_basis import cost_basis
from sweeps.runs.files import FORMAT, Run
from sweeps.runs.format_warnings import format_warnings
from sweeps.runs.result import (
    CapsRow,
    HoldoutRow,
    LikelySavingRow,
    MadeRow,
    ModelRow,
    NoHoldoutRow,
    RecommendationRow,
    Result,
    RunnerUpRow,
    SavingRow,
    SettingsRow,
    SpentRow,
    TaskRow,
)
from sweeps.runs.sentences import Narrator
from sweeps.runs.setup import Setup
from sweeps.runs.shipping import write_recommended
from sweeps.space.prompts import PromptBook


@dataclass(frozen=True)
class Finished:
    """`is_saved` is false if the folder kept an earlier run's result. `cautions` leave out that of a repeated look."""

    findings: Findings
    result: Result
    folder: Path
    is_saved: bool
    cautions: list[str]
    replays: Replays

    @property
    def changes_the_prompt(self) -> bool:
        book = self.findings.book
        return book is not None and self.findings.recommended is not book.baseline


def save(setup: Setup, findings: Findings) -> Finished:
    """`result.json` goes after the files that it speaks of. A run with no verdict never replaces one that has one."""
    folder, test, decision = setup.folder.path, findings.comparison, findings.decision
    setup.folder.record_spending()
    narrator = Narrator(findings, test, decision, setup.settings, setup.task.by) if test and decision else None
    warnings = [*(narrator.warnings() if narrator else ()), *_cautions(setup, findings)]
    result = _result(setup, findings, narrator, warnings)
    keep_earlier = False
    with suppress(StepdialError):
        keep_earlier = narrator is None and Run(folder).verdict != "incomplete"
    if keep_earlier:
        result.notes.append(f"{folder} still holds the result of its last finished run.")
    else:
        boards = (findings.search, findings.holdout)
        write_atomically(folder / "answers.jsonl", json_lines(tables.graded_rows(findings.prompts, boards)))
        write_atomically(folder / "prompts.jsonl", json_lines(tables.saved_prompt_rows(findings)))
        write_json(folder / "result.json", result.as_data())
    if findings.recommended and not keep_earlier:
        write_recommended(Run(folder))
    return Finished(findings, result, folder, not keep_earlier, warnings, setup.models.store.replays.so_far())


def spent_row(spent: Spent) -> SpentRow:
    return SpentRow(**asdict(spent))


def made() -> MadeRow:
    return MadeRow(date=datetime.now(UTC).date().isoformat(), stepdial=version("stepdial"))


def json_lines(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    # Escaped to ASCII, since readers that split on Unicode line separators would tear a row in two.
    return (json.dumps(row) + "\n" for row in rows)


def _cautions(setup: Setup, findings: Findings) -> Iterator[str]:
    base = findings.book.base if findings.book else ()
    chance = chance_of(setup.task.splits) if setup.task.has_labels else None
    yield from cautions(findings.prompts, base, findings.search, findings.holdout, chance)
    yield from (warning for model in setup.models.all for warning in model.warnings)
    yield from findings.warnings
    yield from format_warnings(findings)
    yield from sentences.caps_passed(setup.models.ledger.spent, setup.sizing.caps, setup.spent_before)


def _questions_to_settle(findings: Findings) -> int | None:
    """In all, for the likeliest saving. 0 if no number would prove it, and a saving is all that was sought."""
    unproven = findings.decision and findings.decision.unproven
    if not unproven:
        return None
    if unproven.more_questions:
        return unproven.gain.n + unproven.more_questions
    return 0 if findings.goal.name == "cheapest" and unproven.more_questions is None else None


def _result(setup: Setup, findings: Findings, narrator: Narrator | None, warnings: list[str]) -> Result:
    task, settings, book, test = setup.task, setup.settings, findings.book, findings.comparison
    model, plan, rows = setup.models.model, setup.sizing.plan, tables.prompt_rows(findings)
    needed = _questions_to_settle(findings)
    spent = setup.models.ledger.spent
    return Result(
        format=FORMAT,
        goal=findings.goal.name,
        measure=findings.measure,
        verdict=test.verdict if test else "incomplete",
        summary=narrator.summary() if narrator else sentences.no_verdict(findings),
        certainty=narrator.certainty() if narrator else None,
        cost_basis=cost_basis(findings),
        best=tables.best_row(findings),
        best_steps=findings.best_steps,
        baseline=test.control if test else book.baseline.name if book else None,
        holdout=_holdout(test, narrator) if test and narrator else NoHoldoutRow(),
        recommendation=_recommendation(findings, narrator, settings.tolerance),
        saving=_saving(findings),
        likeliest_saving=_likeliest_saving(findings),
        agreement=agreement_row(findings),
        breakdown=breakdown_row(findings, task.by, settings.tolerance),
        fields=parts_row(findings, "field"),
        unlabelled_fields=parts_row(findings, "unlabelled_field"),
        losses=list(loss_rows(findings, task.by)),
        curve=[row for row in rows if row.role == "length"],
        prompts=rows,
        strategy_effects=tables.effect_rows(findings),
        warnings=[*(narrator.repeated_look() if narrator else ()), *warnings],
        notes=[*setup.summary.notes, *findings.notes],
        stopped_by=findings.stopped_by,
        spent=spent_row(spent),
        larger_run=larger_run(
            setup.sizing, settings, task.splits, findings.stopped_by, needed, spent.known_cost, findings.is_held_out
        ),
        task=TaskRow(
            name=task.name,
            dataset=task.dataset,
            kind=task.kind,
            inputs=list(task.template.inputs),
            demos=len(book.base) if book else 0,
            drafted=bool(task.splits.to_draft) and not task.splits.demos,
            auto_cot=task.auto_cot,
            sheet=settings.sheet.as_given(),
        ),
        model=_model_row(model, settings.api, book),
        more_models=[_model_row(other, settings.api, book) for other in setup.models.tested[1:]],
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
        ),
        made=made(),
    )


def _model_row(model: Model, api: str, book: PromptBook | None) -> ModelRow:
    known = {name: getattr(model, name) for name in ("name", "identity", "description", "in_process")}
    paid = model.billing.serving_price(book.baseline.preview) if book else model.price
    price = paid and asdict(paid)
    return ModelRow.model_validate({**known, "api": api, "client": model.client_hint, "price": price})


def _as_sent(decoding: dict[str, Any], book: PromptBook | None) -> dict[str, Any]:
    """A model may have refused the temperature, or been given more room to think."""
    bodies = [prompt.request for prompt in book.prompts] if book else [decoding]
    sent = {name: value for name, value in decoding.items() if name != "temperature" or any(name in b for b in bodies)}
    if limits := [body[name] for body in bodies for name in LIMITS if "max_tokens" in decoding and body.get(name)]:
        sent["max_tokens"] = max(limits)
    return sent


def _holdout(test: Comparison, narrator: Narrator) -> HoldoutRow:
    runner_up = test.runner_up and RunnerUpRow(name=test.runner_up[0], **tables.gain_fields(test.runner_up[1]))
    return HoldoutRow(
        name=test.winner,
        **tables.gain_fields(test.gain),
        confidence=round(1 - test.alpha, 6),
        look=test.look,
        fixed=test.fixed,
        broke=test.broke,
        detectable_gain=test.detectable,
        sentence=narrator.verdict(),
        power=narrator.power(),
        runner_up=runner_up,
    )


def _recommendation(findings: Findings, narrator: Narrator | None, tolerance: float) -> RecommendationRow | None:
    prompt, decision = findings.recommended, findings.decision
    if prompt is None or findings.book is None:
        return None
    return RecommendationRow(
        **tables.identity_fields(prompt, findings.book.dials),
        sentences=narrator.advice() if narrator else [f"Ship {prompt.title}: nothing has been shown to do better."],
        most_accurate=decision.most_accurate if decision else None,
        cheapest_within_tolerance=prompt.name if decision and decision.reason == "holds" else None,
        tolerance=tolerance,
    )


def _saving(findings: Findings) -> SavingRow | None:
    if (decision := findings.decision) is None:
        return None
    fields = _saving_fields(findings, decision.ship)
    return SavingRow(**fields, proven=fields["cost"] > 0)


def _likeliest_saving(findings: Findings) -> LikelySavingRow | None:
    if findings.decision is None or (unproven := findings.decision.unproven) is None:
        return None
    return LikelySavingRow(
        **_saving_fields(findings, unproven.name),
        proven=False,
        more_questions=unproven.more_questions,
        more_dollars=findings.dollars_to_settle(),
    )


def _saving_fields(findings: Findings, name: str) -> dict[str, Any]:
    saving = findings.saving(name)
    measures = {"accuracy": saving.accuracy, "reply_tokens": saving.reply_tokens, "cost": saving.cost}
    return {
        "name": name,
        "against": findings.book and findings.book.baseline.name,
        "reply_tokens": round(saving.reply_tokens.saved, 6),
        "cost": round(saving.cost.saved, 6),
        **tables.gain_fields(saving.gain),
        "confidence": round(1 - saving.alpha, 6),
        "cost_unit": findings.cost_of.unit,
        "before": {key: round(pair.before, 9) for key, pair in measures.items()},
        "after": {key: tables.rounded(pair.after, 9) for key, pair in measures.items()},
        "dollars_a_month": findings.cost_of.dollars_a_month(saving.cost.before - saving.cost.after),
    }
