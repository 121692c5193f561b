"""LaTeX as an answer: recognising it, finding it in a box, and writing it one way."""

from __future__ import annotations

import re
from collections.abc import Iterator

from stepdial.answers.markup import SYMBOLS, braced, plain_characters
from stepdial.text.numbers import SUPERSCRIPTS

LONGEST = 2000
FUNCTIONS = "sqrt|pi|log|ln|exp|(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?"

# A backslash alone proves nothing: `C:\temp` has one.
_LATEX = re.compile(
    rf"\\(?:[dtc]?frac|d?binom|boxed|begin|left|text[a-z]{{0,2}}|mbox|math[a-z]{{2,3}}|overline|circ|cup|cap|in|lfloor"
    rf"|langle|emptyset|alpha|beta|gamma|theta|lambda|omega|phi|sigma|{FUNCTIONS}|{'|'.join(SYMBOLS)})(?![A-Za-z])"
    r"|\\[{%$!]|[^\W_]\^[^\W_]|[\w)}]\^[-{(\\]|\)\^\w|\w_\{|\A\$[^$]+\$\Z|\A(?:\$\$|\\[(\[]).+(?:\$\$|\\[)\]])\Z"
)
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BOX_WITHOUT_BRACES = re.compile(r"\\boxed +(-?\w+)")
_BETWEEN_BOXES = re.compile(
    r"(?:[\s$,;{}]|\\[()\[\] ,]|\\q?quad|\\text|and|or)*?(?:,|and|or)(?:[\s$}]|\\[(\[ ,]|\\q?quad|and|or)*(?:\w ?= ?)?"
)
# `\\` ends a row of a matrix, and is matched so that its second half opens nothing.
_LAYOUT = re.compile(
    r"(\\\\|\\\$)|\$|\\[()\[\]!]|\\(?:left|right)\.|\\(?:left|right|[bB]igg?[lr]?|displaystyle)(?![A-Za-z])"
    r"|(\\[,;: ]|\\q?quad|~)"
)
_COMMANDS = str.maketrans(
    {sign: f"\\{name} " for name, sign in SYMBOLS.items() if len(sign) == 1 and not sign.isascii()}
    | {"·": "\\cdot ", "∪": "\\cup ", "∩": "\\cap ", "∈": "\\in ", "∅": "\\emptyset ", "θ": "\\theta ", "°": "^\\circ "}
)
_POWER = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+")
_BARE_FUNCTION = re.compile(rf"(?<![A-Za-z\\])(?:{FUNCTIONS})(?![A-Za-z])")
_ROOT = re.compile(r"(?:√|\\sqrt(?= ?\()) ?(?:(\d+(?:\.\d+)?)|\(((?:[^()]|\([^()]*\))*)\))")


def is_latex(text: str) -> bool:
    """Whether `text` has LaTeX in it, such as `\\frac12`, `x^2` or `$(3, 4)$`."""
    return bool(_LATEX.search(text.strip()))


def boxed(text: str) -> str | None:
    """The content of the last `\\boxed{...}`, or None if no box is closed."""
    text = _BOX_WITHOUT_BRACES.sub(r"\\boxed{\1}", text)
    contents = [text[start:end] for _, start, end in _boxes(text)]
    return contents[-1].strip() if contents else None


def with_boxes_joined(text: str) -> str:
    """`text` with "\\boxed{2} and \\boxed{3}" as the one answer "\\boxed{2, 3}"."""
    text = _BOX_WITHOUT_BRACES.sub(r"\\boxed{\1}", text)
    parts: list[str] = []
    position, last_end, last = 0, 0, ""
    for opening, start, end in _boxes(text):
        joined = last_end and opening - last_end < 40 and _BETWEEN_BOXES.fullmatch(text, last_end + 1, opening)
        if joined and text[start:end] != last:
            parts += [text[position:last_end], ", "]
            position = start
        last_end, last = end, text[start:end]
    return "".join(parts) + text[position:]


def expression_of(text: str) -> str | None:
    """`text` as bare LaTeX: with no box, delimiters or spacing commands, and with `\\pi` for π."""
    text = plain_characters(boxed(text) or text)
    text = re.sub(r"(?<=[\w)])\*\*(?=\d)", "^", text)
    text = _BARE_FUNCTION.sub(r"\\\g<0>", text) if "\\" not in text else text
    text = _ROOT.sub(lambda root: f"\\sqrt{{{root[1] or root[2]}}}", text)
    text = _POWER.sub(lambda power: f"^{{{power[0].translate(SUPERSCRIPTS)}}}", text).translate(_COMMANDS)
    return " ".join(_LAYOUT.sub(lambda layout: layout[1] or " " * bool(layout[2]), text).split()) or None


def _boxes(text: str) -> Iterator[tuple[int, int, int]]:
    """Where each closed box opens, and where its content starts and ends."""
    openings = list(_BOX.finditer(text))[-100:]
    for opening in openings:
        window = text[opening.end() : opening.end() + LONGEST]
        if len(content := braced(window)) < len(window):
            yield opening.start(), opening.end(), opening.end() + len(content)
