"""The settings that a model turns down. Each is remembered for the other settings that it came with, and no more."""

from dspy.lm15 import Request

from stepdial.digest import digest
from stepdial.models.store import ReplyStore
from stepdial.models.verbatim import LIMITS, body_in


def settings_of(request: Request) -> str:
    """A name for all of a request that a model could object to, apart from its text and its size."""
    config = request.config
    written = body_in(request) or config.extensions or {}
    others = {key: value for key, value in written.items() if key not in ("messages", "seed", *LIMITS)}
    sampling = config.temperature, config.top_p, config.top_k, bool(config.stop)
    return digest([sampling, config.reasoning, bool(config.response_format), bool(request.tools), others])


class Rejections:
    def __init__(self, store: ReplyStore, identity: str) -> None:
        self._store, self._subject = store, f"rejected by {identity}"
        self._known: dict[str, frozenset[str]] = {}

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
        self._known[settings] = self.of(request) | {setting}
