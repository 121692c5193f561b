"""Which settings a model accepts, as its name and its rejections show."""

import re
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

from dspy.lm15 import Request, Response

from stepdial.digest import digest
from stepdial.models.store import ReplyStore
from stepdial.models.thinking import asks_to_think
from stepdial.models.verbatim import LIMITS, body_in, wire_in
from stepdial.models.wire import WIRE_FORMATS, Api, WireFormat

SAMPLING = frozenset({"temperature", "top_p", "top_k"})

_OPENAI_REASONING = re.compile(r"(^|/)(o[1-9](-|$)|gpt-[5-9](?![\d.]*-chat)(?!\d))")
_OTHER_REASONING = re.compile(
    r"gpt-oss|deepseek-r1|qwq|qwen-?3(?!.*(instruct|coder))|magistral|gemini-(2\.5|[3-9])|grok-(3-mini|[4-9])"
    r"|thinking|reason(er|ing)"
)


def reasons(model: str) -> bool:
    """Whether the name is that of a model that thinks before it answers, even when not asked to."""
    name = model.lower()
    known = _OPENAI_REASONING.search(name) or _OTHER_REASONING.search(name)
    return bool(known) and "non-reasoning" not in name


def settings_of(request: Request) -> str:
    """A digest of what a model could object to in a request, apart from its text and its size."""
    config = request.config
    written = body_in(request) or config.extensions or {}
    others = {key: value for key, value in wire_in(request).settings(written).items() if key not in ("seed", *LIMITS)}
    sampling = config.temperature, config.top_p, config.top_k, bool(config.stop)
    return digest([sampling, config.reasoning, bool(config.response_format), bool(request.tools), others])


class Rejections:
    """The settings that a model has turned down. Each is remembered only for the other settings that it came with."""

    def __init__(self, store: ReplyStore, identity: str) -> None:
        self._store, self._subject = store, f"rejected by {identity}"
        self._known: dict[str, frozenset[str]] = {}
        self._learning = threading.Lock()

    def of(self, request: Request) -> frozenset[str]:
        """The settings to leave out of this request."""
        settings = settings_of(request)
        if settings not in self._known:
            # The name that a model wants for the limit is the same in every request.
            renamed = {"max_tokens"}.intersection(self._store.recall(self._subject))
            self._known.setdefault(settings, frozenset({*renamed, *self._store.recall(f"{self._subject} {settings}")}))
        return self._known[settings]

    def learn(self, request: Request, setting: str) -> None:
        settings = settings_of(request)
        self._store.remember(self._subject if setting == "max_tokens" else f"{self._subject} {settings}", setting)
        with self._learning:
            self._known[settings] = self.of(request) | {setting}


@dataclass
class Dialect(ABC):
    """How one model at one provider wants its requests, and how it answers."""

    provider: str
    model: str
    api: Api = "chat"
    rejections: Rejections | None = None
    thinks_unasked: bool = False

    @property
    def wire(self) -> WireFormat:
        return WIRE_FORMATS[self.api]

    @abstractmethod
    def body(self, request: Request) -> dict[str, Any]:
        """The JSON to post."""

    @abstractmethod
    def error_in(self, body: dict[str, Any]) -> Any:
        """The error that a response with a status of 200 reports, if there is one."""

    @abstractmethod
    def read(self, body: dict[str, Any]) -> Response:
        """The reply in a response's JSON."""

    @property
    def is_reasoning(self) -> bool:
        return self.api != "completions" and reasons(self.model)

    @property
    def is_openai_reasoning(self) -> bool:
        return bool(_OPENAI_REASONING.search(self.model.lower()))

    def rejected(self, request: Request) -> frozenset[str]:
        return self.rejections.of(request) if self.rejections else frozenset()

    def fit(self, request: Request) -> Request:
        """The request without the settings that this model refuses."""
        config, name = request.config, self.model.lower()
        thinks = asks_to_think(request)
        unwanted = set(self.rejected(request))
        # From GPT-5.1 on, OpenAI takes them while thinking is off. A model that does not says so, and goes without.
        is_off = config.reasoning is not None and config.reasoning.is_off
        if (self.is_openai_reasoning and not is_off) or (thinks and "claude" in name):
            unwanted |= SAMPLING
        if thinks or self.is_reasoning or self.thinks_unasked:
            unwanted.add("stop")  # Where it is accepted, it can fire inside the thinking.
        if self.api == "responses":
            unwanted.add("stop")  # That API has none, so the reply is cut when it has come.
        changes: dict[str, Any] = dict.fromkeys(unwanted & SAMPLING)
        stop = () if "stop" in unwanted else config.stop
        if "claude" in name:
            stop = tuple(text for text in stop if text.strip())
        if self.provider in ("openai", "azure"):
            stop = stop[:4]
        if changes or stop != config.stop:
            return replace(request, config=replace(config, stop=stop, **changes))
        return request
