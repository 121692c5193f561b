"""The embedded engine as a backend."""

from dspy.lm15 import Request, Response

from stepdial.models.backend import Backend
from stepdial.models.embedded import DEFAULT_MODEL, EmbeddedEngine
from stepdial.models.prices import FREE
from stepdial.models.wire import Api, Dialect


class InProcess(Backend):
    embedded: EmbeddedEngine
    price = FREE

    def __init__(self, model: str | None, api: Api) -> None:
        model = model or DEFAULT_MODEL
        self.embedded = EmbeddedEngine(model, raw_text=api == "completions")
        self.name = f"hf/{model}"
        self.dialect = Dialect("hf", model, api)
        self.concurrency = self.embedded.concurrency
        self.client_hint = {"base_url": None, "key_variable": None, "provider": "hf"}

    def identities(self) -> list[str]:
        return [self.embedded.identity]

    def describe(self) -> str:
        return self.embedded.describe()

    @property
    def takes_text(self) -> bool:
        return super().takes_text or not self.embedded.has_chat_template

    def send(self, request: Request, timeout: float) -> Response:
        return self.embedded.complete(self.dialect.fit(request))

    def abort(self) -> None:
        self.embedded.abort()

    def close(self) -> None:
        self.embedded.close()
