"""How each provider and server is told how much to think, as options for a DSPy predictor."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from dspy.lm15 import Request

from stepdial.errors import BadInput, setting
from stepdial.models.dspy_compat import EFFORT_THINKING_BUDGETS, anthropic_adaptive_class
from stepdial.models.verbatim import body_in
from stepdial.models.wire import Api, value_at

Options = dict[str, Any]
NONE, FULL = "none", "full"
EFFORTS = (NONE, "minimal", "low", "medium", "high", "xhigh", "max")
# Keys that DSPy has no name for travel in this option, and join the request's body as they are.
EXTRA = "extra_body"


def _effort(word: str) -> Options:
    return {"reasoning_effort": word}


def _template_switch(thinks: bool, **budgets: int) -> Options:
    return {EXTRA: {"chat_template_kwargs": {"enable_thinking": thinks}, **budgets}}


@dataclass(frozen=True)
class Control:
    """The ways in which one provider can be told to think. One that it lacks is None, and `full` has no budget."""

    place: str
    off: Callable[[], Options] = lambda: _effort(NONE)
    effort: Callable[[str], Options] | None = _effort
    budget: Callable[[int], Options] | None = None
    full: Callable[[], Options] | None = None
    least_budget: int = 1

    def options(self, amount: str) -> Options:
        """The predictor's options for one setting of thinking, such as "low" or "1024"."""
        if amount == NONE:
            return self.off()
        if amount == FULL and self.full:
            return self.full()
        if amount in EFFORTS and self.effort:
            return self.effort(amount)
        if amount.isdecimal() and self.budget and int(amount) >= self.least_budget:
            return self.budget(int(amount))
        budgets = f"budgets of {self.least_budget:,} tokens or more" if self.least_budget > 1 else "token budgets"
        kinds = {"efforts such as low and high": self.effort, budgets: self.budget, FULL: self.full}
        taken = ", ".join([NONE, *(kind for kind, way in kinds.items() if way)])
        raise BadInput(
            f"{self.place} has no thinking setting {amount!r}. Give {setting('thinking')} some of these: {taken}."
        )


def _own_server(place: str, *budget_keys: str, efforts: bool = True) -> Control:
    return Control(
        place,
        off=lambda: (_effort(NONE) if efforts else {}) | _template_switch(False),
        effort=_effort if efforts else None,
        budget=lambda tokens: _template_switch(True, **dict.fromkeys(budget_keys, tokens)),
        full=lambda: _template_switch(True),
    )


_VLLM, _LLAMA_CPP = "thinking_token_budget", "thinking_budget_tokens"
CONTROLS = {
    "openai": Control("OpenAI"),
    "azure": Control("Azure"),
    "anthropic": Control(
        "Anthropic",
        off=lambda: {"thinking": {"type": "disabled"}},
        budget=lambda tokens: {"thinking": {"type": "enabled", "budget_tokens": tokens}},
        full=lambda: {"thinking": {"type": "adaptive"}},
        least_budget=1024,
    ),
    "gemini": Control(
        "Gemini",
        budget=lambda tokens: {EXTRA: {EXTRA: {"google": {"thinking_config": {"thinking_budget": tokens}}}}},
        full=dict,
    ),
    "openrouter": Control(
        "OpenRouter",
        budget=lambda tokens: {EXTRA: {"reasoning": {"max_tokens": tokens}}},
        full=lambda: {EXTRA: {"reasoning": {"enabled": True}}},
    ),
    # Its OpenAI-compatible route turns `reasoning_effort` into `think`, which is on by default.
    "ollama": Control("Ollama", full=dict),
    "vllm": _own_server("vLLM", _VLLM),
    "hosted_vllm": _own_server("vLLM", _VLLM),
    # A bare --base-url may be vLLM or llama.cpp, and each ignores the other's key.
    "server": _own_server("The server", _VLLM, _LLAMA_CPP),
    "hf": _own_server("The in-process model", _VLLM, _LLAMA_CPP, efforts=False),
}
OTHER_PROVIDER = Control("This provider")
# DSPy takes `thinking` as an option only for a model that it knows to be Anthropic's.
_MESSAGES = Control(
    "The Messages API",
    off=lambda: {EXTRA: CONTROLS["anthropic"].options(NONE)},
    budget=lambda tokens: {EXTRA: CONTROLS["anthropic"].options(str(tokens))},
    full=lambda: {EXTRA: CONTROLS["anthropic"].options(FULL)},
    least_budget=CONTROLS["anthropic"].least_budget,
)


def control_for(provider: str, model: str, api: Api) -> Control:
    """How a model is told to think, in the keys of the API that it is asked through."""
    control = CONTROLS.get(provider, OTHER_PROVIDER)
    if api == "messages":
        return replace(_MESSAGES, effort=partial(_claudes_effort, model))
    if api == "responses":
        switches = {EXTRA: control.off().get(EXTRA, {})}
        return replace(control, effort=_nested_effort, off=lambda: with_options(switches, _nested_effort(NONE)))
    return control


def _nested_effort(word: str) -> Options:
    return {EXTRA: {"reasoning": {"effort": word}}}


def _claudes_effort(model: str, word: str) -> Options:
    """An effort in the Messages API. An older Claude has none, and gets the budget that DSPy would give it."""
    if "claude" in model.lower() and not anthropic_adaptive_class(model):
        return _MESSAGES.options(str(EFFORT_THINKING_BUDGETS[word]))
    return with_options(_MESSAGES.options(FULL), {EXTRA: {"output_config": {"effort": word}}})


def with_options(config: Mapping[str, Any], options: Mapping[str, Any]) -> Options:
    """Nested objects are merged, so that a thinking setting keeps the rest of an --extra-body.

    One with another "type" has other keys too, and is replaced.
    """
    merged = dict(config)
    for name, value in options.items():
        both_objects = isinstance(value, dict) and isinstance(merged.get(name), dict)
        is_alike = both_objects and value.get("type") in (None, merged[name].get("type"))
        merged[name] = with_options(merged[name], value) if is_alike else value
    return merged


class Asked(NamedTuple):
    """The thinking that a request asks for."""

    thinks: bool
    budget: int | None = None


def effort_in(body: Mapping[str, Any]) -> str | None:
    """The effort of thinking that a body sets, in any API's spelling. Claude's is that only while it thinks."""
    claudes = value_at(body, "thinking", "type") == "adaptive" and value_at(body, "output_config", "effort")
    return body.get("reasoning_effort") or value_at(body, "reasoning", "effort") or claudes or None


def claudes_thinking_in(body: Mapping[str, Any]) -> str | None:
    """What a body's own "thinking" sets, as --thinking spells it."""
    budget = value_at(body, "thinking", "budget_tokens")
    return str(budget) if budget else {"disabled": NONE, "adaptive": FULL}.get(value_at(body, "thinking", "type"))


def thinking_setting(request: Request) -> str:
    """A request's thinking as --thinking spells it, or "" if it leaves that to the model."""
    asked, reasoning, body = thinking_asked(request), request.config.reasoning, _keys_of(request)
    effort = effort_in(body) or (reasoning and (NONE if reasoning.is_off else reasoning.effort))
    return str(asked.budget or effort or (FULL if asked.thinks else NONE if "thinking" in body else ""))


def asks_to_think(request: Request) -> bool:
    return thinking_asked(request).thinks


def thinking_asked(request: Request) -> Asked:
    """What a request asks for, in any provider's spelling."""
    body, reasoning = _keys_of(request), request.config.reasoning
    at = partial(value_at, body)
    if at("thinking", "type") == "disabled" or at("chat_template_kwargs", "enable_thinking") is False:
        return Asked(False)
    places = [(_VLLM,), (_LLAMA_CPP,), ("thinking", "budget_tokens"), ("reasoning", "max_tokens")]
    places.append((EXTRA, "google", "thinking_config", "thinking_budget"))
    if budget := next((at(*place) for place in places if isinstance(at(*place), int) and at(*place) > 0), None):
        return Asked(True, budget)
    switches = (at("thinking", "type"), at("chat_template_kwargs", "enable_thinking"), at("reasoning", "enabled"))
    has_effort = effort_in(body) not in (None, NONE) or (reasoning is not None and not reasoning.is_off)
    return Asked(any(switches) or has_effort)


def _keys_of(request: Request) -> dict[str, Any]:
    extensions = request.config.extensions or {}
    return {**extensions, **extensions.get(EXTRA, {}), **(body_in(request) or {})}
