"""Finding the request that a program's predictor would send, without calling any model."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, Literal, get_args, get_origin

import dspy
from dspy.lm15 import Request, Response

from programs.slots import fill, last_text, placeholder
from stepdial.errors import BadInput
from stepdial.models.chat import ChatCompletions
from stepdial.models.lm import StoredLM
from strategies.binding import find_predictor

# Text that an adapter which escapes, trims or repeats its inputs would not pass on as it is.
_AWKWARD = 'é "a" \\ <b> & {c}\n{name} d'
# A program that loops until it likes an answer would never leave a dry run.
_MOST_DRY_CALLS = 50


class _Reached(BaseException):
    """Ends a dry run. It is no Exception, so that a program's own error handling lets it through."""


@dataclass(frozen=True)
class Calling:
    """How `forward` calls one of its predictors. `given` is None if a dry run did not get that far.

    `calls` counts the calls of all predictors for one question.
    """

    adapter: dspy.Adapter | None
    given: frozenset[str] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    binds_an_lm: bool = False
    calls: int = 1

    def inputs(self, target: dspy.Predict) -> list[str]:
        fields = target.signature.input_fields
        return [name for name in fields if self.given is None or name in self.given]

    def call(self, target: dspy.Predict, values: Mapping[str, str] | None = None) -> None:
        """Call that predictor, and no other, with "{question}" for an input named question, and so on."""
        fields = target.signature.input_fields
        inputs = {
            name: dspy.History(messages=[]) if fields[name].annotation is dspy.History else placeholder(name)
            for name in self.inputs(target)
        }
        with dspy.context(adapter=self.adapter, warn_on_type_mismatch=False, trace=None, callbacks=[]):
            target(**{**inputs, **(values or {})}, **self.options)


def rehearse(program: dspy.Module) -> None:
    """Call the program's one reasoning predictor with placeholders, under the adapter that `forward` gives it."""
    dry_run(program).call(find_predictor(program)[0])


def dry_run(
    program: dspy.Module,
    predictor: str | None = None,
    reasoning: str | None = None,
    inputs: Mapping[str, Any] | None = None,
) -> Calling:
    """Run a copy's `forward` with every predictor replaced by a stand-in, and watch how it calls this one."""
    dry = program.deepcopy()
    target, _ = find_predictor(dry, predictor, reasoning)
    catcher, calls, binds_an_lm = _Catcher(None).lm, count(), False
    seen: list[tuple[Any, frozenset[str], dict[str, Any]]] = []

    def stand_in(called: dspy.Predict, **given: Any) -> dspy.Prediction:
        nonlocal binds_an_lm
        in_effect = given.get("lm") or called.lm or dspy.settings.lm
        # A copy of the configured LM, such as dspy.BestOfN makes, has the same engine.
        binds_an_lm |= in_effect is not called.lm and not isinstance(getattr(in_effect, "engine", None), _Catcher)
        if called is target and not seen:
            options: dict[str, Any] = {name: given[name] for name in ("config", "signature", "demos") if name in given}
            seen.append((dspy.settings.adapter, frozenset(given), options))
        if next(calls) > _MOST_DRY_CALLS:
            raise _Reached
        outputs = called.signature.output_fields
        return dspy.Prediction(**{name: blank_value(name, output.annotation) for name, output in outputs.items()})

    for _, each in dry.named_sub_modules(type_=dspy.Predict):
        each.forward = partial(stand_in, each)
    if inputs is None:
        inputs = {name: placeholder(name) for name in _parameters(dry, target)}
    made = len(dry.predictors())
    with suppress(_Reached, Exception), dspy.context(lm=catcher, trace=[], callbacks=[]):
        dry(**inputs)
        made = next(calls)
    adapter, given, options = seen[0] if seen else (dspy.settings.adapter, None, {})
    return Calling(adapter, given, options, binds_an_lm, max(made, 1))


def unsent_request(
    target: dspy.Predict, calling: Calling, lm: dspy.BaseLM | None, values: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """The chat request body that the predictor would send to `lm`. With no LM, the body names no model."""
    copy = target.deepcopy()
    copy.lm = _Catcher(lm).lm
    provider, _, name = copy.lm.model.partition("/")
    try:
        calling.call(copy, values)
    except _Reached as reached:
        body = ChatCompletions(provider, name or provider).body(reached.args[0])
        return {key: value for key, value in body.items() if lm or key != "model"}
    raise BadInput("The predictor made no call to a model, so it has no prompt.")


def slot_names(target: dspy.Predict, calling: Calling, lm: dspy.BaseLM | None) -> tuple[str, ...]:
    """The inputs that can be pasted into the request. Empty if pasting would not give what the adapter sends."""
    template = unsent_request(target, calling, lm)
    fields = target.signature.input_fields
    names = tuple(name for name in calling.inputs(target) if placeholder(name) in last_text(template))
    if any(fields[name].annotation is dspy.History for name in calling.inputs(target)):
        return ()
    values = {name: _AWKWARD.replace("{name}", name) for name in calling.inputs(target)}
    exact = fill(template, {name: values[name] for name in names}) == unsent_request(target, calling, lm, values)
    return names if exact else ()


class _Catcher:
    """An engine with the abilities of `inner_lm`, on which adapters shape their requests, that sends nothing."""

    def __init__(self, inner_lm: dspy.BaseLM | None) -> None:
        self.inner_lm = inner_lm
        for ability in ("supports_reasoning", "supports_function_calling", "supports_response_schema"):
            setattr(self, ability, getattr(inner_lm, ability, False))
        self.supported_params: set[str] = getattr(inner_lm, "supported_params", set())
        self.lm = StoredLM("none/none", self, like=inner_lm)

    def complete(self, request: Request, rollout_id: object = None) -> Response:
        raise _Reached(request)


def _parameters(program: dspy.Module, target: dspy.Predict) -> list[str]:
    _, *parameters = inspect.signature(type(program).forward).parameters.values()
    named = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    return named or [name for name, field in target.signature.input_fields.items() if field.is_required()]


def blank_value(name: str, annotation: Any) -> Any:
    """A value of the right type, so that `forward` gets past the predictor that would have written it."""
    kind = get_origin(annotation) or annotation
    if kind is Literal:
        return get_args(annotation)[0]
    return {int: 1, float: 1.0, bool: True, list: [], dict: {}}.get(kind, placeholder(name))
