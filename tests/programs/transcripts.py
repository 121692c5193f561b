"""Reading a transcript back, to show that it loses nothing."""

import re

_ROLE = "system|developer|user|assistant"
_ESCAPED = re.compile(rf"^\\(\\*### (?:{_ROLE}))$", re.MULTILINE)
_HEADING = re.compile(rf"(?:\A|\n\n)### ({_ROLE})\n")


def read_transcript(text: str) -> list[dict[str, str]]:
    """The messages of a transcript with headings."""
    _, *parts = _HEADING.split(text)
    turns = zip(parts[::2], parts[1::2], strict=True)
    return [{"role": role, "content": _ESCAPED.sub(r"\1", content)} for role, content in turns]
