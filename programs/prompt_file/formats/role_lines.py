"""A text whose messages each follow a line such as `user:`, as in Prompty and prompt flow."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from programs.prompt_file import jinja
from programs.prompt_file.formats.base import FileFormat, Message
from programs.prompt_file.formats.front_matter import EXAMPLES, FrontMatter
from programs.prompt_file.formats.refused import cannot_send

_ROLE_LINE = re.compile(
    r"^[^\S\n]*+#?[^\S\n]*+(system|developer|user|assistant|function|tool)(\[[^\n]*\])?[^\S\n]*+:[^\S\n]*+$",
    re.IGNORECASE | re.MULTILINE,
)
_FRONT_MATTER = re.compile(r"\s*+---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# A prompt may also open with a rule, and then a label such as "Text:".
_OPENS_WITH_A_KEY = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+ *[a-z$][\w-]*:")
_COMMENTS = re.compile(r"(?:\s|\{#.*?#\})*+", re.DOTALL)
_TAGS = re.compile(r"(?:\s|\{#.*?#\}|\{%.*?%\})*+", re.DOTALL)
_NOT_TEXT = re.compile(r"!\[[^\]\n]*\]\([^)\n]+\)|\A#{0,2} ?(?:name|tool_calls) ?:[ \t]*\n")
_VARIABLE_ROLE = re.compile(r"^#? ?\{\{[^{}\n]*role[^{}\n]*\}\} ?: *$", re.MULTILINE)


class _Section(NamedTuple):
    """A message, whose role line is at `start`. It has none if its `content` starts there."""

    role: str
    start: int
    content: int
    end: int


class RoleLinesFile(FileFormat):
    prose = EXAMPLES

    def __init__(self, name: str, text: str) -> None:
        self.text, self.matter_at = text, _front_matter(name, text)
        is_prompty = name.endswith(".prompty")
        self.matter = FrontMatter(self.matter_at[1] if self.matter_at else "", is_prompty)
        self.data = self.matter.data
        self.sections = self._sections(self.matter_at.end() if self.matter_at else 0)
        messages = [{"role": each.role, "content": text[each.content : each.end]} for each in self.sections]
        self.body = {**self.matter.settings, "messages": messages}
        if self.matter.is_prompty:
            self.engine = "jinja"
        elif not self.matter_at and (name.endswith(".jinja2") or any("{%" in each["content"] for each in messages)):
            self.engine = "prompt flow"

    def sent(self, messages: list[Message]) -> list[Message]:
        return [message | {"content": message["content"].strip()} for message in messages]

    def check(self) -> None:
        super().check()
        texts = [message["content"] for message in self.body["messages"]]
        if _VARIABLE_ROLE.search(self.text) or (
            jinja.is_whole(" ".join(texts)) and not all(map(jinja.is_whole, texts))
        ):
            raise cannot_send("Its turns are made by a loop or a condition")
        if found := next(filter(None, map(_NOT_TEXT.search, texts)), None):
            raise cannot_send(f"One of its messages has more than text, at {found[0].strip()[:60]!r}")

    def saved_with(self, messages: Sequence[Message], sources: Sequence[int], settings: Mapping[str, Any]) -> str:
        text, sections, written = self.text, self.sections, []
        for message, source in zip(messages, sources, strict=True):
            own, role = sections[source], message["role"]
            line = text[own.start : own.content]
            if role != own.role:
                line = re.sub("[a-z]+", role.title() if line.istitle() else role, line.lower(), count=1)
            # The libraries look for role lines after Jinja has run, so no escape could keep one in a demo.
            content = _ROLE_LINE.sub(lambda found: found[0].replace(found[1], f'"{found[1]}"', 1), message["content"])
            written += [text[sections[source - 1].end : own.start] if source else "\n\n", line + content.strip()]
        top = text[: sections[0].start]
        if self.matter_at:
            top = top[: self.matter_at.start(1)] + self.matter.saved_with(settings) + top[self.matter_at.end(1) :]
        return top + "".join(written[1:]) + text[sections[-1].end :]

    def _sections(self, start: int) -> list[_Section]:
        text, sections = self.text, []
        lines = list(_ROLE_LINE.finditer(text, start))
        if other := next((line for line in lines if line[2] or line[1].lower() in ("function", "tool")), None):
            raise cannot_send(f"It has the role line {other[0].strip()[:60]!r}")
        ends = [*(line.start() for line in lines), len(text)]
        if not _COMMENTS.fullmatch(text, start, ends[0]):
            first = ends[0] - len(text[start : ends[0]].lstrip())
            role = "system" if lines or self.matter.is_prompty else "user"
            sections.append(_Section(role, first, first, len(text[: ends[0]].rstrip())))
        for line, end in zip(lines, ends[1:], strict=True):
            if (content := text[line.end() : end]).strip():
                span = end - len(content.lstrip()), line.end() + len(content.rstrip())
                sections.append(_Section(line[1].lower(), line.start(), *span))
        return sections


def has_role_lines(name: str, text: str) -> bool:
    """Whether the text is a chat. One that only ends in a cue for the assistant is a transcript in one message."""
    if name.endswith(".prompty") or _front_matter(name, text):
        return True
    lines = list(_ROLE_LINE.finditer(text))
    if not (lines and _TAGS.fullmatch(text, 0, lines[0].start())):
        return False
    return lines[0][1].lower() != "user" or bool(text[lines[-1].end() :].strip())


def _front_matter(name: str, text: str) -> re.Match[str] | None:
    found = _FRONT_MATTER.match(text)
    return found if found and (name.endswith(".prompty") or _OPENS_WITH_A_KEY.match(found[1])) else None
