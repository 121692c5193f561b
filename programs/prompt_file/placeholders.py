"""The syntaxes in which a file marks its variables. Each is read as Jinja, and written back as its owner has it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from programs.prompt_file import jinja
from stepdial.errors import BadInput

Engine = Literal["jinja", "prompt flow", "str.format", "github"]

_GROUP = r"\{[^{}]*+\}"
for _ in range(7):
    _GROUP = rf"\{{(?:[^{{}}]++|{_GROUP})*+\}}"
_COMMAND = r"\\[A-Za-z]{2,}+\*?(?:\[[^\]\n]{0,20}\])?"
# A command with its arguments, a power or an index. Braces around a name and spaces are Jinja's even there.
_LATEX = rf"(?:{_COMMAND}|\^|_(?=\{{+\w\}}))(?!\{{[%#]|\{{\{{-? +(?:[^\W\d]|'))(?:{_GROUP})+"
# What is never closed is taken to the end, or each opener would search the whole text again.
_COMMENT = r"\{#.*?(?:#\}|\Z)"
_RAW = r"\{%[-+]?\s*raw\s*-?%\}.*?(?:\{%[-+]?\s*endraw\s*[-+]?%\}|\Z)"
_NAME = r"[^\W\d]\w*+"
_PATH = rf"""{_NAME}(?:\.{_NAME}|\[(?:\w+|'[\w -]+'|"[\w -]+")\])*+"""
_EXPRESSION = rf"{_PATH}(?:\([^{{}}()\n]*\)|\s*\|\s*{_NAME})*+"
# What str.format or an f-string would fill in, and that is no plain cell.
_OTHER_FIELD = rf"{_PATH}(?:![rsa]|:[<>^]?[\d,.]*[dfs%]?(?<!:)|\([^{{}}\n]*\)|(?:[ -]\w+)+)"
_MARK = r"\{#-?\s*(?:demo|reply|end ?(?:demo)?)\s*-?#\}"
_GITHUBS = r"\{\{ ?([^\W\d][\w.-]*) ?\}\}"


def _outside(skipped: str, pattern: str) -> re.Pattern[str]:
    """A pattern whose group 1 matches only outside of what is `skipped`."""
    return re.compile(f"{skipped}|({pattern})", re.DOTALL)


_JINJA_TAG = _outside(_LATEX, rf"(?<!\{{)\{{(?:\{{-?(?:\s+{_EXPRESSION}\s*|{_EXPRESSION})-?\}}\}}|%[-+]?\s*[a-z]+\s)")
_FIELD = _outside(rf"{_LATEX}|(?<!\{{)\{{\{{{_PATH}\}}\}}", rf"(?<!\$)\{{{_PATH}\}}")
_ANY_LATEX = _outside(f"{_RAW}|{_COMMENT}", _LATEX)
_UNFILLED = _outside(
    rf"{_RAW}|{_COMMENT}|\{{%.*?(?:%\}}|\Z)|{_LATEX}|\{{\{{(?!\s*[$.][^\W\d]|[\d., ]+\}}\}}|\{{\w+\}}).*?(?:\}}\}}|\Z)",
    rf"\$?\{{{_PATH}\}}(?![$^])|%\({_NAME}\)s|\{{\{{[^}}\n]{{1,80}}\}}\}}+",
)


@dataclass(frozen=True)
class JinjaSyntax:
    """Jinja as it stands."""

    def as_jinja(self, text: str) -> str:
        return text

    def from_jinja(self, template: str) -> str:
        return template

    def check(self, text: str) -> None:
        """Refuse a placeholder that would be sent unfilled."""


@dataclass(frozen=True)
class _WrittenJinja(JinjaSyntax):
    """Jinja as people write it, some of whom double LaTeX's braces. Prompt flow `trims` the line end after a tag."""

    is_guessed: bool
    doubles_latex: bool
    trims: bool

    def as_jinja(self, text: str) -> str:
        text = _changed(_ANY_LATEX, text, lambda run: re.sub(r"([{}])\1", r"\1", run) if _is_doubled(run) else run)
        # Inside the tag, the line end is not sent.
        return re.sub(r"(?<!\braw)(?<!\braw )(?<![-+])([%#]\})\n", r"\n\1", text) if self.trims else text

    def from_jinja(self, template: str) -> str:
        if self.trims:
            template = re.sub(r"\n([%#]\})", r"\1\n", re.sub(r"([%#]\})\n", r"\1\n\n", template))
        if self.doubles_latex:
            template = _changed(_ANY_LATEX, template, lambda run: run if jinja.OPENER.search(run) else _doubled(run))
        # A new demo may have what looks like a placeholder.
        return _changed(_UNFILLED, template, _as_literal) if self.is_guessed else template

    def check(self, text: str) -> None:
        if self.is_guessed and (found := _first(_UNFILLED, text)):
            name = re.search(_NAME, found)
            raise BadInput(
                f"No column fills {found}, since stepdial reads this file as Jinja. "
                + (f"Write {found} as {{{{ {name[0]} }}}} if it is a variable. " if name else "")
                + "If it is plain text, put it between {% raw %} and {% endraw %} as it should be sent. If your code "
                "fills the file in another way, take its requests with `stepdial record`."
            )


@dataclass(frozen=True)
class _Placeholders(JinjaSyntax):
    """Placeholders with no logic. `spelled` has each as Jinja writes it, and as the file does."""

    spelled: Mapping[str, str] = field(default_factory=dict)
    pattern = re.compile(f"({_GITHUBS})")

    def literal(self, written: str) -> str:
        return written

    def written(self, literal: str) -> str:
        """Text that the syntax cannot hold gains a space, so that it does not turn into a variable."""
        return self.pattern.sub(lambda found: "{ " + found[0][1:], literal)

    def as_jinja(self, text: str) -> str:
        template, at = "", 0
        for found in (found for found in self.pattern.finditer(text) if found[1]):
            before = re.sub(r"\{\Z", "{{ '{' }}", jinja.escaped(self.literal(text[at : found.start()])))
            template, at = template + before + _as_tag(found[1]), found.end()
        return template + jinja.escaped(self.literal(text[at:]))

    def from_jinja(self, template: str) -> str:
        pieces = re.split(f"({'|'.join(map(re.escape, self.spelled)) or '(?!)'})", template)
        pieces[::2] = (self.written(jinja.rendered(piece, {})) for piece in pieces[::2])
        pieces[1::2] = (self.spelled[piece] for piece in pieces[1::2])
        return "".join(pieces)


class _StrFormat(_Placeholders):
    """`{name}`, with every other brace doubled."""

    pattern = _outside(r"\{\{|\}\}", rf"\{{{_PATH}\}}|{_MARK}")
    _like_a_tag = _outside(_LATEX, rf"(?<!\{{)\{{-?\s*{_EXPRESSION}\s*-?\}}")

    def literal(self, written: str) -> str:
        return written.format()

    def written(self, literal: str) -> str:
        return _doubled(_changed(self._like_a_tag, literal, lambda text: "{" + text[1:-1].strip("- \n\t") + " }"))


class _Replaced(_Placeholders):
    """`{name}` among other single braces, which only a plain replacement can fill."""

    pattern = _outside(_LATEX, rf"\{{{_PATH}\}}|{_MARK}")
    _unfilled = _outside(_LATEX, rf"\{{{_OTHER_FIELD}\}}")

    def written(self, literal: str) -> str:
        for pattern in (self.pattern, self._unfilled):
            literal = _changed(pattern, literal, lambda text: text[:-1] + " }")
        return jinja.OPENER.sub("{ ", literal)

    def check(self, text: str) -> None:
        if found := _first(self._unfilled, text):
            raise BadInput(
                f"No column fills {found}. Write a variable as a plain name in braces. If it is plain text, double "
                "every brace that is no variable's, or take your program's requests with `stepdial record`."
            )


def syntax_of(texts: Iterable[str], engine: Engine | None) -> JinjaSyntax:
    """The syntax of a file with these texts. Where its format names no `engine`, the placeholders decide."""
    text = "\n".join(texts)
    kind: type[_Placeholders]
    if engine == "github":
        kind = _Placeholders
    elif engine == "str.format" or (not engine and _first(_FIELD, text) and not _first(_JINJA_TAG, text)):
        kind = _single_braces(text)
    else:
        doubles = any(_is_doubled(found[1] or "") for found in _ANY_LATEX.finditer(text))
        return _WrittenJinja(engine is None, doubles, engine == "prompt flow")
    placeholders = (found[1] for found in kind.pattern.finditer(text) if found[1] and found[1][1] != "#")
    return kind({_as_tag(each): each for each in placeholders})


def _single_braces(text: str) -> type[_Placeholders]:
    rest = _StrFormat.pattern.sub(lambda found: " " * len(found[0]), text)
    if not (single := re.search(rf"{_COMMAND}\{{(?![{{#])", text) or re.search("[{}]", rest)):
        return _StrFormat
    if "{{" not in text:
        return _Replaced
    raise BadInput(
        f"It has variables such as {_first(_FIELD, text)} and doubled braces, as str.format takes them, but also a "
        f"single brace at {text[single.start() :][:30]!r}. So it is not clear which braces are sent. Double them all, "
        "or take your program's requests with `stepdial record`."
    )


def _as_tag(placeholder: str) -> str:
    """A variable in Jinja. The marks of a demo stay as they are."""
    if placeholder.startswith("{#"):
        return placeholder
    name, bracket, keys = placeholder.strip("{ }").partition("[")
    return "{{ " + name.replace("-", "_") + re.sub(rf"\[({_NAME})\]", r'["\1"]', bracket + keys) + " }}"


def _as_literal(text: str) -> str:
    return text if text.startswith("{{") else re.sub("[{%]", lambda mark: f"{{{{ '{mark[0]}' }}}}", text, count=1)


def _is_doubled(latex: str) -> bool:
    return bool(re.match(r"[^{]*\{\{", latex)) and not re.search("[{}]", re.sub(r"\{\{|\}\}", "", latex))


def _doubled(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _first(pattern: re.Pattern[str], text: str) -> str | None:
    return next((found[1] for found in pattern.finditer(text) if found[1]), None)


def _changed(pattern: re.Pattern[str], text: str, change: Callable[[str], str]) -> str:
    return pattern.sub(lambda found: change(found[1]) if found[1] else found[0], text)
