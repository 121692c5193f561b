"""The one sweep, which the command line, the DSPy optimizer and the paper's experiments all call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial

from stepdial.digest import digest
from stepdial.errors import StepdialError
from stepdial.models.failures import BudgetSpent
from sweeps.candidates.candidate import Candidate
from sweeps.candidates.dial_set import DialSet
from sweeps.candidates.dials.thinking import Effort
from sweeps.candidates.prompts import Prompt, PromptBook
from sweeps.models import Models
from sweeps.planning.budget import Budget
from sweeps.planning.replanning import stored_form
from sweeps.report.label_sheet import read_labels, write_disagreements
from sweeps.runs.files import Run
from sweeps.runs.results import Finished, save
from sweeps.runs.setup import Setup, set_up
from sweeps.scoring.agreement import AgreementEvaluator
from sweeps.scoring.costs import ServingCost
from sweeps.scoring.drafting import base_demos, own_reasonings
from sweeps.scoring.evaluation import Evaluator
from sweeps.scoring.first_replies import FEWEST_REPLIES, NearlyAllWrong
from sweeps.scoring.scoreboard import Scoreboard
from sweeps.scoring.subject import Subject
from sweeps.search.outlook import Outlook
from sweeps.search.stages import Search
from sweeps.search.storage import optuna_quiet
from sweeps.search.study import StudyLog
from sweeps.settings import Settings
from sweeps.verdict.accuracy import Accuracy, AccuracyAsFirstReleased
from sweeps.verdict.agreement import CheapestByAgreement
from sweeps.verdict.cheapest import Cheapest
from sweeps.verdict.comparison import can_compare, compare, on_what_changed
from sweeps.verdict.findings import Findings
from sweeps.verdict.goal import Goal, Shortlist
from sweeps.verdict.labelling import weigh_labels
from sweeps.watcher import Watcher


@dataclass(frozen=True)
class Host:
    """What runs a sweep as a part of itself. It has sized the sweep, and lends it the models and a budget.

    `further` is called once the search has ranked the prompts. Those that it returns answer the held-out questions
    beside the finalists, and play no part in the verdict.
    """

    models: Models
    budget: Budget
    further: Callable[[Findings], Sequence[Prompt]]


def show_plan(subject: Subject, settings: Settings, watcher: Watcher) -> None:
    with ExitStack() as closing:
        watcher.planned(set_up(subject, settings, watcher, closing, dry_run=True).summary)


def sweep(subject: Subject, settings: Settings, watcher: Watcher, host: Host | None = None) -> Finished:
    """Search, test on held-out questions, and write the run folder.

    Every choice follows from the settings and the replies, so calling this again replays the stored replies along the
    same path and buys only what is missing.
    """
    with ExitStack() as closing, optuna_quiet():
        setup = set_up(subject, settings, watcher, closing, dry_run=False, lent=host.models if host else None)
        labels = {} if subject.has_labels else read_labels(setup.folder.path, subject)
        watcher.planned(setup.summary)
        findings, log = _begin(setup)
        try:
            if setup.sizing.affordable:
                _measure(setup, findings, log, watcher, host, labels)
            else:
                findings.stopped_by = "caps"
        except BudgetSpent as spent:
            findings.stopped_by = spent.cap
        except NearlyAllWrong as wrong:
            findings.stopped_by, findings.wrong_replies = "wrong_replies", wrong
        except BaseException as error:
            findings.stopped_by = "interrupt" if isinstance(error, KeyboardInterrupt) else "error"
            # The first error is the one to show, and a full disk would fail here too.
            with suppress(StepdialError):
                _save(setup, findings, log)
            raise
        watcher.stage("Writing the report")
        finished = _save(setup, findings, log)
        if findings.comparison:
            setup.folder.record_verdict()
        return finished


def open_book(
    subject: Subject, dials: DialSet, models: Models, watcher: Watcher, brought: Candidate | None = None
) -> PromptBook:
    """Where candidates become prompts. The base demos are bought here, if a model must write them."""
    config = models.decoding(subject.template, subject.splits.demos, models.model)
    base = base_demos(subject, models, watcher)
    writers = models.writers(partial(own_reasonings, subject, models), watcher)
    return PromptBook(subject.template, dials, models.model, config, base, writers, brought or Candidate())


def _goal(setup: Setup) -> Goal:
    settings = setup.settings
    if not setup.subject.has_labels:
        return CheapestByAgreement(settings.tolerance / 100)
    if settings.goal == "cheapest":
        return Cheapest(settings.tolerance / 100, settings.min_accuracy and settings.min_accuracy / 100)
    return (AccuracyAsFirstReleased if setup.by_first_rules else Accuracy)(settings.tolerance / 100)


def _begin(setup: Setup) -> tuple[Findings, StudyLog]:
    subject, settings, plan, model = setup.subject, setup.settings, setup.sizing.plan, setup.models.model
    search, holdout = subject.splits.take(plan.search, plan.holdout)
    cost_of = ServingCost(setup.models.tested, subject.template.inputs, settings.per_month)
    findings = Findings(_goal(setup), cost_of, Scoreboard("search", search), Scoreboard("holdout", holdout))
    findings.measure = subject.measure
    plan_id = digest([stored_form(plan), settings.crossed, settings.repeats, subject.scorer.reader], 4)
    file, title = setup.folder.path / "study.db", f"{subject.name} on {model.name}"
    return findings, StudyLog(file, settings.storage, title, setup.folder.id, plan_id, subject.measure)


def _measure(
    setup: Setup, findings: Findings, log: StudyLog, watcher: Watcher, host: Host | None, labels: Mapping[str, str]
) -> None:
    subject, settings, models, sizing = setup.subject, setup.settings, setup.models, setup.sizing
    budget = host.budget if host else Budget(models.ledger, sizing.caps, sizing.holdout_load)
    budget.hold_back_for_holdout()
    if subject.splits.to_draft and not subject.splits.demos:
        watcher.stage("Drafting rationales for the demos")
    brought = None if setup.by_first_rules else subject.template.brought
    findings.book = open_book(subject, setup.dials, models, watcher, setup.pair.baseline if setup.pair else brought)
    if (made := len(findings.book.base)) < subject.splits.wanted_demos:
        findings.notes.append(f"Only {made} of the {subject.splits.wanted_demos} demos could be made.")
    grader = Evaluator(subject, budget, settings.repeats, watcher, setup.steering_reader)
    baseline = findings.book.baseline
    evaluator = grader if subject.has_labels else AgreementEvaluator(grader, baseline, models.samples(baseline.preview))
    outlook = Outlook(0.0 if host else sizing.load.cost, sizing.plan, models.ledger, watcher)
    # A run that has bought this many has been through the check, and its user has chosen to go on.
    is_first = not host and setup.spent_before.calls < FEWEST_REPLIES
    search = Search(sizing.plan, findings, evaluator, budget, log, watcher, outlook, checks_first_replies=is_first)
    if setup.pair:
        search.skip_to(setup.pair.rival)
    else:
        search.run(settings.seed)
    setup.folder.record_spending()
    if findings.ranked:
        budget.release()
        _hold_out(setup, findings, evaluator, watcher, labels, host.further(findings) if host else ())


def _shortlist(setup: Setup, findings: Findings, book: PromptBook) -> Shortlist:
    plan, ranked = setup.sizing.plan, tuple(prompt.name for prompt in findings.ranked)
    if setup.pair:
        return Shortlist(ranked[0], book.baseline.name, ranked, plan.holdout)
    shortlist = findings.shortlist(plan.finalists, plan.holdout)
    # A size that was asked for by name is kept, or an extended run would ask nothing new.
    is_named = setup.settings.holdout and len(shortlist.finalists) > 1
    return replace(shortlist, questions=plan.holdout) if is_named else shortlist


def _hold_out(
    setup: Setup,
    findings: Findings,
    evaluator: Evaluator | AgreementEvaluator,
    watcher: Watcher,
    labels: Mapping[str, str],
    further: Sequence[Prompt],
) -> None:
    """The finalists are frozen before any held-out question is asked."""
    goal, book, board = findings.goal, findings.book, findings.holdout
    assert book is not None
    shortlist = _shortlist(setup, findings, book)
    finalists = [book.named(name) for name in shortlist.finalists]
    watcher.stage("Testing on held-out questions" if findings.is_held_out else "Comparing the winner")
    everyone = [prompt for prompt in book.prompts if setup.settings.hold_out_all and not prompt.ruled_out]
    asked, cap = 0, None
    while not cap:
        so_far = {prompt.name: findings.scorecard(prompt, board, steering=True) for prompt in finalists}
        names, upto = goal.next_batch(shortlist, so_far, asked)
        if not names:
            break
        prompts = dict.fromkeys([*map(book.named, names), *further, *everyone])
        watcher.expect(evaluator.replies_for(len(prompts) * (shortlist.questions - asked)))
        cap = evaluator.measure(board, [(prompt, q) for prompt in prompts for q in range(asked, upto)])
        asked = upto
    if everyone and not cap:
        cap = evaluator.measure(board, [(p, q) for p in everyone for q in range(asked, setup.sizing.plan.holdout)])
    findings.stopped_by = cap or findings.stopped_by
    held_out = {prompt.name: findings.scorecard(prompt, board) for prompt in finalists}
    if can_compare(shortlist, held_out):
        answered = {p.fingerprint: [row[:2] for row in board.rows(p) if row[2].score is not None] for p in finalists}
        look = setup.settings.earlier_looks + setup.folder.look(
            digest([book.named(shortlist.winner).fingerprint, answered, *shortlist.weights.values()])
        )
        test = compare(shortlist, held_out, look)
        # As released, --reasoning-effort leaves the verdict to length wherever another length was tested.
        tested_a_length = test.winner != test.control or test.runner_up is not None
        on_length = tested_a_length and all(isinstance(dial, Effort) for dial in book.dials.crossed)
        keeps = setup.by_first_rules or on_length
        findings.comparison = test if keeps else on_what_changed(test, shortlist, held_out)
        findings.decision = goal.decide(shortlist, held_out, look)
        if isinstance(evaluator, AgreementEvaluator):
            weigh_labels(findings, evaluator, shortlist, labels, look)


def _save(setup: Setup, findings: Findings, log: StudyLog) -> Finished:
    from sweeps.report import write_report

    write_disagreements(setup.folder.path, setup.subject, findings)
    finished = save(setup, findings, log)
    if finished.is_saved:
        write_report(Run(finished.folder))
    return finished
