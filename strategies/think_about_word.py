"""Think about the word: dwell on the question's words before the working, without adding facts."""

import re
from collections.abc import Iterator, Sequence

import dspy

from signatures.steps import ExplainWord
from stepdial.demos import Demo, Step
from stepdial.text.numbers import CARDINAL, DIGITS
from strategies.reading import words
from strategies.reading.equations import equations
from strategies.reading.key_words import key_words
from strategies.reading.puzzles import coin_flips, last_letter_words
from strategies.reading.questions import QuestionParts, read_question
from strategies.strategy import Strategy

_CLAUSE_BREAK = re.compile(r"[,;:](?!\d)|\n|\b(?:and|but|while|then)\b")

_AMOUNT = r"(?:\d[\d,.]*|two|three|four|five|six|seven|eight|nine|ten)"
# "Do they have left" is about what remains, and "how many have left" is about leaving.
_HOLDS = r"(?:(?:do|does|did|will|would) [^.?]* have|are|is|be|were|was)"
_THEN_ENDS = r"(?=\?| (?:over|in|on|at|after|for|to|if)\b)"
# The terms that questions turn on. A pattern matches a term only where its meaning is safe.
_MEANINGS = {
    r"(concatenate)": "it means to join things end to end, in order",
    r"(last letters?) of": "a word's last letter is the one at its very end",
    r"(flip)s? the coin": "it means to turn the coin over, so that the other side is up",
    r"coin (still) (?:heads|tails)": "it asks whether the coin ends the way it started",
    r"(does not flip)": "it means that the coin stays as it is",
    r"((?:heads|tails) up)": "it names the side of the coin that is showing",
    r"(twice) (?:as|the|that|his|her|their)": "it means two times as much",
    r"(thrice) (?:as|the|that|his|her|their)": "it means three times as much",
    rf"{_AMOUNT} (times as (?:many|much|old|long))": "it compares amounts by multiplying",
    r"(half) (?:of|as|the|an?|his|her|their)": "it means one of two equal parts",
    r"(?<![\d.])(([\d.]+) ?(?:%|percent))": r"it means \2 out of every hundred",
    r"what (percent(?:age)?)": "it means parts out of a hundred",
    r"(?<!baker['’]s )(dozen)": "it means a group of twelve",
    r"(ratio)": "it compares amounts by how many equal parts each has",
    r"(average speed)": "it means the whole distance divided by the whole time",
    r"(average|(?<=the )mean)(?! speed| person)(?= \w+ of| of|\?)": "it means the total shared out equally",
    r"(probability)": "it measures how likely something is",
    r"(perimeter)": "it means the distance all the way round a shape",
    r"the (area) of": "it measures the surface that a shape covers",
    r"(profit)": "it means what is taken in, less what is spent",
    r"(discount)": "it means an amount taken off the price",
    r"(consecutive)": "it means following one after another",
    rf"how m[^.?]*\b{_HOLDS} (left){_THEN_ENDS}": "it means what remains",
    r"(remaining|remainder|the rest)(?! stop| area| room)": "it means what is left once a part is taken away",
    r"(how (?:many|much) (?:more|fewer|less))": "it asks for the difference between amounts",
    rf"{_AMOUNT} (more) (?:\w+ ){{0,2}}than": "it says how far one amount is above another",
    rf"{_AMOUNT} (fewer|less) (?:\w+ ){{0,2}}than": "it says how far one amount is below another",
    r"(altogether|in total|in all(?=[?.,])|combined(?=[?.,]))": "it means all the parts counted together",
    r"(?:shar|split|divid|distribut)\w* [^.?]{0,40}?(equally|evenly)": "it means that every share is the same size",
    r"\d[^.?]{0,40}?\b(each)(?! other)": "it means every one, taken separately",
    r"\d[^.?]{0,30}?\b(per (?!cent)[a-z]+)": "it gives a rate, the amount for each one",
}


class ThinkAboutWord(Strategy):
    """Dwells on the question's words: names the key words, explains its terms, then says how each word is used."""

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
        explained = dict(_meanings(parts.prose))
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


def _meanings(text: str) -> Iterator[tuple[str, str]]:
    """Each term of the glossary that the text uses, with its meaning."""
    for pattern, meaning in _MEANINGS.items():
        if match := re.search(rf"(?:\b|(?=\d)){pattern}(?:(?<=%)|\b)", text, re.IGNORECASE):
            yield match[1].lower(), match.expand(meaning)
