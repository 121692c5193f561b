"""Markdown, LaTeX and typographic characters: turning them into plain text, or into LaTeX written one way."""

import re
import unicodedata
from collections.abc import Iterator

from stepdial.text.numbers import SUPERSCRIPTS

_CHARACTERS = {
    **{0xFF01 + offset: chr(0x21 + offset) for offset in range(94)},  # full-width ASCII
    **{zero + digit: str(digit) for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xC66, 0xE50) for digit in range(10)},
    # Circled and bold letters
    **{code: unicodedata.normalize("NFKC", chr(code)) for code in (*range(0x24B6, 0x24EA), *range(0x1D400, 0x1D434))},
    **dict.fromkeys(map(ord, "−‐‑‒–"), "-"),
    **dict.fromkeys(map(ord, "“”„«»「」"), '"'),
    **dict.fromkeys(map(ord, "‘’"), "'"),
    **dict.fromkeys(map(ord, "\u00a0\u2007\u2009\u200a\u202f\u3000"), " "),
    **dict.fromkeys(map(ord, "\u200b\u2060\ufeff"), ""),
    ord("【"): "[",
    ord("】"): "]",
    ord("⁄"): "/",
    ord("…"): "...",
    ord("。"): ". ",
}
SYMBOLS = {
    **dict.fromkeys(("times", "cdot"), "×"),
    **dict.fromkeys(("dots", "ldots", "cdots"), "..."),
    **dict.fromkeys(("quad", "qquad"), " "),
    **dict.fromkeys(("le", "leq"), "≤"),
    **dict.fromkeys(("ge", "geq"), "≥"),
    **dict.fromkeys(("ne", "neq"), "≠"),
    **dict.fromkeys(("Rightarrow", "implies", "rightarrow", "to"), ", so "),
    "approx": "≈",
    "div": "÷",
    "pi": "π",
    "pm": "±",
    "sqrt": "√",
    "infty": "∞",
}
_DIGIT_GAP = re.compile(r"(?<=\d)(?:\\[,;: ]|\{,\}|,\\!)(?=\d{3}(?!\d))")
_BAR = re.compile(r"\\(?:overline|bar|dot)\{?(\d{1,20})\}?")
_WRAPPER = re.compile(r"\\(?:text[a-z]{0,6}|math[a-z]{2,4}|mbox|bm|boldsymbol|emph|underline) ?\{([^{}]*+)\}")
_FRACTION = re.compile(r"\\[dtc]?frac ?(?:\{([^{}]*+)\}|(\d)) ?(?:\{([^{}]*+)\}|(\d))")
_COMMAND = re.compile(r"\\(?:(?:begin|end)\{[a-z*]{1,12}\}|([A-Za-z]++)|(.))", re.DOTALL)
_ATOM = re.compile(r"-?[\w.,$\\]+")
_TAG = re.compile(r"</?(?:b|i|u|p|em|strong|code|span|br) ?/?>|<<[^<>\n]{0,200}>>")
_EMPHASIS = re.compile(r"(?<![\w*)])([*_])(?=\S)([^*_\n]{1,200})(?<=\S)\1(?![\w*])")
_DOLLAR_MATH = re.compile(r"(?<![\w\\])\$(?=\S)([^$\n]{1,200})(?<=[^\s(=+*/-])\$(?![\d.]\d|\d)")
_VULGAR_FRACTION = re.compile(r"(\d?)([¼½¾⅐-⅞])")
_DEGREES = re.compile(r"\^\{?\\circ\}?")
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,200}~~ ?")
# An answer that is nothing but brackets, such as ") } ]".
BRACKET_SEQUENCE = re.compile(r"(?:\\?[()\[\]{}<>] ?)++(?![\w\\-])")
_BRACE = re.compile(r"\\[\\{}]|[{}]")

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


def plain(text: str) -> str:
    """`text` without its markup. A fraction becomes `3/8`, and a repeating decimal `0.1(6)`."""
    text = plain_characters(text)
    if "<" in text:
        text = _TAG.sub("", text)
    if "$" in text:
        text = _DOLLAR_MATH.sub(r"\1", text.replace("$$", " "))
    if "~~" in text:
        text = _STRUCK_OUT.sub("", text)
    if "\\" in text or "{,}" in text:  # a box's contents may be LaTeX with no command left in them
        text = _without_latex(text)
    text = text.replace("**", "").replace("__", "").replace("`", "")
    return _EMPHASIS.sub(r"\2", text) if "*" in text or "_" in text else text


def plain_characters(text: str) -> str:
    if text.isascii():
        return text
    return _VULGAR_FRACTION.sub(_spelled_fraction, unicodedata.normalize("NFC", text)).translate(_CHARACTERS)


def lowered(text: str) -> str:
    """Lower case that keeps every character in its place: "İ" is the one letter that `str.lower` lengthens."""
    return text.replace("İ", "i").lower()


def braced(text: str) -> str:
    """What stands before the brace that closes one opened just ahead of `text`; all of it if none does."""
    depth = 1
    for brace in _BRACE.finditer(text):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return text[: brace.start()]
    return text


def _without_latex(text: str) -> str:
    text = _BAR.sub(r"(\1)", _DIGIT_GAP.sub(",", _DEGREES.sub("°", text)))
    text = _FRACTION.sub(_fraction, _WRAPPER.sub(r"\1", text))
    return _COMMAND.sub(_command, text).replace("{", "").replace("}", "").replace("&=", "=")


def _spelled_fraction(match: re.Match[str]) -> str:
    return f"{match[1]} {unicodedata.normalize('NFKC', match[2])}".lstrip()


def _fraction(match: re.Match[str]) -> str:
    parts = ((match[1] or match[2] or "").strip(), (match[3] or match[4] or "").strip())
    follows_digit = match.string[match.start() - 1 : match.start()].isdigit()
    return " " * follows_digit + "/".join(part if _ATOM.fullmatch(part) else f"({part})" for part in parts)


def _command(match: re.Match[str]) -> str:
    name, character = match.groups()
    if name:
        return SYMBOLS.get(name, "")
    if character == "\\":
        return "\n"
    return " " if not character or character in "()[],;:!" else character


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
