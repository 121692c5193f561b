"""What a model is doing at one moment, for a display of progress."""

from typing import NamedTuple


class TokensDone(NamedTuple):
    """The work of a model in process since it was opened. A prefix that prompts share is read once."""

    read: int
    written: int
    # An estimate of how many whole replies the work on the unfinished ones comes to.
    part_replies: float


class Activity(NamedTuple):
    calls: int = 0
    # How long the calls have been in flight with none answered.
    silent_seconds: float = 0.0
    # What holds the calls up, in words that follow "waiting for". None while replies are coming.
    waiting_for: str | None = None
    # A server says nothing of a reply until it is whole.
    tokens: TokensDone | None = None
