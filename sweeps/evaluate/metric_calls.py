"""Putting the reply store and the caps in front of the models that a user's metric asks, and foreseeing its calls."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import dspy
from dspy.lm15 import Request, Response

from programs.rehearsal import blank_value
from stepdial.models.dspy_compat import BaseCallback
from stepdial.models.failures import UnreadableGrade
from stepdial.models.lm import StoredLM, running_trace
from stepdial.models.model import Model
from stepdial.models.records import request_content
from sweeps.evaluate.scorer import JudgeCall
from sweeps.models import Models

USUAL_JUDGEMENT_TOKENS = 150
_MOST_FORESEEN = 20


class _RehearsalOver(BaseException):
    """Ends a rehearsal. It is no Exception, so that it passes through the metric's and DSPy's handlers."""


class MetricCalls:
    """Routes a metric's calls to our models. Each opens on first use, so an unused LM needs no key and no price.

    `escaping` names an LM that a rehearsal saw called out of reach: directly, from a function's own variables.
    """

    def __init__(self) -> None:
        self._configured_lm, self._adapter = dspy.settings.lm, dspy.settings.adapter
        self._models: Models | None = None
        self._relays: dict[object, _Relay] = {}
        self._lock = threading.RLock()
        self.foreseen: list[JudgeCall] | None = None
        self.escaping: str | None = None

    def attach(self, models: Models, metric: Any) -> Any:
        """Return the metric to call. A module that holds LMs is copied, and the copy holds their stand-ins."""
        self._models = models
        if not (isinstance(metric, dspy.Module) and any(_held_lms(metric))):
            return metric
        copy = metric.deepcopy()
        for (_, _, lm), (holder, name, _) in zip(_held_lms(metric), list(_held_lms(copy)), strict=True):
            setattr(holder, name, self.stored(lm))
        return copy

    @contextmanager
    def routed(self) -> Iterator[None]:
        """Give the metric the configured LM, whichever the program ran under, or else the one under test."""
        lm = self._configured_lm or (self._models and self._models.model.lm)
        adapter = _Rerouting(self, self._adapter or dspy.XMLAdapter(use_native_function_calling=True))
        with dspy.context(lm=lm and self.stored(lm), adapter=adapter):
            yield

    @contextmanager
    def rehearsed(self) -> Iterator[list[JudgeCall]]:
        """List the metric's calls instead of sending them. A predictor gets blank outputs."""
        self.foreseen = []
        try:
            with suppress(_RehearsalOver), dspy.context(callbacks=[_EscapeWatch(self)], trace=None):
                yield self.foreseen
        finally:
            self.foreseen = None

    def stored(self, lm: dspy.BaseLM) -> dspy.BaseLM:
        if (models := self._models) is None or isinstance(getattr(lm, "engine", None), _Relay):
            return lm
        # A metric may make its LM anew on every call.
        key = (lm.model, repr(sorted(lm.kwargs.items()))) if type(lm) is dspy.LM else id(lm)
        with self._lock:
            if key not in self._relays:
                model = lm.engine if isinstance(lm, StoredLM) else None
                self._relays[key] = _Relay(self, lm, lambda: model or models.helper(lm))
            return self._relays[key].lm

    def foresee(self, model: Model, text: str) -> None:
        assert self.foreseen is not None
        self.foreseen.append(JudgeCall(model, model.count_tokens(text), USUAL_JUDGEMENT_TOKENS))
        if len(self.foreseen) >= _MOST_FORESEEN:
            raise _RehearsalOver


class _Relay:
    """An engine with the abilities of an LM, which passes each request to that LM's model."""

    def __init__(self, calls: MetricCalls, lm: dspy.BaseLM, open_model: Callable[[], Model]) -> None:
        self._calls, self._open_model, self._lock = calls, open_model, threading.Lock()
        self._model: Model | None = None
        self._like = lm
        self.inner_lm = lm.engine.inner_lm if isinstance(lm, StoredLM) else lm
        self.lm = StoredLM(lm.model, self, like=lm)

    def __getattr__(self, ability: str) -> Any:
        if not ability.startswith("support"):
            raise AttributeError(ability)
        return getattr(self._like, ability)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @property
    def model(self) -> Model:
        with self._lock:
            self._model = self._model or self._open_model()
            return self._model

    def complete(self, request: Request, rollout_id: object = None) -> Response:
        if self._calls.foreseen is not None:
            self._calls.foresee(self.model, str(request_content(request)))
            raise _RehearsalOver
        return self.model.complete(request, rollout_id)


class _Rerouting:
    """Stands in for an adapter, since every predictor hands its LM to one, however it came by that LM."""

    def __init__(self, calls: MetricCalls, adapter: dspy.Adapter) -> None:
        self._calls, self._adapter = calls, adapter

    def __call__(self, lm: dspy.BaseLM, **asked: Any) -> list[dict[str, Any]]:
        lm, signature = self._calls.stored(lm), asked["signature"]
        if self._calls.foreseen is not None:
            prompt = self._adapter.format(signature, asked["demos"], asked["inputs"])
            self._calls.foresee(lm.engine.model, str(prompt))
            return [{name: blank_value(name, field.annotation) for name, field in signature.output_fields.items()}]
        try:
            return self._adapter(lm, **asked)
        except dspy.AdapterParseError:
            trace = running_trace()
            trace.failure = trace.failure or UnreadableGrade(
                f"The reply of {lm.model} to the metric could not be parsed."
            )
            raise

    async def acall(self, lm: dspy.BaseLM, **asked: Any) -> list[dict[str, Any]]:
        return self(lm, **asked)


class _EscapeWatch(BaseCallback):
    def __init__(self, calls: MetricCalls) -> None:
        self._calls = calls

    def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        if not isinstance(instance, StoredLM):
            self._calls.escaping = instance.model
            raise _RehearsalOver


def _held_lms(metric: dspy.Module) -> Iterator[tuple[Any, str, dspy.BaseLM]]:
    for _, part in metric.named_sub_modules():
        yield from ((part, name, value) for name, value in vars(part).items() if isinstance(value, dspy.BaseLM))
