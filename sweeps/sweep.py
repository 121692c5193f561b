"""The one sweep, which the command line, the DSPy optimizer and the paper's experiments all call."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from dataclasses import asdict

from stepdial.digest import digest
from stepdial.errors import StepdialError
from stepdial.models.failures import BudgetSpent
from sweeps.candidates.prompts import PromptBook
from sweeps.models import Models
from sweeps.planning.budget import Budget
from sweeps.planning.preparation import Preparation
from sweeps.runs.results import save
from sweeps.scoring.evaluation import Evaluator, Scoreboard
from sweeps.search.stages import Search
from sweeps.search.storage import optuna_quiet
from sweeps.search.study import StudyLog
from sweeps.settings import Settings
from sweeps.subject import Subject
from sweeps.verdict.confirmation import choose_finalists, confirm
from sweeps.verdict.findings import Findings
from sweeps.verdict.recommendation import recommend
from sweeps.watcher import Watcher


def show_plan(subject: Subject, settings: Settings, watcher: Watcher) -> None:
    with ExitStack() as closing:
        watcher.planned(Preparation(subject, settings, watcher, closing, dry_run=True).summary)


def sweep(
    subject: Subject, settings: Settings, watcher: Watcher, models: Models | None = None, budget: Budget | None = None
) -> Findings:
    """Search, confirm on held-out questions, and write the run folder.

    Every choice follows from the settings and the replies, so calling this again replays the stored replies along the
    same path and buys only what is missing. As part of something larger, it is lent a `models` and a `budget`.
    """
    with ExitStack() as closing, optuna_quiet():
        ready = Preparation(subject, settings, watcher, closing, dry_run=False, models=models)
        watcher.planned(ready.summary)
        search, holdout = subject.splits.take(ready.plan.search, ready.plan.holdout)
        findings = Findings(Scoreboard("search", search), Scoreboard("holdout", holdout))
        plan_id = digest([asdict(ready.plan), settings.efforts, settings.repeats, subject.reader], 4)
        log = StudyLog(ready.folder.path / "study.db", settings.storage, ready.title, ready.folder.id, plan_id)
        try:
            if ready.affordable:
                _measure(ready, findings, log, watcher, budget)
            else:
                findings.stopped_by = "caps"
        except BudgetSpent as spent:
            findings.stopped_by = spent.cap
        except BaseException as error:
            findings.stopped_by = "interrupt" if isinstance(error, KeyboardInterrupt) else "error"
            # The first error is the one to show, and a full disk would fail here too.
            with suppress(StepdialError):
                save(ready, findings, log)
            raise
        watcher.stage("Writing the report")
        save(ready, findings, log)
        return findings


def _measure(ready: Preparation, findings: Findings, log: StudyLog, watcher: Watcher, budget: Budget | None) -> None:
    subject, settings, plan, model = ready.subject, ready.settings, ready.plan, ready.models.model
    budget = budget or Budget(ready.ledger, ready.caps, plan.holdout_load(ready.forecast))
    budget.hold_back_for_holdout()
    evaluator = Evaluator(subject, model, budget, settings.repeats, watcher)
    if not subject.splits.demos:
        watcher.stage("Drafting rationales for the demos")
    base, efforts = subject.base_demos(ready.models, watcher), settings.efforts or (None,)
    book = PromptBook(
        subject, model, ready.config, base, ready.strategies, ready.models.writer_lm(), efforts, settings.seed
    )
    findings.book = book
    if len(base) < subject.splits.wanted_demos:
        findings.notes.append(f"Only {len(base)} of the {subject.splits.wanted_demos} demos could be made.")

    search = Search(plan, book, findings, evaluator, budget, log, watcher, settings.seed)
    search.run()
    if not findings.ranked:
        return

    tolerance = settings.tolerance / 100
    finalists = choose_finalists(findings.ranked, book, findings.search, model.price, tolerance)[: plan.finalists]
    budget.release()
    watcher.stage("Testing on held-out questions" if findings.is_held_out else "Comparing the winner")
    watcher.expect(evaluator.replies_for(len(finalists) * plan.holdout))
    cells = [(prompt, question) for prompt in finalists for question in range(plan.holdout)]
    findings.stopped_by = evaluator.measure(findings.holdout, cells) or findings.stopped_by
    findings.test = confirm(finalists, book, findings.holdout, ready.folder)
    if findings.test:
        findings.recommendation = recommend(findings.test, findings.holdout, model.price, tolerance)
