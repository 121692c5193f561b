"""The named sections of a prompt's text: elements in tags, and what follows a label or a heading."""

import re
from typing import NamedTuple

from programs.prompt_file.names import plain_name

Span = tuple[int, int]

_NAME = r"[^\W\d_][\w #()'-]{0,30}?"
_LABEL = re.compile(
    rf"[ \t>]*+(?P<label>(?:(?:[-*+•]|\d+[.)]) +)?(?:(?:#+ +)?\**(?P<colon>{_NAME})\**:(?!//)\**"
    rf"|(?:#+ +\**|\*\*|\[)(?P<heading>{_NAME})[*\]]*(?=[ \t]*$)))",
    re.MULTILINE,
)
_OPENS_A_LINE = re.compile(f"^{_LABEL.pattern}", re.MULTILINE)
_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[^\W\d][\w.-]*+)(?:\s[^<>]*+)?(?<!/)>")


class TextSection(NamedTuple):
    """`inside` is its text without the label or the tags. That of a label runs to the next section."""

    name: str
    start: int
    inside: Span
    end: int
    is_tag: bool = False


def sections(text: str, start: int = 0, end: int | None = None) -> list[TextSection]:
    """The outermost sections between two places, in order."""
    end = len(text) if end is None else end
    found: list[TextSection] = []
    at = start
    for element in [*_elements(text, start, end), None]:
        limit = element.start if element else end
        # The first label may share its line with a tag around it.
        first = [label] if at == start and (label := _LABEL.match(text, at, limit)) else []
        labels = [*first, *_OPENS_A_LINE.finditer(text, first[0].end() if first else at, limit)]
        for label, following in zip(labels, [*(each.start() for each in labels[1:]), limit], strict=False):
            inside, name = trimmed(text, label.end(), following), plain_name(label["colon"] or label["heading"])
            found.append(TextSection(name, label.start("label"), inside, max(label.end(), inside[1])))
        if element:
            found.append(element)
            at = element.end
    return found


def opening_name(line: str) -> str | None:
    """The name on a line that has a label or an opening tag, and nothing else."""
    if label := _LABEL.fullmatch(line.rstrip()):
        return plain_name(label["colon"] or label["heading"])
    tag = _TAG.fullmatch(line.strip())
    return plain_name(tag["name"]) if tag and not tag["closes"] else None


def enclosure_end(text: str, start: int, end: int) -> int:
    """Where a tag that was opened before `start` closes, or else `end`."""
    closings = (tag for tag in _TAG.finditer(text, start, end) if tag["closes"])
    return next((tag.start() for tag in closings if text.find(f"<{tag['name']}", start, tag.start()) < 0), end)


def trimmed(text: str, start: int, end: int) -> Span:
    """The span without the white space at its ends."""
    inside = text[start:end]
    start += len(inside) - len(inside.lstrip()) if inside.strip() else 0
    return start, start + len(inside.strip())


def _elements(text: str, start: int, end: int) -> list[TextSection]:
    """A prompt is no XML document: a tag that is only spoken of is never closed, and is passed over."""
    opened: dict[str, list[re.Match[str]]] = {}
    found: list[TextSection] = []
    for tag in _TAG.finditer(text, start, end):
        if not tag["closes"]:
            opened.setdefault(tag["name"], []).append(tag)
        elif opened.get(tag["name"]):
            first = opened[tag["name"]].pop()
            while found and found[-1].end > first.start():
                found.pop()
            found.append(
                TextSection(plain_name(tag["name"]), first.start(), (first.end(), tag.start()), tag.end(), True)
            )
    return [each._replace(inside=trimmed(text, *each.inside)) for each in found]
