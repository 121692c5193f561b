"""Read the question again: restate one part of it before the working."""

import re
from collections.abc import Iterator, Sequence

import dspy

from signatures.steps import RestateQuestion
from stepdial.demos import Demo, Step
from stepdial.text import latex
from strategies.reading import numbers, words
from strategies.reading.puzzles import coin_flips, last_letter_words
from strategies.reading.questions import LONGEST_QUOTE, QuestionParts, read_question
from strategies.strategy import Strategy


class ReadAgain(Strategy):
    """Restates the question: first what is asked, then each fact, the choices and the numbers, then all once more."""

    place = "before"
    signature = RestateQuestion
    example = dspy.Example(
        question="Nora buys 3 boxes of 12 pens and gives 5 pens away. How many pens does she keep?",
        note="Restate this part: How many pens does she keep?",
        step="The question asks how many pens Nora keeps.",
    )

    def template(self, question: str, above: Sequence[Step]) -> Iterator[str]:
        parts = read_question(question)
        if parts.ask:
            yield f"The {'question' if re.search('[?？؟]', parts.ask) else 'task'} is: {_excerpt(parts.ask)}"
        for index, fact in enumerate(_facts(parts)):
            yield f"The {'question' if parts.ask else 'text'} {'also says' if index else 'says'}: {_excerpt(fact)}"
        if parts.choices:
            yield f"The choices are {words.listed([f'({label}) {text}' for label, text in parts.choices])}."
        yield from _givens(question, parts)
        for fact in parts.facts:
            shield = latex.Shield()
            pieces = re.split(r", (?:and |but )?| (?:and|but|while) (?=\S*\d)", words.unstopped(shield.hide(fact)))
            details = list(map(shield.restore, pieces))
            if len(details) > 1:
                yield from (f'One detail is "{each}".' for each in details if re.search(r"\d.* \w+", each))
        for piece in filter(None, (parts.ask, *_facts(parts))):
            yield f"Reading it once more: {_excerpt(piece)}"

    def hint(self, demo: Demo, position: int) -> str:
        parts = read_question(demo.question)
        pieces = [piece for piece in (parts.ask, *_facts(parts)) if piece][self.uses(demo) :]
        return f"Restate this part: {_excerpt(pieces[0])}" if pieces else super().hint(demo, position)

    def check(self, text: str, demo: Demo, position: int) -> str | None:
        about_form = read_question(demo.question).yes_or_no and re.search(r"\byes\b.*\bno\b", text)
        if words.content(demo.question) and not about_form and not words.mentions(text, demo.question):
            return "it does not restate the question; use the question's own words"
        return None


def _facts(parts: QuestionParts) -> list[str]:
    """The question's facts in order, except that a word problem's scene-setting comes after its numbers."""
    first = next((n for n, fact in enumerate(parts.facts) if numbers.known(fact)), 0) if parts.ask else 0
    return [*parts.facts[first:], *parts.facts[:first]]


def _givens(question: str, parts: QuestionParts) -> Iterator[str]:
    if parts.yes_or_no:
        yield "The question calls for a yes or a no."
    if names := last_letter_words(question):
        yield f"The words given are {words.quoted(names)}."
    if coin := coin_flips(question):
        yield f"The people named are {words.listed([name for name, _ in coin.turns])}."
    if len(parts.amounts) > 1:
        yield f"The numbers given are {words.listed(parts.amounts)}."
    elif parts.amounts:
        yield f"The number given is {parts.amounts[0]}."


def _excerpt(sentence: str) -> str:
    """The sentence, or its two ends if it is too long to quote."""
    if words.length(sentence) <= LONGEST_QUOTE:
        return sentence
    shield = latex.Shield()
    pieces = (hidden := shield.hide(sentence)).split()
    ends = (hidden[:30], "[…]", hidden[-30:]) if len(pieces) <= 30 else (*pieces[:15], "[…]", *pieces[-15:])
    return shield.restore(" ".join(ends))
