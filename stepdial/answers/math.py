"""Reading a mathematical expression, in LaTeX or as it is typed."""

import re

from stepdial.answers.cues import CONCLUSION, FILLER, NO_ANSWER, WITHHELD
from stepdial.answers.kinds import Choices
from stepdial.answers.markup import FUNCTIONS, expression_of

_MOST_WORDS = 2
# Inside these, a full stop, a line break or a word is part of the expression.
_ENCLOSED = re.compile(
    r"\$\$.+?\$\$|\\\[.+?\\\]|\\\(.+?\\\)|(?<!\\)\$(?:\\.|[^$\\\n])+\$(?!\d)|\\begin\{(\w+)\}.+?\\end\{\1\}"
    r"|\{(?:[^{}\n]|\{[^{}\n]*\})*\}|\\right\.|\\[A-Za-z]+",
    re.DOTALL,
)
_SENTENCE_END = re.compile(r"\n|(?<!\.)(?<![ap]\.m)\.(?!\S)|(?<=[ap]\.m\.)\.|。|(?<=\?)|(?<=[a-z]{2})!")
# Two or three letters after an operator are variables: "a + bc".
_WORD = (
    rf"(?<![^\s(])(?!(?:{FUNCTIONS}|and|or|[mb]illion|infinity)\b)"
    r"(?:[^\W\d_]{4,}|(?<![-+*/=^] )(?<!\()(?:[^\W\d_]{3}|i[fnst]|o[fn]|a[nst]|[st]o|by|[hwb]e|[ckm]m|ft|kg|sq)"
    r"(?! ?[-+*/=^])|[a-z]{2,3}(?= [a-z]{3}))\b(?:'\w+|\^\d|[²³])?"
)
_PROSE = re.compile(rf"\(?(?:(?:(?:and|or|a) )?{_WORD}[\s,:]*)+|[\u3040-\u9fff]+")
_BOLD = re.compile(r"(?<![\w)])\*\*|\*\*(?!\d)")  # x**2 is a power
_MATHEMATICS = re.compile(r"[\d\\$=^π√∞]")
_UNFINISHED = re.compile(r"(?:[+=/^(,:]|\w -|\\(?:frac|sqrt|times|cdot)|\b(?:is|the|of|and|to))\s*$")
_PREMISE = re.compile(r",? (?:because|since|when|where|if) |, (?:as|not|which (?!is |gives ))")


def first_sentence(words: str) -> str:
    filler = FILLER.match(words)
    words = words[filler.end() if filler else 0 :].replace("`", "").replace('"', "")
    words = _BOLD.sub("", words)
    end = _SENTENCE_END.search(_masked(words))
    return words[: end.start() if end else None].strip()


def stated(words: str, choices: Choices | None = None) -> str | None:
    """The expression that `words` open with, or a word or two such as "even"."""
    opening = _pieces(words)[0]
    if opening:
        return _whole(opening)
    if has_mathematics(words):
        return concluded([words])
    declines = NO_ANSWER.match(words.lower()) and words.lower() != "undefined"
    words = re.sub("^(?:an?|the) ", "", words)
    return expression_of(words) if len(words.split()) <= _MOST_WORDS and not declines else None


def concluded(sentences: list[str], choices: Choices | None = None) -> str | None:
    """The last expression of the last sentence, unless the working breaks off."""
    last = _BOLD.sub("", sentences[-1]).strip().removesuffix(".")
    if last.endswith("?") or _UNFINISHED.search(last):
        return None
    if reason := _PREMISE.search(_masked(last)):
        last = last[: reason.start()] if has_mathematics(last[: reason.start()]) else last
    if found := [piece for piece in _pieces(last) if has_mathematics(piece)]:
        return _whole(found[-1])
    alone = len(sentences) == 1 and len(last.split()) <= _MOST_WORDS and not CONCLUSION.match(last.lower())
    return expression_of(last) if alone else None


def has_mathematics(words: str) -> bool:
    return bool(_MATHEMATICS.search(words))


def is_only_mathematics(words: str) -> bool:
    return len(_pieces(words)) == 1


def _masked(words: str) -> str:
    return _ENCLOSED.sub(lambda enclosed: "#" * len(enclosed[0]), words)


def _pieces(words: str) -> list[str]:
    """What stands between the stretches of prose. The first piece is empty if `words` open with prose."""
    edges = [0, *(edge for prose in _PROSE.finditer(_masked(words)) for edge in prose.span()), len(words)]
    return [words[start:end].strip(" ,;:") for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _whole(piece: str) -> str | None:
    expression = expression_of(piece)
    return WITHHELD if expression and ("\\boxed" in expression or _UNFINISHED.search(expression)) else expression
