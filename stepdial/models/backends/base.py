"""What lies behind a Model: something that makes one attempt at one request."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from dspy.lm15 import Request, Response

from stepdial.models.dialect import Dialect
from stepdial.models.prices import Price
from stepdial.models.thinking import Control, control_for

if TYPE_CHECKING:
    import dspy

    from stepdial.models.embedded import EmbeddedEngine


@dataclass(frozen=True)
class Profile:
    """How a model is best used, so that a sweep need not know where it runs. The defaults are a server's."""

    # Questions of one prompt to ask together. At 1, a stop at a cap leaves every prompt with the same questions.
    batch: int = 1
    # Whether a sweep is sized by time, and has no waits for replies to fill.
    slow: bool = False
    reply_limit: int = 1024
    writes_steps: bool = True
    # Whether thinking budgets for one question share their work if they are asked together.
    shares_thinking: bool = False


class Delivery(NamedTuple):
    """A response, and which of the model's servers gave it."""

    response: Response
    server: str


class Backend(ABC):
    name: str
    # The model's names in the store. New replies go under the first, and those under the others are its too.
    identities: list[str]
    dialect: Dialect
    concurrency: int
    client_hint: dict[str, Any]
    hosted = False
    profile = Profile()
    price: Price | None = None
    # Seconds for a call when no timeout is given, if the usual default does not suit.
    default_timeout: float | None = None
    embedded: "EmbeddedEngine | None" = None
    inner_lm: "dspy.BaseLM | None" = None

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def send(self, request: Request, timeout: float) -> Delivery:
        """Raises `Transient` if another attempt may work, and a StepdialError if it will not."""

    @property
    def takes_text(self) -> bool:
        return self.dialect.api == "completions"

    @property
    def is_reasoning(self) -> bool:
        return self.dialect.is_reasoning

    @property
    def thinking(self) -> Control:
        return control_for(self.dialect.provider, self.dialect.model, self.dialect.api)

    def check(self, request: Request) -> None:  # noqa: B027
        """Raise BadInput, with no call, if one of the request's settings cannot be sent."""

    def same_requests(self, request: Request) -> list[Request]:
        """Other requests that reach the provider as this one does, and whose stored replies are therefore its too."""
        return []

    def within_limit(self, request: Request) -> Request:
        """The request in a form whose `max_tokens` is all that the provider may write."""
        return request

    def abort(self) -> None:  # noqa: B027
        """Stop the work in progress, if that loses nothing paid for."""

    def close(self) -> None:  # noqa: B027
        """Free the connections or the memory that the backend owns."""
