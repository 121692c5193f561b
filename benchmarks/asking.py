"""Asking a real model a list of questions through the reply store, so that a stopped benchmark goes on for free."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from statistics import fmean
from typing import NamedTuple

import dspy

from stepdial.answers import Kind, extract
from stepdial.models.choice import open_model
from stepdial.models.ledger import Ledger
from stepdial.models.lm import recording
from stepdial.models.model import Model
from stepdial.models.store import open_store
from stepdial.tasks import Question
from sweeps.statistics import Estimate, accuracy


class Asked(NamedTuple):
    """The tokens are those of every call for the question, an adapter's second try included."""

    score: float
    prompt_tokens: int
    reply_tokens: int
    cut_off: bool


@contextmanager
def stored_model(name: str | None) -> Iterator[Model]:
    with open_store() as store, open_model(name, store=store, ledger=Ledger("benchmark")) as model:
        yield model


def is_right(prediction: dspy.Prediction, question: Question, kind: Kind) -> bool:
    return question.accepts(extract(str(prediction.answer or ""), kind, question.choices), kind)


def ask_all(
    program: Callable[..., dspy.Prediction], questions: Sequence[Question], kind: Kind, model: Model, lm: dspy.LM
) -> list[Asked]:
    """As in a sweep, a reply that is cut off or cannot be parsed is wrong, and a failed call stops the run."""

    def ask(question: Question) -> Asked:
        right = False
        with recording() as trace, dspy.context(lm=lm), suppress(dspy.AdapterParseError):
            right = is_right(program(question=question.text), question, kind)
        if trace.failure:
            raise trace.failure
        replies = [call.reply for call in trace.calls]
        cut_off = replies[-1].finish == "length"
        tokens = sum(reply.prompt_tokens for reply in replies), sum(reply.reply_tokens for reply in replies)
        return Asked(float(right and not cut_off), *tokens, cut_off)

    with ThreadPoolExecutor(model.concurrency) as pool:
        return list(pool.map(ask, questions))


def as_data(estimate: Estimate) -> dict:
    return {"value": round(estimate.value, 4), "interval": [round(estimate.low, 4), round(estimate.high, 4)]}


def measures(asked: Sequence[Asked]) -> dict:
    """`scores` has a digit for each question, so that any two rows can be paired later."""
    return {
        "accuracy": as_data(accuracy([each.score for each in asked])),
        "prompt_tokens": round(fmean(each.prompt_tokens for each in asked), 1),
        "reply_tokens": round(fmean(each.reply_tokens for each in asked), 1),
        "cut_off": sum(each.cut_off for each in asked),
        "scores": "".join(str(int(each.score)) for each in asked),
    }
