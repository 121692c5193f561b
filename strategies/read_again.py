"""Read the question again: restate one part of it before the working."""

import re
from collections.abc import Iterator, Sequence

from signatures.steps import RestateQuestion
from stepdial.demos import Demo, Step
from strategies.reading import words
from strategies.reading.puzzles import coin_flips, last_letter_words
from strategies.reading.questions import LONGEST_QUOTE, Question, read_question
from strategies.strategy import Strategy


class ReadAgain(Strategy):
    """First what is asked, then each fact in order, then the choices and the numbers."""

    place = "before"
    signature = RestateQuestion
    example = {
        "question": "Nora buys 3 boxes of 12 pens and gives 5 pens away. How many pens does she keep?",
        "note": "Restate this part: How many pens does she keep?",
        "step": "The question asks how many pens Nora keeps.",
    }

    def template(self, question: str, above: Sequence[Step]) -> Iterator[str]:
        parts = read_question(question)
        if parts.ask:
            yield f"The {'question' if re.search('[?？؟]', parts.ask) else 'task'} is: {_excerpt(parts.ask)}"
        for index, fact in enumerate(parts.facts):
            yield f"The {'question' if parts.ask else 'text'} {'also says' if index else 'says'}: {_excerpt(fact)}"
        if parts.choices:
            yield f"The choices are {words.listed([f'({label}) {text}' for label, text in parts.choices])}."
        yield from _givens(question, parts)
        if parts.ask:
            yield f"Reading it once more: {_excerpt(parts.ask)}"

    def hint(self, demo: Demo, position: int) -> str:
        parts = read_question(demo.question)
        pieces = [piece for piece in (parts.ask, *parts.facts) if piece][self.uses(demo) :]
        return f"Restate this part: {_excerpt(pieces[0])}" if pieces else super().hint(demo, position)

    def check(self, text: str, demo: Demo, position: int) -> str | None:
        if words.content(demo.question) and not words.mentions(text, demo.question):
            return "it does not restate the question; use the question's own words"
        return None


def _givens(question: str, parts: Question) -> Iterator[str]:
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
    pieces = sentence.split()
    if len(pieces) <= 30:
        return f"{sentence[:30]} […] {sentence[-30:]}"
    return " ".join((*pieces[:15], "[…]", *pieces[-15:]))
