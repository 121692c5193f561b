"""One test from start to end."""

import secrets
from contextlib import ExitStack
from dataclasses import dataclass, replace
from statistics import fmean

from programs.transcript import transcript
from stepdial.errors import BadInput
from stepdial.models.failures import Cap
from stepdial.models.ledger import Ledger, Spent
from stepdial.models.model import Model
from stepdial.models.prices import Price
from stepdial.models.store import ReplyStore, open_store
from stepdial.models.store.replays import Replays
from stepdial.tasks.wording import counted
from sweeps.callback import Callback, PlanSummary
from sweeps.evaluate.evaluator import Evaluator
from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.exports.asking import api_to_ask, route
from sweeps.models import Models
from sweeps.planning.budget import Caps, caps_for
from sweeps.planning.forecast import Load
from sweeps.planning.summary import totals
from sweeps.regression.decision import Ruling, decide
from sweeps.regression.questions import QuestionSet
from sweeps.regression.shipped import ShippedPrompt
from sweeps.regression.task import task_and_prompt
from sweeps.runs.consent import has_chosen_repeats, known_price, look_up, rates, require_chosen
from sweeps.settings import TEMPLATE, Settings
from sweeps.space.dials.reference import FREE_REPLY_TOKENS
from sweeps.space.prompts import Prompt
from sweeps.statistics import detectable_loss
from sweeps.wording import dollars

# The share of questions on which the same prompt is assumed to change its score, before any is asked.
USUAL_DISAGREEMENT = 0.1


@dataclass(frozen=True)
class Limits:
    """The tolerance and the floor of a test, as fractions."""

    tolerance: float
    floor: float | None


@dataclass(frozen=True)
class Retest:
    shipped: ShippedPrompt
    questions: QuestionSet
    limits: Limits
    prompt: Prompt
    board: Scoreboard
    ruling: Ruling
    stopped_by: Cap | None
    spent: Spent
    replays: Replays
    warnings: tuple[str, ...]
    given_price: Price | None


def retest(
    shipped: ShippedPrompt,
    questions: QuestionSet,
    limits: Limits,
    settings: Settings,
    callback: Callback,
    *,
    scorer: str | None = None,
    dry_run: bool = False,
) -> Retest | None:
    """Ask a shipped prompt its questions afresh, and rule on it. No file changes, and a dry run returns None."""
    with ExitStack() as closing:
        ledger = Ledger(f"test-{secrets.token_hex(8)}", max_calls=settings.max_calls, max_minutes=settings.max_minutes)
        store = closing.enter_context(open_store())
        models = Models(_as_measured(shipped, settings, store), store, ledger, closing, dry_run)
        models.ask_afresh()
        task, prompt = task_and_prompt(shipped, questions.task, models.model, scorer)
        judging = sum((Load.of_a_call(model.price, *size) for model, *size in task.scorer.attach(models)), Load())
        caps, notes = caps_for(settings, models)
        ledger.max_cost, repeats = caps.cost, shipped.record.repeats
        load = (_asking(questions, prompt, models.model) + judging) * (len(questions.recorded) * repeats)
        load += judging * task.scorer.trials
        warnings = (*shipped.notes(), *questions.warnings)
        lines = {
            "Prompt": f"{shipped.folder}, from {shipped.record.date}",
            "Model": models.model.description,
            "Questions": f"{len(questions.recorded):,} of {task.name}, {questions.pairs:,} with a recorded score"
            + f", {repeats} samples each" * (repeats > 1),
            **totals(models.all, load, caps, is_bound=True),
            "Power": _power(questions.pairs, limits.tolerance),
        }
        callback.planned(PlanSummary(lines.items(), (*task.notes, *notes, *(warnings if dry_run else ())), 0.0))
        _check_caps(caps, load)
        _check_repeats(models, repeats, caps, load)
        if dry_run:
            return None

        board = Scoreboard("holdout", questions.task.questions)
        evaluator = Evaluator(task, models, repeats, callback)
        callback.stage("Asking afresh")
        callback.expect(evaluator.replies_for(len(board.questions)))
        cap = evaluator.evaluate(board, [(prompt, place) for place in range(len(board.questions))])
        scores, then = board.scores(prompt), [recorded.score if recorded else None for recorded in questions.recorded]
        now = [scores.get(place) for place in range(len(then))]
        ruling = decide(now, then, limits.tolerance, limits.floor, stopped=cap is not None)
        warnings += tuple(warning for model in models.all for warning in model.warnings)
        replays = models.store.replays.so_far()
        return Retest(
            shipped, questions, limits, prompt, board, ruling, cap, ledger.spent, replays, warnings, settings.price
        )


def _as_measured(shipped: ShippedPrompt, settings: Settings, store: ReplyStore) -> Settings:
    """The settings with the run's model and address, unless flags name others, and a price that a cap can rest on."""
    measured, name, urls = shipped.record.model, settings.model, settings.base_urls
    served_as = shipped.record.served_as or shipped.request.get("model")
    if name is None and urls:
        name = shipped.new_model or served_as
    elif name is None:
        if shipped.new_model:
            raise BadInput(
                f"{shipped.sent_file} now names the model {shipped.new_model}, and was measured on {served_as}. "
                "Say where the new one runs, with --model PROVIDER/NAME or --base-url."
            )
        if measured is None:
            raise BadInput(f"{shipped.folder} does not say where its model runs. Name one with --model.")
        name, urls = route(measured, served_as or measured.name)
    own = shipped.prompt_file
    written = own.file.wire.api if own else "completions" if "prompt" in shipped.request else "chat"
    api = api_to_ask(own, measured.api if measured else written, settings.model, urls)
    if settings.model is None and isinstance(name, str):
        require_chosen(name, urls, api, store)
    stated = None
    if measured and measured.price and name in (measured.name, served_as):
        stated = Price(**measured.price.as_data())
    model = look_up(name, urls, api, store)
    price = settings.price or known_price(model, stated, store)
    if stated and not price and (model.paid or settings.max_cost is not None):
        raise BadInput(
            f"Only the folder gives a price for {model.name}, and a cap on dollars cannot rest on that. If it is "
            f"right, add: --price {rates(stated)}"
        )
    return replace(settings, model=name, base_urls=urls, api=api, price=price or stated, writer=TEMPLATE)


def _asking(questions: QuestionSet, prompt: Prompt, model: Model) -> Load:
    """The load of one question, from the recorded tokens where there are any."""
    if recorded := list(filter(None, questions.recorded)):
        read, written = fmean(each.prompt_tokens for each in recorded), fmean(each.reply_tokens for each in recorded)
    else:
        read, written = model.count_tokens(transcript(prompt.request)), FREE_REPLY_TOKENS
    return Load.of_a_call(model.billing.price_for(prompt.preview), read, written)


def _power(pairs: int, tolerance: float) -> str:
    if not pairs:
        return ""
    drop = detectable_loss(pairs, USUAL_DISAGREEMENT, tolerance)
    if drop is None:
        return f"No drop can be caught reliably with {counted(pairs, 'question')} at this tolerance."
    return f"A drop of about {drop * 100:.0f} points or more is caught four times in five."


def _check_repeats(models: Models, repeats: int, caps: Caps, load: Load) -> None:
    """Refuse a folder's repeats where they would multiply paid calls that no cap counts."""
    is_uncapped = caps.calls is None and any(model.paid and model.price is None for model in models.all)
    if is_uncapped and not has_chosen_repeats(models.model, repeats, models.store):
        raise BadInput(
            f"Only the folder asks for {repeats:,} samples a question, and no dollar cap counts a model whose price is "
            f"unknown. If you want that many, add: --max-calls {load.calls:.0f}"
        )


def _check_caps(caps: Caps, load: Load) -> None:
    """Refuse a test that the caps would cut short, as it could not pass."""
    if caps.calls is not None and load.calls > caps.calls:
        raise BadInput(f"This test needs {load.calls:,.0f} calls. Raise --max-calls, which is {caps.calls:,}.")
    if caps.cost is not None and load.cost > caps.cost:
        raise BadInput(f"This test needs about {dollars(load.cost)}. Raise --max-cost, which is {dollars(caps.cost)}.")
