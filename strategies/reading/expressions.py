"""Arithmetic expressions as trees with exact values. Four operations and a length limit keep evaluation bounded."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from stepdial.text.numbers import value_of

MAX_TOKENS = 80
# A slash with no spaces round it, as in "10 / 1/2", binds tighter than any operator.
BAR = "⁄"
_APPLY = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, BAR: operator.truediv}
_RANK = {"+": 1, "-": 1, "*": 2, "/": 2, BAR: 3}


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
        """True for a plain number and for a fraction such as 3/5."""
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


def parse(tokens: Sequence[str]) -> Expression | None:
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
