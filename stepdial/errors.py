"""Errors that a user can act on. Each message names the cause and the fix."""


class StepdialError(Exception):
    """Base of the errors that the command line prints as one message, with no traceback."""

    exit_status = 1


class BadInput(StepdialError, ValueError):
    """A file, flag or argument cannot be used as given."""

    exit_status = 2


class ModelError(StepdialError):
    """The model cannot be loaded or reached, or refuses every call."""


class StorageError(StepdialError):
    """The reply store or the run folder cannot be read or written."""


def first_line(error: BaseException) -> str:
    """What a library's error says, short enough to quote within a sentence."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
