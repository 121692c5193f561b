"""Finding the LaTeX in prose, where a dollar sign may also be money, and setting it aside while the prose changes."""

import re

_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_WITHIN_PARAGRAPH = r"(?:(?!\n\s*\n)[\s\S]){1,2000}?"
_FORMULA = re.compile(
    rf"""(?<![\\$\d])\$\$(?!\$){_WITHIN_PARAGRAPH}\$\$(?![\d$])
    |(?<!\\)\\\[{_WITHIN_PARAGRAPH}\\\]
    |\\\({_WITHIN_PARAGRAPH}\\\)
    |\\begin\{{(?P<environment>[a-zA-Z*]+)\}}{_WITHIN_PARAGRAPH}\\end\{{(?P=environment)\}}
    |(?<![\\$\dA-Za-z])\$(?P<inline>(?:[^$\\\n]|\\.){{1,500}}+)\$(?!\.?\d)
    |(?:\\[a-zA-Z]{{2,}}(?:\[\d\])?(?:{_BRACES})+|\\(?:times|cdot|div|pi|pm|approx|[lgn]eq?)\b)""",
    re.VERBOSE,
)
_MARKUP = re.compile(r"\\[a-zA-Z%$,]|[\^_{]")
# Ideographs that are in no living use: to every reader of prose, each is one word with no meaning and no case.
_FIRST_STAND_IN = 0x2A700
STAND_IN = re.compile("[\U0002a700-\U0002b734]")


def formulas(text: str) -> list[re.Match[str]]:
    """Each piece of LaTeX, with its delimiters."""
    found, at = [], 0
    while match := _FORMULA.search(text, at):
        if match["inline"] and _is_money(match):
            at = match.start() + 1
        else:
            found.append(match)
            at = match.end()
    return found


def _is_money(match: re.Match[str]) -> bool:
    """Whether the two dollar signs belong to amounts, as in "$5 a day makes 35$" and "$5 + $3 = 8$"."""
    inside = match["inline"]
    padded = inside != inside.strip()
    if _MARKUP.search(inside):
        return padded and inside[0].isdigit() and bool(re.search(r"(?<![\\{a-z])[a-z]{3}", inside))
    if padded or re.search(r"[a-z]{2} | [a-z]{3}|^[^\w(|\[-]|[-+*/=(]$", inside):
        return True
    line = match.string[: match.start()].rpartition("\n")[2] + match.string[match.start() :].partition("\n")[0]
    return inside[0].isdigit() and len(re.findall(r"(?<!\\)\$", line)) % 2 == 1


class Shield:
    """Swaps each formula for one character, so that no cut or split can land inside it, and swaps it back."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}

    def hide(self, text: str) -> str:
        for match in reversed(formulas(text)):
            stand_in = self._stand_ins.setdefault(match[0], chr(_FIRST_STAND_IN + len(self._stand_ins)))
            text = text[: match.start()] + stand_in + text[match.end() :]
        return text

    def restore(self, text: str) -> str:
        return text.translate({ord(stand_in): formula for formula, stand_in in self._stand_ins.items()})
