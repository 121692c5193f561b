"""Finding the LaTeX in prose, where a dollar sign may also be money, and setting it aside while the prose changes."""

import re
from itertools import count

_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_WITHIN_PARAGRAPH = r"(?:(?!\n\s*\n)[\s\S]){1,2000}?"
_COMMAND = rf"\\(?:[a-zA-Z]{{2,}}(?:\[\d\])?(?:{_BRACES})+|(?:times|cdot|div|pi|pm|approx|[lgn]eq?)(?![a-zA-Z]))"
_ARITHMETIC = r"(?:[\d()+*/= -]|\.(?=\d)){0,60}"
_FORMULA = re.compile(
    rf"""(?<![\\$\d])\$\$(?=[^$]{{0,2000}}?[\\=^_+<>]){_WITHIN_PARAGRAPH}\$\$(?![\d$])
    |(?<!\\)\\\[{_WITHIN_PARAGRAPH}\\\]
    |\\\({_WITHIN_PARAGRAPH}\\\)
    |\\begin\{{(?P<environment>[a-zA-Z*]+)\}}{_WITHIN_PARAGRAPH}\\end\{{(?P=environment)\}}
    |(?<![\\$\dA-Za-z])\$(?P<inline>(?:[^$\\\n]|\\.){{1,500}}+)\$(?!\.?\d)
    |(?:(?<![\d.])\d{_ARITHMETIC})?{_COMMAND}(?:{_ARITHMETIC}(?:{_COMMAND}|\d))*+""",
    re.VERBOSE,
)
_LONGEST_LINE = 2000
# Ideographs that are in no living use: to every reader of prose, each is one word with no meaning and no case.
_FIRST_STAND_IN = 0x2A700
STAND_IN = re.compile("[\U0002a700-\U0002b734]")


def formulas(text: str) -> list[re.Match[str]]:
    """Each piece of LaTeX, with its delimiters."""
    found, at = [], 0
    may_have_any = "$" in text or "\\" in text
    while may_have_any and (match := _FORMULA.search(text, at)):
        if match["inline"] and _is_money(match):
            at = match.start() + 1
        else:
            found.append(match)
            at = match.end()
    return found


def _is_money(match: re.Match[str]) -> bool:
    """Whether the two dollar signs belong to amounts, as in "$5 a day makes 35$" and "$5 + $3 = 8$"."""
    inside = match["inline"]
    if re.search(r"\\[a-zA-Z%$,]", inside):
        return False
    if re.search(r"[a-z]{2}\.? [^-+*/=]| [a-z]{3}|^[^\w(|\[ -]|[-+*/=(] ?$", inside):
        return True
    if inside != inside.strip():
        return not re.fullmatch(r" (?=.*\b[a-z]\b).*[=^_].* ", inside)
    before = match.string[max(0, match.start() - _LONGEST_LINE) : match.start()].rpartition("\n")[2]
    after = match.string[match.end() : match.end() + _LONGEST_LINE].partition("\n")[0]
    unpaired = (before + after).replace("\\$", "").count("$") % 2 == 1
    return inside[0].isdigit() and (unpaired or bool(re.search(r"\d ?= ?$", before[-4:])))


def masked(text: str) -> str:
    """The text with one meaningless character for each formula, to be read and not written back."""
    return Shield().hide(text)


def without_latex(text: str) -> str:
    """The text with typeset sums as plain arithmetic. Commands that have no plain form stay."""
    text = re.sub(r"\\[(\[] ?| ?\\[)\]]|\\(?:left|right)\b", "", text)
    text = re.sub(r"(?<![\\\d])\$(?=\S)([^$]*[\w})])\$(?!\.?\d)", r"\1", text)
    text = re.sub(r"\\(?:text|mathrm|boxed)\{([^{}]*)\}", r"\1", text)
    text = re.sub(
        r"\\d?frac\{([^{}]*)\}\{([^{}]*)\}", lambda parts: " / ".join(map(_grouped, parts.groups())).join("()"), text
    )
    text = re.sub(r" ?\\(times|cdot|div)(?![a-z]) ?", lambda sign: " / " if sign[1] == "div" else " * ", text)
    return re.sub(r" {2,}", " ", re.sub(r"\\([$%])", r"\1", text))


def _grouped(term: str) -> str:
    return term if re.fullmatch(r"[\w.,]+", term) else f"({term})"


class Shield:
    """Swaps each formula for one character, which no cut or split can land inside, and back again on one line."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}

    def hide(self, text: str) -> str:
        taken = {*STAND_IN.findall(text), *self._stand_ins.values()}
        free = (stand_in for stand_in in map(chr, count(_FIRST_STAND_IN)) if stand_in not in taken)
        parts, end = [], len(text)
        for match in reversed(formulas(text)):
            formula = " ".join(match[0].split())
            if formula not in self._stand_ins:
                self._stand_ins[formula] = next(free)
            parts += [text[match.end() : end], self._stand_ins[formula]]
            end = match.start()
        return text[:end] + "".join(reversed(parts))

    def restore(self, text: str) -> str:
        if not self._stand_ins:
            return text
        return text.translate({ord(stand_in): formula for formula, stand_in in self._stand_ins.items()})
