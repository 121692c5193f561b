"""The parts of a question: what it tells, what it asks, and its choices."""

import re
from dataclasses import dataclass
from functools import lru_cache

from stepdial.demos import Demo
from stepdial.text import latex
from stepdial.text.numbers import CARDINAL, DIGITS
from stepdial.text.sentences import sentences
from strategies.reading import words

LONGEST_QUOTE = 45
_READ_AT_EACH_END = 3000
_CHOICES = re.compile(r"\s*(?:Answer Choices|Options|Choices):\s*(?=\(?A\))", re.IGNORECASE)
_COMMAND = (
    r"(?:calculate|find|determine|compute|work out|solve|take|classify|label|name|identify|choose|decide|translate"
    r"|evaluate|simplify|express|estimate|convert|list|give|say|tell|sort|count|rate)\b"
)
AUXILIARY = r"(?:is|are|was|were|do|does|did|can|could|will|would|should|has|have|had|must|might)\b"
_CONDITION_THEN_ASK = re.compile(
    rf"(?:If|Given that|Assuming(?: that)?) (.+?),? (?:then,? )?((?<=[,n] )(?:how|what|{_COMMAND}) .+)", re.IGNORECASE
)
_AMOUNT = re.compile(
    rf"(?<![a-z\d:/.,-])(?:-?[$€£]?(?:{DIGITS})(?:[/:]\d+)?%?(?![a-zA-Z\d])|(?a:{CARDINAL})(?!-))", re.I
)


@dataclass(frozen=True)
class QuestionParts:
    stem: str
    facts: tuple[str, ...]
    ask: str
    choices: tuple[tuple[str, str], ...]

    @property
    def prose(self) -> str:
        """The stem without its LaTeX, whose commands are no words and whose digits are no amounts."""
        return latex.STAND_IN.sub("…", latex.masked(self.stem))

    @property
    def yes_or_no(self) -> bool:
        opens_so = re.match(AUXILIARY, self.ask, re.IGNORECASE)
        either_or = " or " in self.ask and not re.match(r"(?:can|could|would)\b(?! you)", self.ask, re.IGNORECASE)
        return bool(opens_so) and not (self.choices or either_or or re.search(r"\b(?:how|what|which)\b", self.ask))

    @property
    def counted(self) -> str:
        """The plural noun in "how many ...", if it is plain to see."""
        match = re.search(r"[Hh]ow many ((?:[a-z-]+ ){0,2}?(?:[a-z-]+[^\Wsiu]s|people|children|feet))\b", self.ask)
        found = [word for word in match[1].split() if word not in ("more", "fewer", "total")] if match else []
        return " ".join(found) if all(map(words.is_content, found)) and "times" not in found else ""

    @property
    def amounts(self) -> list[str]:
        """The numbers as the question writes them, with their signs of money and percent."""
        found = [amount.lower() for amount in _AMOUNT.findall(self.prose)]
        return list(dict.fromkeys(amount for amount in found if amount != "one"))


@lru_cache(maxsize=512)
def read_question(text: str) -> QuestionParts:
    shield = latex.Shield()
    parts = _read(shield.hide(text))
    whole = shield.restore
    choices = tuple((label, whole(choice)) for label, choice in parts.choices)
    return QuestionParts(whole(parts.stem), tuple(map(whole, parts.facts)), whole(parts.ask), choices)


def _read(text: str) -> QuestionParts:
    stem, *listing = _CHOICES.split(text.strip(), maxsplit=1)
    parts = re.split(r"(?:^|\s)\(?([A-J])\)\s*", "".join(listing))
    choices = tuple(zip(parts[1::2], (words.unstopped(" ".join(part.split())) for part in parts[2::2]), strict=True))
    if len(stem) > 2 * _READ_AT_EACH_END:
        told = sentences(stem[:_READ_AT_EACH_END])[:-1] + sentences(stem[-_READ_AT_EACH_END:])[1:]
    else:
        told = sentences(stem)
    told = [" ".join(sentence.split()) for sentence in told]
    ask = _ask(told, bool(choices))
    facts = [sentence for sentence in told if sentence != ask and not re.fullmatch(r"[IVX]+\W*|\W*", sentence)]
    if match := _CONDITION_THEN_ASK.fullmatch(ask):
        ask = words.capitalized(match[2])
        facts.append(words.stopped(words.capitalized(match[1])))
    return QuestionParts("\n".join(told), tuple(facts), ask, choices)


def _ask(told: list[str], has_choices: bool) -> str:
    asking = [sentence for sentence in told if re.search(r"""[?？؟]["”')]*$""", sentence)]
    asking = asking or [s for s in told if re.search(rf"(?:^|, (?:then )?)(?:{_COMMAND}|how m|what )", s, re.I)]
    asking = asking or [sentence for sentence in told[-1:] if re.match(rf"{AUXILIARY}.*[^.!]$", sentence, re.I)]
    return asking[-1] if asking else told[-1] if has_choices and told else ""


def answer_in_full(demo: Demo) -> str:
    """The answer, or the text of the choice that it names."""
    return dict(read_question(demo.question).choices).get(demo.answer.strip("() .").upper(), demo.answer)
