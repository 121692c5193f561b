"""The one sweep, which the command line, the DSPy optimizer and the paper's experiments all call."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial

from stepdial.digest import digest
from stepdial.errors import BadInput, StepdialError, setting
from stepdial.models.failures import BudgetSpent, ThinkingRejected
from sweeps.callback import Callback
from sweeps.evaluate.costs import ServingCost
from sweeps.evaluate.drafting import base_demos, own_reasonings, own_replies
from sweeps.evaluate.evaluator import Evaluator
from sweeps.evaluate.first_replies import FEWEST_REPLIES, NearlyAllWrong
from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.evaluate.task import EvalTask
from sweeps.findings.findings import Findings
from sweeps.holdout import HeldOutTest
from sweeps.planning.drafts import questions_to_draft
from sweeps.planning.sizing import stored_form
from sweeps.report.label_sheet import read_labels, write_disagreements
from sweeps.runs.files import Run
from sweeps.runs.results import Finished, save
from sweeps.runs.search_limit import record_search_limit, search_limit
from sweeps.runs.setup import Setup
from sweeps.runs.words.next_steps import caveats, further_steps
from sweeps.search.outlook import Outlook
from sweeps.search.saving import StudyStorage
from sweeps.search.search import Search
from sweeps.search.storage import optuna_quiet
from sweeps.search.study import SweepStudy
from sweeps.settings import Settings
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Parts
from sweeps.space.prompts import Prompt, PromptBook, mean_steps


def plan_of(task: EvalTask, settings: Settings, callback: Callback) -> Setup:
    """The dry run of a sweep: no model is loaded or called, and no folder is made."""
    with ExitStack() as closing:
        return Setup(task, settings, callback, closing, dry_run=True)


def show_plan(task: EvalTask, settings: Settings, callback: Callback) -> None:
    callback.planned(plan_of(task, settings, callback).summary)


def sweep(task: EvalTask, settings: Settings, callback: Callback) -> Finished:
    """Search, test on held-out questions, and write the run folder.

    Every choice follows from the settings and the replies, so calling this again replays the stored replies along the
    same path and buys only what is missing.
    """
    with ExitStack() as closing, optuna_quiet():
        setup = Setup(task, settings, callback, closing, dry_run=False)
        labels = read_labels(setup.folder.path, task) if task.measure == "agreement" else {}
        callback.planned(setup.summary)
        findings = _begin(setup)
        storage = _open_study(setup, findings)
        try:
            while setup.sizing.affordable:
                try:
                    _measure(setup, findings, storage, callback, labels)
                    break
                except ThinkingRejected as rejection:
                    # The setting may have been the baseline's or the writer's, so all is replayed without it.
                    setup.models.rule_out(rejection)
                    findings = _begin(setup)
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
                _save(setup, findings, storage)
            raise
        callback.stage("Writing the report")
        finished = _save(setup, findings, storage)
        if findings.comparison:
            setup.folder.record_verdict()
            record_search_limit(setup.folder, _search_id(setup), findings.search_limit, finished.result)
        return finished


def _open_book(setup: Setup, callback: Callback) -> PromptBook:
    """Where candidates become prompts. The base demos are bought here, if a model must write them."""
    task, models = setup.task, setup.models
    if task.splits.to_draft and not task.splits.demos:
        callback.stage("Drafting rationales for the demos")
    config = models.decoding(task.template, task.splits.demos, models.model)
    demos_of = partial(base_demos, models=models, callback=callback)
    plan = setup.sizing.plan
    to_draft = questions_to_draft(task, plan.search, plan.holdout, plan.spare)[: plan.drafts]
    writers = replace(
        models.writers(partial(own_reasonings, task, models, callback), callback),
        base_demos=demos_of,
        own_replies=cache(partial(own_replies, task, models, to_draft, callback)),
    )
    base = Parts(demos_of(task), config, model=models.model)
    return PromptBook(task.template, setup.dials, base, writers, setup.baseline)


def _begin(setup: Setup) -> Findings:
    task, settings, plan = setup.task, setup.settings, setup.sizing.plan
    search, holdout = task.splits.take(plan.search, plan.holdout)
    cost_of = ServingCost(setup.models.tested, task.template.inputs, settings.per_month)
    board = partial(Scoreboard, has_floor=settings.min_accuracy is not None, gold=task.gold)
    findings = Findings(
        settings.policy, cost_of, board("search", search), board("holdout", holdout, is_paired=search != holdout)
    )
    findings.measure = task.measure
    findings.search_limit = search_limit(setup.folder, _search_id(setup), settings.max_latency)
    return findings


def _open_study(setup: Setup, findings: Findings) -> StudyStorage:
    name = f"{setup.task.name} on {setup.models.model.name} {setup.folder.id}"
    objectives = (f"search {findings.measure}", f"{findings.cost_of.unit} a question")
    return StudyStorage(setup.folder.path / "study.db", setup.settings.storage, name, objectives)


def _search_id(setup: Setup) -> str:
    """The same wherever the first race is the same, so that an extension keeps the proposals that it has paid for."""
    settings, first_race = setup.settings, replace(setup.sizing.plan, holdout=0, finalists=0, proposals=0)
    sampler = settings.sampler and type(settings.sampler).__name__
    return digest([stored_form(first_race), settings.crossed, settings.repeats, settings.goal, sampler], 4)


def _measure(
    setup: Setup, findings: Findings, storage: StudyStorage, callback: Callback, labels: Mapping[str, str]
) -> None:
    task, settings, models, sizing = setup.task, setup.settings, setup.models, setup.sizing
    budget = sizing.budget(models.ledger)
    budget.hold_back_for_holdout()
    task.scorer.check(findings.search.questions)
    findings.book = _open_book(setup, callback)
    if (made := len(findings.book.base)) < task.splits.wanted_demos:
        findings.notes.append(f"Only {made} of the {task.splits.wanted_demos} demos could be made.")
    findings.measure_against(setup.baseline)
    evaluator = Evaluator(
        task,
        models,
        settings.repeats,
        callback,
        on_calls=budget.observe,
        steering_reader=setup.steering_reader,
        unscoped_pairs=bool(setup.folder.recalled("unscoped_holdout")),
    )
    outlook = Outlook(0.0 if settings.is_fixed else sizing.load.cost, sizing.plan, models.ledger, callback)
    # A run that has bought this many has been through the check, and its user has chosen to go on.
    is_first = not settings.is_fixed and setup.spent_before.calls < FEWEST_REPLIES
    if settings.contenders is None:
        study = SweepStudy(storage, findings, settings.sampler, settings.seed)
        search = Search(
            sizing.plan, findings, evaluator, budget, study, callback, outlook, checks_first_replies=is_first
        )
        search.run(_search_id(setup))
    else:
        callback.stage("Writing the demos")
        findings.ranked = _contenders(findings.book, settings.contenders)
    setup.folder.record_spending()
    if findings.ranked:
        budget.release()
        HeldOutTest(setup, findings, evaluator, callback).run(labels)


def _contenders(book: PromptBook, candidates: Sequence[Candidate]) -> list[Prompt]:
    """The prompts of a run with no search, and then the baseline. Two at one length must really be as long."""
    prompts, baseline = [book.enter(candidate)[0] for candidate in candidates], book.baseline
    for prompt in prompts:
        ours, theirs = mean_steps(prompt.demos), mean_steps(baseline.demos)
        if prompt.steps and prompt.steps == baseline.steps and ours != theirs:
            raise BadInput(
                f"The two are not of equal length: a demo has {ours:.1f} steps with {prompt.title}, and {theirs:.1f} "
                f"with {baseline.title}. `stepdial demos` shows which steps did not fit. Lower {setting('steps')}, or "
                f"change {setting('writer')}."
            )
    return list(dict.fromkeys([*prompts, baseline]))


def _save(setup: Setup, findings: Findings, storage: StudyStorage) -> Finished:
    from sweeps.report import write_report

    write_disagreements(setup.folder.path, setup.task, findings)
    finished = save(setup, findings)
    _close_study(storage, finished)
    if finished.is_saved:
        write_report(Run(finished.folder))
    return finished


def _close_study(storage: StudyStorage, finished: Finished) -> None:
    """The study tells of the result that the folder holds."""
    result, is_over = finished.result, finished.findings.stopped_by is None
    if not finished.is_saved:
        storage.close(None, {}, is_over=is_over)
        return
    told = [result.summary, *caveats(result), *further_steps(result), *result.warnings]
    attributes = {"summary": result.summary, "ship": result.shipped and result.shipped.name, "verdict": result.verdict}
    storage.close("\n".join(told), attributes, is_over=is_over)
