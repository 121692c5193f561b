"""The paper's two symbolic tasks, read exactly, so that a step about them can be checked."""

import re
from dataclasses import dataclass

from stepdial.text.sentences import sentences

FACE = re.compile(r"\b(heads|tails)\b", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class CoinFlips:
    """A Coin Flip question. `turns` holds each person's name, and whether they flip the coin."""

    start: str
    turns: tuple[tuple[str, bool], ...]

    @property
    def flippers(self) -> list[str]:
        return [name for name, flips in self.turns if flips]

    @property
    def bystanders(self) -> list[str]:
        return [name for name, flips in self.turns if not flips]

    def face_after(self, flips: int) -> str:
        return self.start if flips % 2 == 0 else {"heads": "tails", "tails": "heads"}[self.start]


def coin_flips(question: str) -> CoinFlips | None:
    start = re.match(r"\s*A coin is (heads|tails) up\.", question)
    if not start:
        return None
    turns = []
    for sentence in sentences(question[start.end() :]):
        if turn := re.fullmatch(r"(\w[\w'’ -]{0,30}?) (flips|does not flip|doesn't flip) the coin\.", sentence):
            turns.append((turn[1], turn[2] == "flips"))
        elif not sentence.startswith(("Is the coin", "Note that")):
            return None
    return CoinFlips(start[1], tuple(turns)) if turns else None


def last_letter_words(question: str) -> list[str]:
    """The words whose last letters are asked for, or none if this is another kind of question."""
    match = re.search(r"""last letters? of (?:each|the|every) words? in ["“'](.+?)["”'] and concatenate""", question)
    return match[1].split() if match else []


def counts(question: str) -> set[int]:
    """The numbers that can be had from a puzzle by counting."""
    if coin := coin_flips(question):
        return set(range(len(coin.turns) + 1))
    names = last_letter_words(question)
    return {*range(len(names) + 1), *map(len, names)}


def misstatement(question: str, text: str) -> str | None:
    """What is wrong with a claim about a word's last letter, or about a count being odd or even."""
    for name in last_letter_words(question):
        claim = rf"""(?:last letter of ["“']?{re.escape(name)}["”']? is|\b{re.escape(name)}["”']? ends (?:in|with))"""
        match = re.search(rf"""{claim} (?:["“'](\w)["”']|(\w)(?=[.,;]))""", text)
        if match and (match[1] or match[2]).lower() != name[-1].lower():
            return f'"{name}" ends in "{name[-1]}"'
    for count, parity in re.findall(
        r"(?<![\d.,])(\d{1,9})(?: times| flips)?,? (?:which )?is (?:an )?(odd|even)\b", text
    ):
        if (int(count) % 2 == 1) != (parity == "odd"):
            return f"{count} is not {parity}"
    return None


def is_about_a_coin(question: str) -> bool:
    return bool(FACE.search(question) and re.search(r"\bcoin\b.*\b(?:flip|revers)", question, re.I | re.S))
