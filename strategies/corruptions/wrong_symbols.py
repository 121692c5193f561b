"""Ways to get one letter, or one side of the coin, wrong in a step."""

from __future__ import annotations

import re
from collections.abc import Iterator

from stepdial.demos import Demo
from strategies.corruptions.chance import Chance
from strategies.corruptions.lookalikes import cased_like
from strategies.places import working

_FACE = re.compile(r"\b(heads|tails)\b", re.IGNORECASE | re.ASCII)
_OTHER_FACE = {"heads": "tails", "tails": "heads"}
_TURN = re.compile(r"\b(?:flip|revers|turn|after|now|stay|remain|still)", re.IGNORECASE)
_NO_STATE = re.compile(r"\?|\b(?:or|vice versa|whether|if the coin is still)\b", re.IGNORECASE)
_MARKS = "\"'“”‘’*`"
_LETTER_OF_WORD = re.compile(
    rf"(?<!\w)(?P<word>[^\W\d_]{{2,40}})[{_MARKS}]{{0,3}}"
    r"(?: is| ends (?:in|with)| gives|,? which is| ?(?:[:=→–—-]|->))"
    rf"[{_MARKS}]{{0,2}}(?: (?:the|its) (?:last )?letter(?: is)?)?:? ?"
    rf"(?:[{_MARKS}]{{1,3}}|(?=\w(?:[.,;)]|$| and )))(?P<letter>[^\W\d_])(?!\w)"
)


def is_about_a_coin(question: str) -> bool:
    return bool(_FACE.search(question) and re.search(r"\bcoin\b.*\b(?:flip|revers)", question, re.I | re.S))


def wrong_state(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """The side that is up after somebody's turn. The last step is the answer in other words, so it is spared."""
    if _TURN.search(demo.steps[index].text) and index not in working(demo)[-1:]:
        yield from wrong_face(demo, index, chance)


def wrong_face(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    text = demo.steps[index].text
    if (faces := list(_FACE.finditer(text))) and not _NO_STATE.search(text):
        face = faces[-1]
        yield text[: face.start()] + cased_like(face[0], _OTHER_FACE[face[0].lower()]) + text[face.end() :]


def wrong_letter(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    """Another letter of the same word, which is the slip that a model makes."""
    text = demo.steps[index].text
    for claim in chance.shuffled(_LETTER_OF_WORD.finditer(text)):
        word, letter = claim["word"].lower(), claim["letter"]
        if word in demo.question.lower() and letter.lower() in (word[0], word[-1]):
            other = chance.pick([each for each in word if each != letter.lower()] or ["e" if word[0] != "e" else "a"])
            yield text[: claim.start("letter")] + cased_like(letter, other) + text[claim.end("letter") :]


def dropped_letter(demo: Demo, index: int, chance: Chance) -> Iterator[str]:
    text = demo.steps[index].text
    joined = list(re.finditer(rf"(?<!\w){re.escape(demo.answer)}(?!\w)", text, re.IGNORECASE))
    if joined and len(demo.answer) > 1:
        at = joined[-1].start() + chance.below(len(joined[-1][0]))
        yield text[:at] + text[at + 1 :]
