"""Self-verification: check the result after the working, and claim only what the check shows."""

import re
from collections.abc import Iterator
from itertools import pairwise

import dspy

from signatures.steps import VerifyResult
from stepdial.demos import Demo
from stepdial.tasks.wording import counted
from stepdial.text.numbers import DIGITS
from strategies.places import working
from strategies.reading import numbers, words
from strategies.reading.calculations import Calculation, calculations, written_in
from strategies.reading.equations import Expression, readable, sides
from strategies.reading.key_words import key_words
from strategies.reading.puzzles import CoinFlips, coin_flips, last_letter_words
from strategies.reading.questions import QuestionParts, read_question
from strategies.strategy import Strategy

_INVERSE = {"+": "-", "-": "+", "*": "/", "/": "*"}


class SelfVerify(Strategy):
    """Checks the result: by inverse operations, by counting in the symbolic tasks, or else by what the steps cover."""

    place = "after"
    signature = VerifyResult
    example = dspy.Example(
        question="Nora buys 3 boxes of 12 pens and gives 5 pens away. How many pens does she keep?",
        steps="Nora buys 3 * 12 = 36 pens.\nShe keeps 36 - 5 = 31 pens.",
        step="To check, 31 + 5 = 36, which matches the pens that Nora bought.",
    )

    def positions(self, demo: Demo) -> list[int]:
        return super().positions(demo) if working(demo) else []

    def drafts(self, demo: Demo) -> Iterator[tuple[int, str]]:
        if coin := coin_flips(demo.question):
            checks = _coin_checks(coin, demo)
        elif names := last_letter_words(demo.question):
            checks = _letter_checks(names, demo.answer.strip("\"'. "))
        else:
            checks = _checks(demo)
        return ((len(demo.steps), check) for check in checks)

    def check(self, text: str, demo: Demo, position: int) -> str | None:
        if fault := _other_ending(text, demo):
            return fault
        if re.search(r'"\w+"', text) or words.mentions(text, f"{demo.question}\n{demo.reasoning}"):
            return None
        return "it checks nothing; name the numbers or facts that you check"


def _other_ending(text: str, demo: Demo) -> str | None:
    """What is wrong with a check of a puzzle that arrives at another side of the coin, or at other letters."""
    faces = re.findall(r"\b(?:coin|it) (?:ends|finishes)(?: up)? (heads|tails)", text)
    if faces and (coin := coin_flips(demo.question)) and faces[-1] != (face := coin.face_after(len(coin.flippers))):
        return f"the coin ends {face} up"
    letters = "".join(name[-1] for name in last_letter_words(demo.question))
    joined = re.findall(r"""\b(?:giv|form|spell|mak)(?:e|es|s|ing)? ["“'](\w+)[.,]?["”']""", text)
    if joined and len(joined[-1]) == len(letters) and joined[-1].lower() != letters.lower():
        return f'the letters give "{letters}"'
    return None


def _checks(demo: Demo) -> Iterator[str]:
    parts = read_question(demo.question)
    steps = [readable(demo.steps[index].text) for index in working(demo)]
    latest_first = calculations(demo)[::-1]
    for each in latest_first:
        if undone := _undo(each):
            yield f"To check {each.result}, working backwards gives {undone}, which matches."
    yield from _substitutions(steps)
    yield from _choice_checks(parts, demo.answer, steps[-1])
    for each in latest_first:
        if undone := _undo_other_way(each):
            yield f"To check {each.result} another way, {undone}, which also matches."
    yield from filter(None, map(_size_check, latest_first))
    count = numbers.as_number(demo.answer)
    if parts.counted and count is not None and count >= 0 and count.denominator == 1:
        yield f"To check its form, {demo.answer} is a whole number, which suits a count of {parts.counted}."
    yield from _coverage_checks(parts, demo.answer, steps)


def _undo(calculation: Calculation) -> str | None:
    """Peel the operations off from the right: 5 + 10 + 14 = 29 gives 29 - 14 - 10 = 5."""
    undone, rest = calculation.result, calculation.expression
    family = "+-" if rest.symbol in "+-" else "*/"
    while rest.operands and rest.symbol in family:
        if family == "*/" and not rest.operands[1].value:
            return None
        undone, rest = undone.combine(_INVERSE[rest.symbol], rest.operands[1]), rest.operands[0]
    return f"{undone} = {rest}"


def _undo_other_way(calculation: Calculation) -> str | None:
    """Recover the right operand: 89 - 45 = 44 gives 89 - 44 = 45."""
    left, right = calculation.expression.operands
    symbol, result = calculation.expression.symbol, calculation.result
    if not (left.value and result.value) or left.value == right.value or result.value == right.value:
        return None
    undone = result.combine(_INVERSE[symbol], left) if symbol in "+*" else left.combine(symbol, result)
    return f"{undone} = {right}"


def _size_check(calculation: Calculation) -> str | None:
    left, right = calculation.expression.operands
    symbol, result = calculation.expression.symbol, calculation.result
    if not (left.is_number and right.is_number) or left.value <= 0 or right.value <= 0 or result.value == left.value:
        return None
    action = {"+": "adding", "-": "taking away", "*": "multiplying by", "/": "dividing by"}[symbol]
    size = "more" if result.value > left.value else "less"
    return f"To check its size, {result} is {size} than {left}, as it should be after {action} {right}."


def _substitutions(steps: list[str]) -> Iterator[str]:
    """Put a solved "x = 21" back into the equations that led to it."""
    solved = re.findall(rf"(?<![\w*/+-])(?<![*/+-] )([A-Za-z]) ?= ?({DIGITS})(?![\d/]| ?[-+*/=])", "\n".join(steps))
    for letter, value in dict(solved).items():
        for step in steps:
            filled = re.sub(rf"(?<=\d){letter}\b", f" * {value}", step)
            filled = re.sub(
                rf"(?<![\w'’]){letter}\b(?= ?[-+*/=)])|(?<=[-+*/(] ){letter}\b|(?<=[-+*/(]){letter}\b", value, filled
            )
            already = set(map(str, written_in(step)))
            for each in written_in(filled):
                if str(each) not in already:
                    yield f"To check {letter} = {value}, putting it back gives {each}, which matches."


def _choice_checks(parts: QuestionParts, answer: str, last_step: str) -> Iterator[str]:
    label = answer.strip("() .").upper()
    values = {name: _only_number(text) for name, text in parts.choices}
    chosen = values.pop(label, None)
    if chosen is None or not numbers.stated(str(chosen)) <= numbers.stated(last_step):
        return
    if all(other is not None and other.value != chosen.value for other in values.values()):
        yield f"To check against the choices, only ({label}) has the value {chosen}."


def _only_number(choice: str) -> Expression | None:
    found = sides(readable(choice))
    return found[0].expression if len(found) == 1 and found[0].whole and found[0].expression.is_number else None


def _coverage_checks(parts: QuestionParts, answer: str, steps: list[str]) -> Iterator[str]:
    """Checks that the steps deal with what was asked, for a demo that has nothing to recompute."""
    text = "\n".join(steps)
    covered = [word for word in key_words(parts, main=True) if set() < words.content(word) <= words.content(text)]
    if covered:
        yield f"To check that the steps fit the question, they deal with {words.quoted(covered)}."
    if ending := [word for word in covered if words.content(word) <= words.content(steps[-1])]:
        yield f"To check that the last step is on the point, it comes back to {words.quoted(ending[:2])}."
    if parts.yes_or_no and answer.lower() in ("yes", "no"):
        yield f'To check its form, the question calls for a yes or a no, and the steps lead to "{answer.lower()}".'
    if len(parts.amounts) > 1 and all(numbers.appears(amount, text) for amount in parts.amounts):
        yield f"To check that no number was missed, the steps mention {words.listed(parts.amounts)}."
    for earlier, later in reversed(list(pairwise(steps))):
        shared = [word for word in words.words(later) if words.content(word) & words.content(earlier)]
        if shared and not numbers.stated(later):
            link = words.uncapitalized(shared[0], text)
            yield f'To check that the steps connect, the mention of "{link}" carries from one to the next.'


def _coin_checks(coin: CoinFlips, demo: Demo) -> Iterator[str]:
    flips = len(coin.flippers)
    face = coin.face_after(flips)
    asked = re.search(r"Is the coin (?:still )?(heads|tails) up", demo.question)
    # A drafted demo may have reached the wrong answer, and then no check can agree with it.
    if not asked or demo.answer.lower() != ("yes" if face == asked[1] else "no"):
        return
    parity = "odd" if flips % 2 else "even"
    yield f"To check, the number of flips is {flips}, which is {parity}, so the coin ends {face} up."
    if coin.flippers:
        yield f"To check the count, the flipping is done by {words.listed(coin.flippers)}."
    if coin.bystanders:
        yield f"To check the others, {words.listed(coin.bystanders)} did not change the coin."
    people, idle = len(coin.turns), len(coin.bystanders)
    yield f"To check that no one was missed, {flips} flipping and {idle} not flipping make {people} in all."
    if flips:
        undone = counted(flips, "flip")
        yield f"To check backwards, undoing {undone} from {face} up gives {coin.start} up, as at the start."


def _letter_checks(names: list[str], answer: str) -> Iterator[str]:
    if answer.lower() != "".join(name[-1] for name in names).lower():
        return
    yield f'To check, "{answer}" has {counted(len(answer), "letter")}, one for each of the words.'
    for place, name in enumerate(names, 1):
        yield f'To check letter {place} of "{answer}", "{name}" does end in "{name[-1]}".'
