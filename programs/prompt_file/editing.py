"""Saving a prompt file with other turns and settings, in its own format, template syntax and layout."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from programs.prompt_file.file import PromptFile
from programs.prompt_file.formats.base import Path, with_values
from stepdial.text.objects import with_strings

ROLE: Path = ("role",)


class Turn(NamedTuple):
    """A copy of the file's message number `source`, with new values at these paths. Their strings are Jinja."""

    source: int
    values: Mapping[Path, Any]


def with_turns(file: PromptFile, turns: Sequence[Turn], settings: Mapping[str, Any]) -> PromptFile:
    """The file with these turns, and with those of the settings that it has a place for.

    Where it has no place for turns, new demos go before the question in its one text.
    """
    own = file.format.wire.messages(file.format.body)
    messages = [
        with_values(own[source], with_strings(dict(values), file.syntax.from_jinja)) for source, values in turns
    ]
    return file.with_text(file.format.saved_with(messages, [turn.source for turn in turns], settings))
