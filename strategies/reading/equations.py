"""Finding and evaluating the arithmetic in prose, such as "7 stickers/page x 6 pages = 42 stickers".

Values are exact. Four operations and a limit on length keep the evaluation bounded.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from stepdial.text import latex
from stepdial.text.numbers import DIGITS, value_of

MAX_TOKENS = 80
# A slash with no spaces round it, as in "10 / 1/2", binds tighter than any operator.
BAR = "⁄"
_APPLY = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, BAR: operator.truediv}
_RANK = {"+": 1, "-": 1, "*": 2, "/": 2, BAR: 3}

_TOKEN = re.compile(
    rf"""(?P<number>[$€£]?(?:{DIGITS})(?:\ ?%)?)
    |(?P<operator>[-+*/–−×÷·]|[xX](?=\s*[$€£(]|\s*\.?\d)|(?:plus|minus|times|divided\ by|multiplied\ by)(?=\ [$€£(]?\d)
        |(?<=%\ )of(?=\ [$€£]?\d)|(?<=/\d\ )of(?=\ [$€£]?\d))
    |(?P<equals>(?<![<>!])=(?!>)|(?:is\ equal\ to|equals|is|gives)(?=\ -?[$€£]?\d))
    |(?P<open>\()|(?P<close>\))
    |(?P<power>[²³])
    |(?P<word>[^\W\d_]+(?:(?:['’-]|\ ?/\ ?)[^\W\d_]+)*)
    |(?P<other>\S)""",
    re.VERBOSE,
)
_SYMBOLS = {"–": "-", "−": "-", "minus": "-", "plus": "+", "÷": "/", "divided by": "/"}
_SYMBOLS |= dict.fromkeys(("x", "X", "×", "·", "times", "multiplied by", "of"), "*")
_NOT_UNITS = {"and", "so", "then", "because", "but", "which", "is", "are", "was", "or", "if", "when", "gives"}
_LONGEST_UNIT = 4


@dataclass(frozen=True)
class Expression:
    """A number as it was written, or an operator (in `symbol`) with its two operands."""

    symbol: str
    value: Fraction
    operands: tuple[Expression, ...] = ()

    @classmethod
    def number(cls, text: str) -> Expression:
        value = value_of(text.strip("-%")) / (100 if text.endswith("%") else 1)
        return cls(text, -value if text.startswith("-") else value)

    def combine(self, symbol: str, other: Expression) -> Expression:
        return Expression(symbol, _APPLY[symbol](self.value, other.value), (self, other))

    @property
    def is_number(self) -> bool:
        """Whether this is a plain number or a fraction such as 3/5."""
        return not self.operands or self.symbol == BAR

    def leaves(self) -> Iterator[Expression]:
        if not self.operands:
            yield self
        for operand in self.operands:
            yield from operand.leaves()

    def __str__(self) -> str:
        if not self.operands:
            return self.symbol
        left, right = self.operands
        if self.symbol == BAR:
            return f"{left}/{right}"
        rank = _RANK[self.symbol]
        dividing = self.symbol == "/"
        wrap_left = left._rank < rank or (dividing and left.symbol == BAR)
        wrap_right = (
            right._rank < rank
            or (right._rank == rank and self.symbol in "-/")
            or (dividing and right.symbol == BAR)
            or str(right).startswith("-")
        )
        return f"{f'({left})' if wrap_left else left} {self.symbol} {f'({right})' if wrap_right else right}"

    @property
    def _rank(self) -> int:
        return _RANK[self.symbol] if self.operands else 4


def _parse(tokens: Sequence[str]) -> Expression | None:
    """The tree for a list of numbers, operators and brackets. None if it is malformed, too long or divides by 0."""
    if len(tokens) > MAX_TOKENS:
        return None
    rest = list(reversed(tokens))
    try:
        expression = _climb(rest, 1)
    except (IndexError, ValueError, KeyError, ZeroDivisionError):
        return None
    return None if rest else expression


def _climb(rest: list[str], lowest: int) -> Expression:
    token = rest.pop()
    if token == "(":
        left = _climb(rest, 1)
        if rest.pop() != ")":
            raise ValueError("unclosed bracket")
    else:
        left = Expression.number(token + rest.pop() if token == "-" else token)
    while rest and _RANK.get(rest[-1], 0) >= lowest:
        symbol = rest.pop()
        right = _climb(rest, _RANK[symbol] + 1)
        left = left.combine("/" if symbol == BAR and (left.operands or right.operands) else symbol, right)
    return left


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class EquationSide:
    """A stretch of arithmetic. It is not `whole` when it is a piece of something else, like the 3 in "2y + 3"."""

    expression: Expression
    start: int
    end: int
    whole: bool


@dataclass(frozen=True)
class Equation:
    left: EquationSide
    right: EquationSide

    @property
    def exact(self) -> bool:
        return self.left.expression.value == self.right.expression.value

    @property
    def false(self) -> bool:
        """Whether the equation fails under every usual reading. Rounding, "* 100 = 20%" and running totals all hold."""
        left, right = self.left.expression, self.right.expression
        if not (self.left.whole and self.right.whole) or not left.operands or self.exact:
            return False
        written = next(right.leaves())
        digits = written.symbol.rstrip("%")
        slack = Fraction(1, 10 ** len(digits.partition(".")[2])) if "." in digits else Fraction(0)
        scales = (1, 100) if written.symbol.endswith("%") else (1,)
        return all(abs(left.value * scale - Expression.number(digits).value) >= (slack or 1e-12) for scale in scales)

    def __str__(self) -> str:
        return f"{self.left.expression} = {self.right.expression}"


@lru_cache(maxsize=4096)
def equations(text: str) -> tuple[Equation, ...]:
    """Each pair of numeric sides joined by an equals sign, in order. A chain a = b = c gives two."""
    found = []
    for (left, sign), (right, _) in pairwise(_sides(text)):
        if not sign or text[sign.end : right.start].strip():
            continue
        # "1/2 is 5" may be short for "1/2 of it is 5", so "is" counts only after a real sum.
        if sign.text == "=" or not left.expression.is_number or left.expression.value == right.expression.value:
            found.append(Equation(left, right))
    return tuple(found)


def readable(text: str) -> str:
    """The text with LaTeX as plain arithmetic where that is all it is, and with any other formula masked."""
    for formula in reversed(latex.formulas(text)):
        plain = latex.without_latex(re.sub(r"^\$+|\$+$", "", formula[0])).strip()
        plain = latex.masked(formula[0]) if re.search(r"[\\{}^_!&]", plain) else plain
        text = text[: formula.start()] + plain + text[formula.end() :]
    return text


@lru_cache(maxsize=4096)
def sides(text: str) -> tuple[EquationSide, ...]:
    """Every number and every stretch of arithmetic in the text."""
    return tuple(side for side, _ in _sides(text))


def _sides(text: str) -> list[tuple[EquationSide, _Token | None]]:
    """Each side, with the equals sign that follows it."""
    tokens = [_Token(match.lastgroup or "", match[0], *match.span()) for match in _TOKEN.finditer(text)]
    found = []
    at = 0
    while at < len(tokens):
        taken = _take(tokens, at)
        expression = _parse([_symbol(tokens, index) for index in taken]) if taken else None
        if expression is None:
            at = taken[-1] + 1 if len(taken) > MAX_TOKENS else at + 1
            continue
        last, following = taken[-1], _past_unit(tokens, taken[-1] + 1)
        whole = not _continues(tokens, at, -1) and not _continues(tokens, last, 1)
        sign = tokens[following] if following < len(tokens) and tokens[following].kind == "equals" else None
        found.append((EquationSide(expression, tokens[at].start, tokens[last].end, whole), sign))
        at = last + 1
    return found


def _take(tokens: list[_Token], start: int) -> list[int]:
    """The indices of the longest balanced expression that begins at `start`, leaving out units."""
    taken: list[int] = []
    complete = depth = 0
    at, wants_operand = start, True
    while at < len(tokens) and len(taken) <= 2 * MAX_TOKENS:
        token = tokens[at]
        negative = token.text in "-−" and at > 0 and tokens[at - 1].kind in ("equals", "open")
        if wants_operand and (token.kind == "open" or negative):
            depth += token.kind == "open"
        elif wants_operand and token.kind == "number":
            wants_operand = False
        elif not wants_operand and token.kind == "close" and depth:
            depth -= 1
        elif not wants_operand and token.kind == "operator":
            wants_operand = True
        else:
            break
        taken.append(at)
        if not wants_operand and not depth:
            complete = len(taken)
        at = at + 1 if wants_operand else _past_unit(tokens, at + 1)
    return taken[:complete]


def _past_unit(tokens: list[_Token], start: int) -> int:
    at = start
    while at < min(len(tokens), start + _LONGEST_UNIT + 1):
        token = tokens[at]
        per = token.text in "/-" and at + 1 < len(tokens) and len(tokens[at + 1].text) > 1
        unit = token.kind == "word" and token.text.lower() not in _NOT_UNITS and not _is_variable(tokens, at)
        if not unit and not (per and tokens[at + 1].kind == "word"):
            break
        at += 1
    return at


def _is_letter(token: _Token) -> bool:
    return bool(re.fullmatch("[A-Za-zα-ω]", token.text)) and token.kind == "word"


def _is_variable(tokens: list[_Token], at: int) -> bool:
    token = tokens[at]
    attached = at > 0 and tokens[at - 1].end == token.start
    return _is_letter(token) and (attached or token.text in "xyn")


def _continues(tokens: list[_Token], edge: int, direction: int) -> bool:
    """Whether mathematics that we cannot read goes on past this edge: algebra, a power, 3:30, 1 1/2 or 2,5."""
    at = edge + direction
    if not 0 <= at < len(tokens):
        return False
    token = tokens[at]
    touching = tokens[min(at, edge)].end == tokens[max(at, edge)].start
    if token.kind == "number" or token.text in ("^", "√", "²", "³") or (direction < 0 and token.text == "of"):
        return token.text != "of" or (at > 0 and tokens[at - 1].text.lower() in ("half", "third", "quarter", "root"))
    if token.kind == "operator":
        rate = direction > 0 and _past_unit(tokens, at) > at
        return not rate
    if token.text in (":", ","):
        return touching and 0 <= at + direction < len(tokens) and tokens[at + direction].kind == "number"
    brackets = token.kind == ("open" if direction > 0 else "close")
    return touching and (brackets or _is_letter(token))


def _symbol(tokens: list[_Token], at: int) -> str:
    token = tokens[at]
    if token.kind == "number":
        return token.text.lstrip("$€£").replace(" ", "")
    if token.text == "/" and tokens[at - 1].end == token.start and token.end == tokens[at + 1].start:
        return BAR if tokens[at - 1].text.isdecimal() and tokens[at + 1].text.isdecimal() else "/"
    return _SYMBOLS.get(token.text, token.text)
