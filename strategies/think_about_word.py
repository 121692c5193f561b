"""Think about the word: dwell on the question's words before the working, without adding facts."""

import re
from collections.abc import Iterator, Sequence

from signatures.steps import ExplainWord
from stepdial.demos import Demo, Step
from strategies.reading import words
from strategies.reading.equations import equations
from strategies.reading.glossary import meanings
from strategies.reading.numbers import DIGITS, SPELLED
from strategies.reading.puzzles import coin_flips, last_letter_words
from strategies.reading.questions import Question, read_question
from strategies.strategy import Strategy

_KEY_WORDS = 3
_WHOLE_CLAUSE = 7
_PREPOSITIONS = ("in", "on", "at", "to", "for", "from", "with", "without", "by", "into", "after", "before", "during")
_PHRASE_BREAK = re.compile(r"""[,;:.?!()"“”¿¡](?!\d)|\b(?:and|but|or|if|so|then|when|while|which|that|who|because)\b""")


class ThinkAboutWord(Strategy):
    """First the key words, then what the question's terms mean, then how it uses each key word."""

    place = "before"
    signature = ExplainWord
    example = {
        "question": "Nora buys 3 boxes of 12 pens and gives 5 pens away. How many pens does she keep?",
        "note": 'The word is "keep".',
        "step": 'Think about "keep": it means the pens that Nora still has after giving some away.',
    }

    def template(self, question: str, above: Sequence[Step]) -> Iterator[str]:
        parts = read_question(question)
        ranked = _key_words(question)
        keys = sorted(ranked[:_KEY_WORDS], key=lambda word: question.lower().find(word.lower()))
        if keys:
            yield f"The key {'words are' if len(keys) > 1 else 'word is'} {words.quoted(keys)}."
        explained = dict(meanings(parts.stem))
        for word, meaning in explained.items():
            yield f'Think about "{word}": {meaning}.'
        for name in last_letter_words(question):
            yield f'Think about "{name}": it is spelled {"-".join(name)}.'
        if coin := coin_flips(question):
            for name, flips in coin.turns:
                yield f'Think about "{name}": this person {"turns the coin over" if flips else "leaves the coin alone"}.'
        elif not last_letter_words(question):
            for word in ranked:
                if not any(word in term for term in explained) and (use := _use(word, parts)):
                    yield f'Think about "{word}": {use}.'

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


def _key_words(question: str) -> list[str]:
    if last_letter_words(question):
        return ["last letter" + "s" * ("last letters" in question), "concatenate"]
    if coin := coin_flips(question):
        return ["coin", f"{coin.start} up", "flip"]
    return read_question(question).key_words


def _use(word: str, parts: Question) -> str | None:
    """How the question uses the word."""
    if word in parts.counted.split()[-1:]:
        return f"the question asks for a number of {parts.counted}"
    pattern = rf"(?<!\w){re.escape(word)}(?!\w)"
    amounts = re.findall(rf"(?<![\w$/.,])(?:{DIGITS}|{SPELLED}) {pattern}", parts.stem)
    if amounts and word.endswith("s"):
        return f"the question mentions {words.listed(list(dict.fromkeys(amounts))[:4])}"
    for line in parts.stem.splitlines():
        for clause in _PHRASE_BREAK.split(line):
            if (match := re.search(pattern, clause, re.IGNORECASE)) and (phrase := _phrase(clause, match)):
                return f'it comes up in "{phrase}"'
    return None


def _phrase(clause: str, match: re.Match[str]) -> str | None:
    """The word with the rest of its clause if that is short, or else with the phrase it stands in."""
    pieces = clause.split()
    start = len(re.sub(r"\S+$", "", clause[: match.start()]).split())
    end = start + len(match[0].split())
    if len(pieces) > _WHOLE_CLAUSE:
        # Prepositions divide the clause into phrases; a short one is quoted with the phrase ahead of it.
        cuts = [0, *(n for n, piece in enumerate(pieces) if piece in _PREPOSITIONS), len(pieces)]
        first = max((cut for cut in cuts if cut <= start), default=0)
        last = min((cut for cut in cuts if cut >= end and cut - first >= 3), default=len(pieces))
        pieces = pieces[max((cut for cut in cuts if cut <= first and last - cut >= 3), default=0) : last]
    return " ".join(pieces) if end - start < len(pieces) <= 2 * _WHOLE_CLAUSE else None
