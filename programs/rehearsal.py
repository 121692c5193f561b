"""Calling a program's predictor with placeholders for its inputs, which shows the prompt that it would send."""

from __future__ import annotations

import inspect
from contextlib import suppress
from functools import partial
from typing import Any

import dspy
from dspy.clients.requests import generation_options
from dspy.lm15 import Request, Response

from stepdial.models.wire import Dialect
from strategies.binding import find_predictor


class _Reached(BaseException):
    """Not an Exception, so that a program's own error handling lets it through."""


def rehearse(program: dspy.Module, predictor: str | None = None, reasoning: str | None = None) -> None:
    """Call that predictor, and no other, with "{question}" for an input named question, and so on."""
    target, fields = find_predictor(program, predictor, reasoning)
    adapter, options = _as_called(program, predictor, reasoning)
    with dspy.context(adapter=adapter, warn_on_type_mismatch=False):
        target(**{name: _placeholder(name) for name in fields.inputs}, **options)


def unsent_request(program: dspy.Module, predictor: str | None = None) -> dict[str, Any]:
    """The chat request body that the predictor would send to its LM. With no LM anywhere, the body names no model."""
    copy = program.deepcopy()
    target, _ = find_predictor(copy, predictor)
    lm = target.lm or dspy.settings.lm
    target.lm = dspy.LM(lm.model if lm else "none/none", engine=_Catcher(), cache=False)
    target.lm.kwargs = generation_options(lm)
    provider, _, name = target.lm.model.partition("/")
    try:
        rehearse(copy, predictor)
    except _Reached as reached:
        body = Dialect(provider, name or provider).body(reached.args[0])
        return {key: value for key, value in body.items() if lm or key != "model"}
    raise AssertionError("a predictor always calls its LM")


class _Catcher:
    def complete(self, request: Request) -> Response:
        raise _Reached(request)


def _as_called(program: dspy.Module, predictor: str | None, reasoning: str | None) -> tuple[Any, dict[str, Any]]:
    """The adapter and call options that `forward` gives the predictor, found by a dry run with no model."""
    dry = program.deepcopy()
    target, _ = find_predictor(dry, predictor, reasoning)
    seen: list[tuple[Any, dict[str, Any]]] = [(dspy.settings.adapter, {})]

    def stand_in(called: dspy.Predict, **inputs: Any) -> dspy.Prediction:
        if called is target:
            seen.append((dspy.settings.adapter, {"config": inputs["config"]} if "config" in inputs else {}))
            raise _Reached
        return dspy.Prediction(**{name: _placeholder(name) for name in called.signature.output_fields})

    for _, each in dry.named_sub_modules(type_=dspy.Predict):
        each.forward = partial(stand_in, each)
    parameters = inspect.signature(type(dry).forward).parameters
    names = [name for name, p in list(parameters.items())[1:] if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    # A program that cannot digest placeholders is taken to use the configured adapter.
    with suppress(_Reached, Exception):
        dry(**{name: _placeholder(name) for name in names})
    return seen[-1]


def _placeholder(name: str) -> str:
    return f"{{{name}}}"
