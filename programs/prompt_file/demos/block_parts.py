"""Telling the question from the reply, among the sections of one demo inside a text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from programs.prompt_file.demos.asking import Asking
from programs.prompt_file.demos.cues import CUE
from programs.prompt_file.names import EXAMPLE, QUESTION, REASONING, WHOLE_REPLY, is_of_a_reply
from programs.prompt_file.sections import Span, TextSection, opening_name, trimmed

_PLACEHOLDER = re.compile(r"<[^<>]*>|\[[A-Za-z_ ]*\]|\.\.\.|…|")
_MORE_OF_THE_QUESTION = re.compile(r"\A.*,\n|\?\s*\Z|^\W*\w[.)] ", re.MULTILINE)
_DESCRIBES = re.compile(r"(?:an?|the|one|some|your?)\b", re.IGNORECASE)
_WORDS_OF_AN_ANSWER = 3


class Block(NamedTuple):
    """Where a demo stands: the `whole` of it with its heading or tag, its question's `parts`, and its reply.

    An `aside` is a rule that follows the answer, and that outlives the demo.
    """

    whole: Span
    asked: Span
    reply: Span
    parts: tuple[TextSection, ...] = ()
    aside: Span = (0, 0)


@dataclass(frozen=True)
class Splitter:
    text: str
    asking: Asking

    def split(
        self, groups: Sequence[Sequence[TextSection]], ends: Sequence[int], are_examples: bool
    ) -> list[Block | None]:
        """Each demo that has a question and a reply. `are_examples` is whether a heading or a tag has said so."""
        places = [self._reply_place(group, are_examples) for group in groups]
        demos = list(zip(groups, places, ends, strict=True))
        starts = [self._unlabelled_reply(*demo) for demo in demos]
        # Lines that only some demos have before their label are more of the question.
        if any(start is None and at < len(group) for start, (group, at, _) in zip(starts, demos, strict=True)):
            starts = [None] * len(demos)
        return [self._block(*demo, start) for demo, start in zip(demos, starts, strict=True)]

    def asks(self, name: str) -> bool:
        return name in self.asking.names or bool(QUESTION.fullmatch(name) and name != opening_name(self.asking.cue))

    def replies(self, name: str) -> bool:
        return name not in self.asking.names and (is_of_a_reply(name) or name == opening_name(self.asking.cue))

    def describes(self, section: TextSection) -> str:
        """The first word, if the section may say what goes there, as "Input: the ticket" does."""
        return found[0] if (found := _DESCRIBES.match(self.text, section.inside[0])) else ""

    def _block(self, group: Sequence[TextSection], at: int, end: int, unlabelled: int | None) -> Block | None:
        parts = self._question_parts(group[:at])
        if not parts or _PLACEHOLDER.fullmatch(self.text[slice(*parts[-1].inside)]):
            return None
        if self.describes(group[0]).islower() and self.describes(group[-1]).islower():
            return None
        if unlabelled is not None:
            parts[-1] = parts[-1]._replace(inside=trimmed(self.text, parts[-1].inside[0], unlabelled), end=unlabelled)
            reply = trimmed(self.text, unlabelled, end)
        elif at == len(group):
            return None
        elif self._holds_the_reply(group[at:]):
            reply = group[at].inside if group[at].is_tag else trimmed(self.text, group[at].inside[0], end)
        else:
            reply = trimmed(self.text, group[at].start, end)
        if CUE.search(self.asking.template) and (cue := CUE.match(self.text[slice(*reply)])):
            reply = trimmed(self.text, reply[0] + cue.end(), reply[1])
        return Block(reply, (parts[0].start, parts[-1].end), reply, tuple(parts))

    def _reply_place(self, group: Sequence[TextSection], are_examples: bool) -> int:
        """How many of the sections are the question's."""
        names = [each.name for each in group]
        options = {"a"} if "b" in names else set()
        known = (at for at, name in enumerate(names) if at and self.replies(name) and name not in options)
        at = next(known, len(names))
        if at < 2 or self.asks(names[at - 1]) or not all(map(REASONING.search, names[at:])):
            return at
        # No name says where the answer is, so it is in the section before.
        return at - 1 if at < len(names) or are_examples or names[0] in self.asking.names else at

    def _question_parts(self, group: Sequence[TextSection]) -> list[TextSection]:
        """A label that the template does not have, such as "Options:", is inside the value of its one variable."""
        parts: list[TextSection] = []
        for each in group:
            is_inside = parts and not parts[-1].is_tag and len(self.asking.variables) == 1
            if is_inside and each.name not in self.asking.names and not EXAMPLE.fullmatch(parts[-1].name):
                start = trimmed(self.text, parts[-1].inside[0], each.end)[0]
                parts[-1] = parts[-1]._replace(inside=(start, each.end), end=each.end)
            elif each.inside[0] < each.inside[1] or not parts:
                parts.append(each)
        return parts

    def _unlabelled_reply(self, group: Sequence[TextSection], at: int, end: int) -> int | None:
        """Where the question's line ends, if the reply begins on the next with no label, as the model's will."""
        if not group or self.asking.cue or (asked := group[at - 1]).name not in self.asking.names:
            return None
        if at < len(group):
            if WHOLE_REPLY.fullmatch(group[at].name) or REASONING.search(group[at].name):
                return None
            end = min(group[at].start, end)
        if not asked.is_tag and _MORE_OF_THE_QUESTION.search(self.text[asked.inside[0] + 1 : end]):
            return None
        start = asked.end if asked.is_tag else self.text.find("\n", asked.inside[0], end)
        return start if start >= 0 and re.search(r"\w", self.text[start:end]) else None

    def _holds_the_reply(self, group: Sequence[TextSection]) -> bool:
        """Whether the first label or tag is the prompt's own, as "A:" is, and not one that the model writes."""
        first, *rest = group
        value = self.text[slice(*first.inside)]
        is_general = WHOLE_REPLY.fullmatch(first.name) or first.name == opening_name(self.asking.cue)
        if REASONING.search(first.name):
            return False
        if first.is_tag:
            is_spoken_of = re.search(rf"(?i)<{first.name.replace(' ', '.')}>(?:</[^<>]*>)? (?:XML )?tag", self.text)
            return bool(is_general and not is_spoken_of and not any(self.replies(each.name) for each in rest))
        if not (rest and value) or rest[0].is_tag:
            return bool(is_general or not rest)
        return bool(is_general and len(value.split()) > _WORDS_OF_AN_ANSWER and not REASONING.search(rest[-1].name))
