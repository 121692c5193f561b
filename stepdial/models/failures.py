"""Why a call, or one attempt at it, has no reply. None of these is a wrong answer."""

from typing import TYPE_CHECKING, Literal

from stepdial.errors import ModelError, StepdialError, setting

if TYPE_CHECKING:
    from dspy.lm15 import Response

Cap = Literal["calls", "cost", "minutes"]


class PromptTooLong(StepdialError):
    """The prompt and its reply do not fit the model's context window."""


class Aborted(StepdialError):
    """The run is stopping, so the call was not made or not finished."""


class CallFailed(StepdialError):
    """The retries for this one call are used up. Other calls may still succeed."""


class Refused(StepdialError):
    """A content filter refused this prompt. Unless the filter is known to relent, the refusal is stored."""


class UnreadableGrade(StepdialError):
    """A judge replied, but with no grade that could be read."""


class BudgetSpent(StepdialError):
    """The call would pass a cap, so it was not made."""

    def __init__(self, cap: Cap) -> None:
        super().__init__(f"The budget is spent. Raise {setting(f'max_{cap}')} and run the same command to go on.")
        self.cap: Cap = cap


class Transient(Exception):
    """One attempt failed and the next may not. It never leaves the model layer.

    `billed` is a response that had token counts and no reply. `hand_over` says that another server is ready.
    """

    def __init__(
        self,
        kind: Literal["rate_limit", "no_capacity", "unreachable", "unavailable", "timeout", "garbled", "flagged"],
        message: str,
        *,
        retry_after: float | None = None,
        billed: "Response | None" = None,
        hand_over: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.billed = billed
        self.hand_over = hand_over


class Rejected(ModelError):
    """The server will not take this request. `setting` is the culprit, if it is one that a call can do without."""

    def __init__(self, message: str, setting: str | None = None) -> None:
        super().__init__(message)
        self.setting = setting


class ThinkingRejected(Rejected):
    """The server may object to how much it was asked to think. `said` is its reason.

    The model that was asked fills in its name and the `thinking` of the request.
    """

    model = thinking = ""

    def __init__(self, message: str, said: str) -> None:
        super().__init__(message)
        self.said = said


class NotStored(BaseException):
    """Only stored replies were wanted. Not an Exception, so that it passes through a program's and DSPy's handlers."""


def cause_of(error: BaseException) -> BaseException:
    """The stepdial error that DSPy wrapped in one of its own, or the error itself if it wraps none."""
    seen: set[int] = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        if isinstance(link, StepdialError):
            return link
        seen.add(id(link))
        link = link.__cause__ or link.__context__
    return error
