"""Think about the word: dwell on the question's words before the working, without adding facts."""

import re
from collections.abc import Iterator, Sequence

import dspy

from signatures.steps import ExplainWord
from stepdial.demos import Demo, Step
from stepdial.text.numbers import CARDINAL, DIGITS
from strategies.reading import words
from strategies.reading.equations import equations
from strategies.reading.glossary import meanings
from strategies.reading.key_words import key_words
from strategies.reading.puzzles import coin_flips, last_letter_words
from strategies.reading.questions import QuestionParts, read_question
from strategies.strategy import Strategy

_CLAUSE_BREAK = re.compile(r"[,;:](?!\d)|\n|\b(?:and|but|while|then)\b")


class ThinkAboutWord(Strategy):
    """First the key words, then what the question's terms mean, then how it uses each key word."""

    place = "before"
    signature = ExplainWord
    example = dspy.Example(
        question="Nora buys 3 boxes of 12 pens and gives 5 pens away. How many pens does she keep?",
        note='The word is "keep".',
        step='Think about "keep": it means the pens that Nora still has after giving some away.',
    )

    def template(self, question: str, above: Sequence[Step]) -> Iterator[str]:
        parts = read_question(question)
        ranked = _key_words(question)
        keys = sorted(_key_words(question, main=True), key=lambda word: question.lower().find(word.lower()))
        if keys:
            yield f"The key {'words are' if len(keys) > 1 else 'word is'} {words.quoted(keys)}."
        explained = dict(meanings(parts.prose))
        for word, meaning in explained.items():
            yield f'Think about "{word}": {meaning}.'
        for name in last_letter_words(question):
            yield f'Think about "{name}": it is spelled {"-".join(name)}.'
        if coin := coin_flips(question):
            for name, flips in coin.turns:
                action = "turns the coin over" if flips else "leaves the coin alone"
                yield f'Think about "{name}": this person {action}.'
        elif not last_letter_words(question):
            for index, word in enumerate(ranked):
                if any(word in term for term in explained):
                    continue
                if use := _use(word, parts):
                    yield f'Think about "{word}": {use}.'
                elif len(ranked) > 1:
                    yield f'Think about "{word}" and how it bears on "{ranked[(index + 1) % len(ranked)]}".'

    def positions(self, demo: Demo) -> list[int]:
        return super().positions(demo) if words.words(demo.question) else []

    def hint(self, demo: Demo, position: int) -> str:
        unused = _key_words(demo.question)[self.uses(demo) :]
        return f'The word is "{unused[0]}".' if unused else super().hint(demo, position)

    def check(self, text: str, demo: Demo, position: int) -> str | None:
        if equations(text):
            return "it calculates; only explain a word"
        quotes = any(word.lower() in demo.question.lower() for word in re.findall(r'["“]([^"”]+)["”]', text))
        return None if quotes or words.mentions(text, demo.question) else "it is not about a word of the question"


def _key_words(question: str, main: bool = False) -> list[str]:
    if last_letter_words(question):
        return ["last letter" + "s" * ("last letters" in question), "concatenate"]
    if coin := coin_flips(question):
        return ["coin", f"{coin.start} up", "flip"]
    return list(key_words(read_question(question), main))


def _use(word: str, parts: QuestionParts) -> str | None:
    """How the question uses the word, where that involves a number."""
    if word == parts.counted:
        return "these are what the question asks us to count"
    pattern = rf"(?<!\w){re.escape(word)}(?!\w)"
    amounts = re.findall(rf"(?<![\w$/.,-])(?:{DIGITS}|{CARDINAL}) {pattern}", parts.prose)
    if amounts and word.endswith("s"):
        return f"the question mentions {words.listed(list(dict.fromkeys(amounts))[:4])}"
    for clause in _CLAUSE_BREAK.split(parts.prose):
        beside = [amount for amount in read_question(clause).amounts if not amount.isalpha()]
        if re.search(pattern, clause) and 0 < len(beside) <= 3:
            return f"the question mentions this together with {words.listed(beside)}"
    return None
