"""The part of a prompt that asks one question, and how a demo's question is made of the same variables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from programs.prompt_file import jinja
from programs.prompt_file.demos.cues import without_cues
from programs.prompt_file.names import QUESTION, plain_name
from programs.prompt_file.nodes import edited
from programs.prompt_file.sections import TextSection, opening_name, sections

VARIABLE = re.compile(r"\{\{-?\s*[^\s'\"-]|\{%-?\s*(?!raw|endraw)\w")
_OPENS = re.compile(r"^[ \t]*<([\w-]+)>[ \t]*\n\Z", re.MULTILINE)
# The fence or the quotes around a question belong to the layout.
_QUOTED = re.compile(r"(```\w*\n|\"{3}\n?|[\"“`]|> )?(.*?)(?(1)(\n```|\n?\"{3}|[\"”`])?)", re.DOTALL)


@dataclass(frozen=True)
class Asking:
    """The part of the prompt that asks one question: this `message`, from `start` on in its text number `part`."""

    message: int
    start: int
    template: str
    part: int = 0

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return jinja.variables(self.template)

    @cached_property
    def names(self) -> dict[str, str]:
        """The names that the parts of a question go by, each with its variable."""
        held = (
            (each.name, self.template[slice(*each.inside)].partition("\n\n")[0]) for each in sections(self.template)
        )
        found = ((name, next((v for v in self.variables if v in text), "")) for name, text in held if "{{" in text)
        return {plain_name(variable): variable for variable in self.variables} | dict(found)

    @cached_property
    def cue(self) -> str:
        """The last line, if it is a label or a tag that the model's reply goes on from."""
        line = without_cues(self.template).rstrip().rpartition("\n")[2].strip()
        return line if opening_name(line) else ""

    def values_in(self, asked: str, parts: Sequence[TextSection] = ()) -> dict[str, str] | None:
        """The values that would give a demo's question. None if it is worded otherwise, or the template has logic."""
        if places := self._places(parts):
            return {name: _unquoted(asked[slice(*part.inside)])[1] for name, part in places.items()}
        pieces = jinja.PLAIN_VARIABLE.split(
            (self._question().removesuffix(self.cue) if parts else self.template).strip()
        )
        fixed, names = pieces[::2], pieces[1::2]
        if not names or any(map(jinja.OPENER.search, fixed)):
            return None
        # A demo may leave out the instructions that stand around the question.
        for ends in ((fixed[0], fixed[-1]), (fixed[0].rpartition("\n")[2], fixed[-1].partition("\n")[0])):
            # The groups are atomic, or many variables would be tried in every combination.
            between = "".join(f"(?>(.*?){re.escape(text)})" for text in fixed[1:-1])
            pattern = f"{re.escape(ends[0])}{between}(.*?){re.escape(ends[1])}"
            if match := re.fullmatch(pattern, asked.strip(), re.DOTALL):
                return dict(zip(names, match.groups(), strict=True))
        return None

    def asked_like(self, asked: str, parts: Sequence[TextSection], values: Mapping[str, str]) -> str:
        """A demo's question with other values, under the same labels or tags."""
        texts = {part: values[name] for name, part in self._places(parts).items()}
        if not texts:
            question = self._question().removesuffix(self.cue)
            whole: str = jinja.rendered(question if jinja.is_whole(question) else self.template, values).strip()
            own = [each for each in sections(whole) if each.start == 0]
            if not parts or (own and own[0].name == parts[0].name):
                return whole
            texts = {parts[-1]: whole}
        edits = [
            (*part.inside, texts[part].join(_unquoted(asked[slice(*part.inside)])[::2]))
            if part in texts
            else (part.start, following, "")
            for part, following in zip(parts, [*(each.start for each in parts[1:]), len(asked)], strict=True)
        ]
        return edited(asked, edits).strip()

    def _question(self) -> str:
        """The template without the rules and the cues that follow the paragraph of its last variable."""
        last = max((tag.start() for tag in VARIABLE.finditer(self.template)), default=0)
        return without_cues(self.template[:last] + self.template[last:].partition("\n\n")[0]).rstrip()

    def _places(self, parts: Sequence[TextSection]) -> dict[str, TextSection]:
        """The part of a demo's question that each variable fills, if the template puts no words around any."""
        lines = (line for line in self.template.splitlines() if VARIABLE.search(line))
        bare = (re.sub(r"</[^<>]*>|[\"`]", "", jinja.PLAIN_VARIABLE.sub("", line)).strip() for line in lines)
        is_nested = any(sections(self.template, *each.inside) for each in sections(self.template) if each.is_tag)
        if is_nested or not all(not line or opening_name(line) for line in bare):
            return {}
        named = {self.names[part.name]: part for part in parts if part.name in self.names}
        if {*named} == {*self.variables}:
            return named
        likely = [part for part in parts if QUESTION.fullmatch(part.name)]
        fitting = next((each for each in (parts, likely) if len(each) == len(self.variables)), ())
        return dict(zip(self.variables, fitting, strict=False))


def question_start(text: str) -> int:
    """The first line of the last run of paragraphs that have variables, with any label on the line above."""
    tags = [tag.start() for tag in VARIABLE.finditer(text)]
    if not tags:
        return len(text)
    starts = [tag for before, tag in pairwise([-1, *tags]) if before < 0 or _are_apart(text[before:tag])]
    for tag in reversed(starts):
        start = text.rfind("\n", 0, tag) + 1
        above = text.rfind("\n", 0, max(start - 1, 0)) + 1
        if not text[start:tag].strip() and opening_name(text[above:start]):
            start = above
        # It takes in the tags that the question is inside.
        while (opens := _OPENS.search(text, max(start - 100, 0), start)) and f"</{opens[1]}>" in text[start:]:
            start = opens.start()
        if jinja.is_whole(text[start:]):
            return start
    return 0


def _are_apart(between: str) -> bool:
    return len(re.findall(r"\n[ \t]*\n", between)) > 1 or between.count("\n") > 4


def _unquoted(text: str) -> tuple[str, str, str]:
    found = _QUOTED.fullmatch(text)
    assert found
    opens, inside, closes = found.groups("")
    return (opens, inside, closes) if closes or opens == "> " else ("", text, "")
