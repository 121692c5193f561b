"""The models of a sweep, opened with the reply store and one shared ledger in front of them."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import product
from typing import Any

import dspy
from dspy.lm15 import Request

from programs.prompt_file.file import PromptFile
from stepdial.demos import Demo
from stepdial.errors import BadInput
from stepdial.models.choice import open_model
from stepdial.models.dspy_compat import BaseCallback
from stepdial.models.failures import ThinkingRejected
from stepdial.models.ledger import Ledger
from stepdial.models.limits import OwnLimit
from stepdial.models.model import Model
from stepdial.models.records import CHARACTERS_A_TOKEN
from stepdial.models.store import ReplyStore
from stepdial.models.thinking import EXTRA, asks_to_think
from stepdial.models.wire import Api, fits_messages
from sweeps.callback import Callback
from sweeps.settings import TEMPLATE, Settings
from sweeps.space.dial import THINKING_LIMIT, OwnReasonings, Writers
from sweeps.space.template import Template

DEFAULT_DOLLARS = 5.0
WRITER_LIMIT = 256
REPEAT_TEMPERATURE = 0.7
_NOT_ON_THE_SERVER = ("hf/", "openai/", "azure/", "openrouter/", "anthropic/", "gemini/")


def api_for(file: PromptFile, model: object, base_urls: Sequence[str] = (), chosen: Api | None = None) -> Api:
    """The API to open a prompt file's model with: the one that the user has `chosen`, or else the file's own.

    A body that reads alike in both is a Messages request if it goes to Anthropic, or to a server as a "claude-…".
    """
    own = file.wire.api
    if chosen and own != "completions":
        return chosen
    is_claude = isinstance(model, str) and model.startswith("claude-" if base_urls else "anthropic/")
    is_either = own == "chat" and not file.is_from_a_log and fits_messages({"messages": file.messages, **file.settings})
    return "messages" if is_claude and is_either else own


class _Announcer(BaseCallback):
    def __init__(self, callback: Callback) -> None:
        self._callback = callback

    def on_lm_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        if exception is None:
            self._callback.written()


class Models:
    """Opens a sweep's models, and says how each decodes.

    `tested` are those under test, and `model` is the baseline's. `writer` is None for the template writer.
    """

    def __init__(
        self, settings: Settings, store: ReplyStore, ledger: Ledger, closing: ExitStack, dry_run: bool
    ) -> None:
        self._settings, self._closing = settings, closing
        self.store, self.ledger = store, ledger
        self._shared: dict[str, Any] = {"store": store, "ledger": ledger, "dry_run": dry_run}
        self._shared |= {"concurrency": settings.concurrency, "timeout": settings.timeout}
        self.all: list[Model] = []
        self._is_fresh = False
        self.tested = [
            self.open(name, base_urls=settings.base_urls, api=settings.api, price=price)
            for name, price in ((settings.model, settings.price), *settings.more_models)
        ]
        self.model = self.tested[0]
        self._check_tested()
        self._rivals = list(self.tested)
        for name in settings.rivals:
            rival = open_model(name, base_urls=settings.base_urls, api=settings.api, **self._shared)
            closing.callback(rival.close)
            self._rivals += [rival] * (rival.name != self.model.name)
        self._tell_apart()
        self.writer = self._open_writer()

    def open(self, name: str | dspy.LM | None, **options: Any) -> Model:
        model = open_model(name, **self._shared, **options)
        self._closing.callback(model.close)
        self.all.append(model)
        if self._is_fresh:
            model.keep_apart(self.ledger.run_id)
        return model

    def ask_afresh(self) -> None:
        """Make every model, even one opened later, replay only what was bought under the ledger's run."""
        self._is_fresh = True
        for model in {*self.all, *self._rivals}:
            model.keep_apart(self.ledger.run_id)
        self._tell_apart()

    def own_limit(self, model: Model, limit: int) -> OwnLimit:
        """A token limit of our choosing. It stays within the user's, unless the model only judges."""
        return model.own_limit(limit, self._settings.max_tokens if model in (*self.tested, self.writer) else None)

    def rule_out(self, rejection: ThinkingRejected) -> None:
        """Leave a rejected setting out of the run, or raise the rejection if the run cannot do without it."""
        for model, dial in product(self.tested, self._settings.dials):
            if model.name == rejection.model and dial.can_do_without(
                rejection, model, is_baselines=model is self.model
            ):
                return model.rule_out_thinking(rejection)
        raise rejection

    @property
    def writer_name(self) -> str:
        return self.writer.name if self.writer else TEMPLATE

    def writers(self, sample: OwnReasonings | None = None, callback: Callback | None = None) -> Writers:
        lm = None
        if writer := self.writer:
            limit = self.own_limit(writer, THINKING_LIMIT if self.thinks(writer) else WRITER_LIMIT)
            lm = writer.lm.copy(**self.for_writing(writer, {"max_tokens": limit}))
            if callback:
                lm.callbacks.append(_Announcer(callback))
        return Writers(lm, self._settings.seed, sample)

    def decoding(self, template: Template, demos: Sequence[Demo], model: Model) -> dict[str, Any]:
        """The model's token limit, temperature and extra body, which are the same at every length."""
        settings, thinks = self._settings, self.thinks(model)
        config: dict[str, Any] = {}
        if not template.is_users_own:
            if settings.api in ("responses", "messages"):
                raise BadInput(f"--api {settings.api} is for a --prompt or a log of your own. Give one, or drop it.")
            longest = max((len(demo.reasoning) for demo in demos), default=0) / CHARACTERS_A_TOKEN
            limit = THINKING_LIMIT if thinks else max(model.profile.reply_limit, 4 * round(longest))
            config["max_tokens"] = self.own_limit(model, limit)
            if not thinks:
                config["temperature"] = 0.0
        if settings.repeats > 1 and (model.profile.slow or not thinks) and not model.lm.kwargs.get("temperature"):
            config["temperature"] = REPEAT_TEMPERATURE
        given: dict[str, Any] = {"max_tokens": settings.max_tokens, "temperature": settings.temperature}
        given[EXTRA] = dict(settings.extra_body) if settings.extra_body and model in self.tested else None
        return config | {name: value for name, value in given.items() if value is not None}

    def for_writing(self, model: Model, config: Mapping[str, Any]) -> dict[str, Any]:
        """The decoding with which the model writes demos."""
        for dial in self._settings.dials if model in self.tested else ():
            config = dial.for_writing(config, model)
        return dict(config)

    def thinks(self, model: Model) -> bool:
        return model.is_reasoning or (model in self.tested and any(dial.thinks for dial in self._settings.dials))

    def samples(self, request: Request) -> bool:
        """Whether the model under test may answer this request differently when it is asked again."""
        if self.model.profile.slow:
            return bool(request.config.temperature)
        thinks = self.model.is_reasoning or asks_to_think(request)
        return thinks or request.config.temperature != 0 or self._settings.repeats > 1

    def _check_tested(self) -> None:
        names = [model.name for model in self.tested]
        if twice := [name for name in names if names.count(name) > 1]:
            raise BadInput(f"--model {twice[0]} is given twice. Name each model once.")
        unpriced = [model.name for model in self.tested if model.price is None]
        if 0 < len(unpriced) < len(names):
            raise BadInput(
                f"The price of {unpriced[0]} is unknown, so its cost cannot be set against the others'. Give one "
                "--price IN,OUT for each --model, in the same order."
            )
        if self._settings.extra_body:
            for model in self.tested:
                model.check({EXTRA: dict(self._settings.extra_body)})

    def _tell_apart(self) -> None:
        for model in self.tested:
            model.tell_apart_from(self._rivals)

    def _open_writer(self) -> Model | None:
        name = self._settings.writer
        if name is None:
            # A base model follows no instructions.
            return self.model if self.model.profile.writes_steps and not self.model.takes_text else None
        return None if name == TEMPLATE else self.helper(name)

    def helper(self, name: str | dspy.LM) -> Model:
        """Open a writer or a judge. A name with no known provider is looked for on the --base-url servers."""
        settings = self._settings
        if name in (settings.model, self.model.name) and not self.model.takes_text:
            return self.model
        on_the_server = isinstance(name, str) and not name.startswith(_NOT_ON_THE_SERVER)
        return self.open(name, base_urls=settings.base_urls if on_the_server else ())
