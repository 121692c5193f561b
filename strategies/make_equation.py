"""Make equation: put a calculation of the working into symbols."""

import re
from collections.abc import Iterator
from fractions import Fraction

import dspy

from signatures.steps import WriteEquation
from stepdial.demos import Demo
from strategies.places import following, text_above, working
from strategies.reading import numbers
from strategies.reading.calculations import Calculation, calculations
from strategies.reading.equations import Expression, sides
from strategies.reading.questions import read_question
from strategies.strategy import Strategy

_LETTERS = "xyzwuvpqrstkmn"
_MOST_OPERANDS = 9
_HAS_VARIABLE = re.compile(r"(?<![\w'’/])(?<!\d )[A-Za-z] ?=")


class MakeEquation(Strategy):
    """Sets each calculation up as an equation just ahead of the step that makes it, the last one first."""

    place = "inside"
    signature = WriteEquation
    example = dspy.Example(
        question="Nora buys 3 boxes of 12 pens and gives 5 pens away. How many pens does she keep?",
        steps="With 12 pens in each of 3 boxes, Nora buys 36 pens.",
        step="With x as the number of pens bought, the equation is x = 3 * 12 = 36.",
    )

    def positions(self, demo: Demo) -> list[int]:
        """The places under each step that calculates, the closing step last. A model sees nothing further down."""
        steps = working(demo)
        calculating = {each.step for each in calculations(demo)}
        calculating |= {index for index in steps if re.search(r"\d.*=|=.*\d", demo.steps[index].text)}
        ordered = sorted(calculating, key=lambda index: (index == steps[-1], -index))
        return [following(demo, index, self.name) for index in ordered]

    def drafts(self, demo: Demo) -> Iterator[tuple[int, str]]:
        found = calculations(demo)
        # A letter that the demo already uses as a variable is taken; the "x" of "3 x 4" is not.
        text = "\n".join((demo.question, *(demo.steps[index].text for index in working(demo))))
        text = re.sub(r"(?<=[\w)%]) [xX] (?=[\d$(.])|(?<=\d)[xX](?=[\d$])|['’]\w", " ", text)
        letters = [letter for letter in _LETTERS if not re.search(rf"(?<![a-z]){letter}(?![a-z])", text, re.I)]
        unnamed = [each for each in found if not _HAS_VARIABLE.search(demo.steps[each.step].text)]
        named = list(zip(letters, reversed(unnamed), strict=False))
        for letter, each in named:
            position, equation = self._set_up(demo, each, letter, each.expression)
            role = "the unknown" if each is found[-1] else "the next amount" if position <= each.step else "that amount"
            yield position, f"With {letter} as {role}, the equation is {equation}."
        given = numbers.known(read_question(demo.question).stem)
        for letter, each in named:
            whole = _unfolded(each.expression, found[: found.index(each)], given)
            if whole != each.expression and len(list(whole.leaves())) <= _MOST_OPERANDS:
                position, equation = self._set_up(demo, each, letter, whole)
                yield position, f"Written out in full, the equation is {equation}."

    def check(self, text: str, demo: Demo, position: int) -> str | None:
        if "=" not in text:
            return "it has no equation; write one with an equals sign"
        reached = numbers.known("\n".join((demo.question, demo.reasoning, demo.answer)))
        reached |= {each.result.value for each in calculations(demo)}
        for side in sides(text):
            defined = re.search(r"(?<![\w*/+-])(?<![*/+-] )[a-zA-Z]+ ?= ?$", text[: side.start])
            if defined and side.whole and not side.expression.is_number and side.expression.value not in reached:
                return f"{side.expression} is not a calculation that this question needs"
        return None

    def _set_up(self, demo: Demo, calculation: Calculation, letter: str, expression: Expression) -> tuple[int, str]:
        """The equation and its position: unsolved ahead of the step if its numbers are known by then, else under it."""
        above = text_above(demo.question, demo, calculation.step)
        if numbers.stated(str(calculation.expression)) <= numbers.usable(above):
            return calculation.step, f"{letter} = {expression}"
        return following(demo, calculation.step, self.name), f"{letter} = {expression} = {calculation.result}"


def _unfolded(expression: Expression, earlier: list[Calculation], given: frozenset[Fraction]) -> Expression:
    """The expression with each earlier result replaced by its calculation, unless the number could be another one."""
    if not expression.is_number:
        left, right = (_unfolded(operand, earlier, given) for operand in expression.operands)
        return left.combine(expression.symbol, right)
    sources = [n for n, each in enumerate(earlier) if each.result.value == expression.value]
    if len(sources) != 1 or expression.value in given or len(earlier) > _MOST_OPERANDS:
        return expression
    return _unfolded(earlier[sources[0]].expression, earlier[: sources[0]], given)
