"""Errors that a user can act on. Each message names the cause and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager

_are_flags = False


class StepdialError(Exception):
    """Base of the errors that the command line prints as one message, with no traceback."""

    exit_status = 1


class BadInput(StepdialError, ValueError):
    """A file, flag or argument cannot be used as given."""

    exit_status = 2


class NoAnswers(BadInput):
    """A sheet has questions, and no column of answers."""


class ModelError(StepdialError):
    """The model cannot be loaded or reached, or refuses every call."""


class StorageError(StepdialError):
    """The reply store or the run folder cannot be read or written."""


def setting(name: str, value: object = None) -> str:
    """A setting as the user would write it: `--max-cost 5` on the command line, and `max_cost=5` in Python."""
    if _are_flags:
        return f"--{name.replace('_', '-')}" + ("" if value is None or value is True else f" {value}")
    if value is None:
        return f"`{name}`"
    return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"


@contextmanager
def settings_as_flags() -> Iterator[None]:
    """Spell settings for the command line. It holds for the whole process, as worker threads raise errors too."""
    global _are_flags
    before, _are_flags = _are_flags, True
    try:
        yield
    finally:
        _are_flags = before


def first_line(error: BaseException) -> str:
    """What a library's error says, short enough to quote within a sentence."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
