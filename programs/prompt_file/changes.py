"""What one prompt changes in another, message by message, for a person to apply to their code."""

import json
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher, unified_diff
from typing import Any

from programs.prompt_file.file import PromptFile
from programs.prompt_file.jinja import escaped
from programs.transcript import text_of

_Message = Mapping[str, Any]


def changes(old: PromptFile, new: PromptFile, settings: Mapping[str, Any]) -> list[str]:
    """A heading for each message and setting that changes, and its lines. `settings` are all that `new` is sent with.

    Messages are numbered as they are in `old`, and shown as the model reads them, since JSON has each on one line.
    """
    lines = []
    for before, after, place in _paired(old.messages, new.messages):
        if before is None:
            where = f"after {_name(old, place - 1)}" if place else "at the start"
            heading = f"A new message ({after['role']}), {where}:" if after else ""
        else:
            name = _name(old, place)
            heading = f"{name[0].upper()}{name[1:]}{':' if after else ' is taken out:'}"
        if diff := list(unified_diff(_lines(before), _lines(after), lineterm="", n=1))[3:]:
            lines += [heading, *("…" if line.startswith("@@") else line for line in diff)]
    ours, theirs = {"model": old.model, **old.settings}, {"model": new.model, **settings}
    for name in (name for name in ours | theirs if ours.get(name) != theirs.get(name)):
        sides = (("-", ours.get(name)), ("+", theirs.get(name)))
        values = (sign + json.dumps(value, ensure_ascii=False) for sign, value in sides if value is not None)
        lines += [f"The setting {name}:", *values]
    return lines


def _paired(old: Sequence[_Message], new: Sequence[_Message]) -> Iterator[tuple[_Message | None, _Message | None, int]]:
    """Each message that changes, with what it becomes and its place in `old`. None stands for no message."""
    ours, theirs = ([json.dumps(message) for message in side] for side in (old, new))
    for _, start, end, new_start, new_end in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        waiting = list(new[new_start:new_end])
        for place in range(start, end):
            is_edited = waiting and waiting[0]["role"] == old[place]["role"]
            yield old[place], waiting.pop(0) if is_edited else None, place
        yield from ((None, message, end) for message in waiting)


def _name(file: PromptFile, place: int) -> str:
    """A message by its number in the request's list, or by its key if it stands beside that."""
    places = file.wire.places(file.body)
    if len(places[place]) == 1:
        return f'the request\'s "{places[place][0]}"'
    return f"message {places[place][1] + 1} ({file.messages[place]['role']})"


def _lines(message: _Message | None) -> list[str]:
    if message is None:
        return []
    rest = {key: value for key, value in message.items() if key != "role" and value}
    return (text_of(message) or json.dumps(rest, ensure_ascii=False)).replace(escaped("{{")[:-1], "{").split("\n")
