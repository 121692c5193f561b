"""Why one call has no reply. None of these is a wrong answer, and none means that the model is unusable."""

from typing import Literal

from stepdial.errors import StepdialError

Cap = Literal["calls", "cost", "minutes"]


class PromptTooLong(StepdialError):
    """The prompt and its reply do not fit the model's context window."""


class Aborted(StepdialError):
    """The run is stopping, so the call was not made or not finished."""


class CallFailed(StepdialError):
    """The retries for this one call are used up. Other calls may still succeed."""


class Refused(StepdialError):
    """A content filter refused this prompt. The refusal is stored, so asking again is free and gives the same."""


class BudgetSpent(StepdialError):
    """The call would pass a cap, so it was not made."""

    def __init__(self, cap: Cap, message: str | None = None) -> None:
        super().__init__(message or f"The budget is spent. Raise --max-{cap} and run the same command to go on.")
        self.cap: Cap = cap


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
