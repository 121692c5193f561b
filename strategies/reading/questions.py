"""The parts of a question: what it tells, what it asks, its choices and its key words."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from stepdial.sentences import sentences
from strategies.reading import words
from strategies.reading.numbers import DIGITS, SPELLED

LONGEST_QUOTE = 45
_READ_AT_EACH_END = 3000
_CHOICES = re.compile(r"\s*(?:Answer Choices|Options|Choices):\s*(?=\(?A\))", re.IGNORECASE)
_COMMAND = (
    r"(?:calculate|find|determine|compute|work out|solve|take|classify|label|name|identify|choose|decide|translate"
    r"|evaluate|simplify|express|estimate|convert|list|give|say|tell|sort|count|rate)\b"
)
_AUXILIARY = r"(?:is|are|was|were|do|does|did|can|could|will|would|should|has|have|had|must|might)\b"
_CONDITION_THEN_ASK = re.compile(
    rf"(?:If|Given that|Assuming(?: that)?) (.+?),? (?:then,? )?((?<=[,n] )(?:how|what|{_COMMAND}) .+)", re.IGNORECASE
)
_AMOUNT = re.compile(rf"(?<![\w:/.,-])(?:-?[$€£]?(?:{DIGITS})(?:[/:]\d+)?%?(?![a-zA-Z\d])|(?a:{SPELLED})(?!-))", re.I)
_NAME = re.compile(r"[A-Z][\w'’-]+(?: (?:of (?:the )?)?[A-Z][\w'’-]+)+")


@dataclass(frozen=True)
class Question:
    stem: str
    facts: tuple[str, ...]
    ask: str
    choices: tuple[tuple[str, str], ...]

    @property
    def yes_or_no(self) -> bool:
        opens_so = re.match(_AUXILIARY, self.ask, re.IGNORECASE)
        return bool(opens_so) and not self.choices and not re.search(r"\b(?:or|how|what|which)\b", self.ask)

    @property
    def counted(self) -> str:
        """The plural noun in "how many ...", if it is plain to see."""
        match = re.search(r"[Hh]ow many ((?:[a-z-]+ ){0,2}?(?:[a-z-]+[^\Wsiu]s|people|children|feet))\b", self.ask)
        found = [word for word in match[1].split() if word not in ("more", "fewer", "total")] if match else []
        return " ".join(found) if all(map(words.is_content, found)) and "times" not in found else ""

    @property
    def amounts(self) -> list[str]:
        """The numbers as the question writes them, with their signs of money and percent."""
        found = [amount.lower() for amount in _AMOUNT.findall(self.stem)]
        return list(dict.fromkeys(amount for amount in found if amount != "one"))

    @property
    def key_words(self) -> list[str]:
        """Most telling first: words that are asked about, repeated, counted or names."""
        return list(_key_words(self.stem, self.ask))


@lru_cache(maxsize=512)
def read_question(text: str) -> Question:
    stem, *listing = _CHOICES.split(text.strip(), maxsplit=1)
    parts = re.split(r"(?:^|\s)\(?([A-J])\)\s*", "".join(listing))
    choices = tuple(zip(parts[1::2], (" ".join(part.split()) for part in parts[2::2]), strict=True))
    if len(stem) > 2 * _READ_AT_EACH_END:
        told = sentences(stem[:_READ_AT_EACH_END])[:-1] + sentences(stem[-_READ_AT_EACH_END:])[1:]
    else:
        told = sentences(stem)
    told = [" ".join(sentence.split()) for sentence in told]
    ask = _ask(told, bool(choices))
    facts = [sentence for sentence in told if sentence != ask]
    if match := _CONDITION_THEN_ASK.fullmatch(ask):
        ask = words.capitalized(match[2])
        facts.append(words.stopped(words.capitalized(match[1])))
    return Question("\n".join(told), tuple(facts), ask, choices)


def _ask(told: list[str], has_choices: bool) -> str:
    asking = [sentence for sentence in told if re.search(r"""[?？؟]["”')]*$""", sentence)]
    asking = asking or [s for s in told if re.search(rf"(?:^|, (?:then )?)(?:{_COMMAND}|how m|what )", s, re.I)]
    return asking[-1] if asking else told[-1] if has_choices and told else ""


@lru_cache(maxsize=512)
def _key_words(stem: str, ask: str) -> tuple[str, ...]:
    english = words.is_english(stem)
    scores: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    asked = words.content(ask)
    for line in stem.splitlines():
        for match in re.finditer(f"{_NAME.pattern}|{words.WORD.pattern}" if english else words.WORD.pattern, line):
            first, _, rest = match[0].partition(" ")
            word = re.sub(r"['’]s$", "", match[0] if words.is_content(first) else rest)
            word = re.sub(r"^of (?:the )?", "", word)
            if not words.is_content(word) or words.UNSPACED.search(word) or len(word) > 40:
                continue
            if not english and len(word) < (5 if word.isascii() else 4):
                continue
            key = words.stem(word)
            if key not in spelling:
                spelling[key] = word if match.start() or not english else words.uncapitalized(word, stem)
                scores[key] += 2 * (key in asked) + word[0].isupper() + (len(word) > 6) - word.endswith(("ed", "ly"))
            scores[key] += 1 + bool(re.search(r"(?:\d|\b(?:an?|the|many|of)) $", line[: match.start()]))
    return tuple(spelling[key] for key, _ in scores.most_common())
