"""Meanings of the terms that questions turn on. A pattern matches a term only where that meaning is safe."""

import re
from collections.abc import Iterator

_AMOUNT = r"(?:\d[\d,.]*|two|three|four|five|six|seven|eight|nine|ten)"
# "Do they have left" is about what remains, and "how many have left" is about leaving.
_HOLDS = r"(?:(?:do|does|did|will|would) [^.?]* have|are|is|be|were|was)"
_THEN_ENDS = r"(?=\?| (?:over|in|on|at|after|for|to|if)\b)"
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


def meanings(text: str) -> Iterator[tuple[str, str]]:
    """Each term of the glossary that the text uses, with its meaning."""
    for pattern, meaning in _MEANINGS.items():
        if match := re.search(rf"(?:\b|(?=\d)){pattern}(?:(?<=%)|\b)", text, re.IGNORECASE):
            yield match[1].lower(), match.expand(meaning)
