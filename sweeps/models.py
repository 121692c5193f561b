"""The models of a sweep, opened with the reply store and one shared ledger in front of them."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import dspy

from stepdial.errors import BadInput
from stepdial.models.choice import open_model
from stepdial.models.ledger import Ledger
from stepdial.models.model import Model
from stepdial.models.records import CHARACTERS_A_TOKEN
from stepdial.models.store import ReplyStore
from sweeps.settings import TEMPLATE, Settings
from sweeps.subject import Subject

DEFAULT_DOLLARS = 5.0
EMBEDDED_REPLY_TOKENS = 512
SERVED_REPLY_TOKENS = 1024
REASONING_REPLY_TOKENS = 16000
WRITER_REPLY_TOKENS = 256
REPEAT_TEMPERATURE = 0.7
_NOT_ON_THE_SERVER = ("hf/", "openai/", "azure/", "openrouter/", "anthropic/", "gemini/")


class Models:
    """`writer` is None for the template writer."""

    def __init__(
        self, settings: Settings, store: ReplyStore, ledger: Ledger, closing: ExitStack, dry_run: bool
    ) -> None:
        self._settings, self._closing = settings, closing
        self.store, self.ledger = store, ledger
        self._shared: dict[str, Any] = {"store": store, "ledger": ledger, "dry_run": dry_run}
        self._shared |= {"concurrency": settings.concurrency, "timeout": settings.timeout}
        self.all: list[Model] = []
        self.model = self.open(settings.model, base_urls=settings.base_urls, api=settings.api, price=settings.price)
        self.writer = self._open_writer()
        if settings.efforts and self.model.embedded:
            raise BadInput("--reasoning-effort needs a hosted or served reasoning model. Drop it, or change --model.")

    def open(self, name: str | dspy.LM | None, **options: Any) -> Model:
        model = open_model(name, **self._shared, **options)
        self._closing.callback(model.close)
        self.all.append(model)
        return model

    def _open_writer(self) -> Model | None:
        settings, name = self._settings, self._settings.writer
        if name is None:
            # A small model writes poor steps slowly, and a base model follows no instructions.
            return None if self.model.embedded or self.model.takes_text else self.model
        if name == TEMPLATE:
            return None
        if name in (settings.model, self.model.name) and not self.model.takes_text:
            return self.model
        on_the_server = isinstance(name, str) and not name.startswith(_NOT_ON_THE_SERVER)
        return self.open(name, base_urls=settings.base_urls if on_the_server else ())

    def writer_lm(self) -> dspy.LM | None:
        if self.writer is None:
            return None
        return self.writer.lm.copy(
            max_tokens=REASONING_REPLY_TOKENS if self.thinks(self.writer) else WRITER_REPLY_TOKENS
        )

    def decoding(self, subject: Subject, model: Model) -> dict[str, Any]:
        """The same at every length. The token limit is generous, as a tight one would punish the longer prompts."""
        settings = self._settings
        config: dict[str, Any] = {}
        if not subject.brings_own_decoding:
            longest = max((len(demo.reasoning) for demo in subject.splits.demos), default=0) / CHARACTERS_A_TOKEN
            least = EMBEDDED_REPLY_TOKENS if model.embedded else SERVED_REPLY_TOKENS
            config["max_tokens"] = REASONING_REPLY_TOKENS if self.thinks(model) else max(least, 4 * round(longest))
            if not self.thinks(model):
                config["temperature"] = 0.0
        if settings.repeats > 1 and not self.thinks(model) and not model.lm.kwargs.get("temperature"):
            config["temperature"] = REPEAT_TEMPERATURE
        given = {"max_tokens": settings.max_tokens, "temperature": settings.temperature}
        return config | {name: value for name, value in given.items() if value is not None}

    def thinks(self, model: Model) -> bool:
        return model.is_reasoning or (model is self.model and bool(self._settings.efforts))
