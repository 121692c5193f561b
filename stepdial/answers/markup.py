"""Turning markdown, LaTeX and typographic characters into plain text."""

from __future__ import annotations

import re
import unicodedata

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
    """Lower case with every character in its place: "İ" is the one letter that `str.lower` lengthens."""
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
