"""Sentences that say nothing, put together to a given number of tokens."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from strategies.corruptions.chance import Chance
from strategies.reading import words


def _listed(phrases: str) -> list[str]:
    return " ".join(phrases.split()).split(", ")


_ATTEMPTS = 60
# No numbers or words of quantity, no advice, and nothing that passes for a verdict or an ending.
_SUBJECTS = _listed(
    """
    this sentence, this remark, this passage, this bit of text, this aside, this phrase, the present text, this
    wording, this prose, this stretch of prose, a plain remark, an idle phrase, some ordinary text, a passing
    comment
    """
)
_PREDICATES = _listed(
    """
    goes here, sits here, drifts along, rambles on, carries on, fills a gap, takes up space, passes by, wanders
    along, says nothing, is just filler, serves as padding, stands in this spot, lingers a while, comes and goes,
    rolls along
    """
)
_ADVERBS = _listed(
    """
    quietly, gently, softly, idly, calmly, placidly, harmlessly, modestly
    """
)
_MANNERS = _listed(
    """
    as usual, as ever, for now, as it were, so to speak, without fuss, in its own way, at an easy pace, in a mild
    tone, for no special reason, with no real purpose, in a casual manner, as such things do, like a soft murmur,
    without any ceremony, in the usual fashion
    """
)
_OPENINGS = ("", "", "", "well, ", "anyway, ", "meanwhile, ", "by the way, ", "as it happens, ", "in passing, ")
_JOINTS = (", and ", ", while ", ", just as ")
_MURMURS = ("well", "anyway", "oh well", "ah well", "well, anyway", "so it goes", "and so on", "be that as it may")
_TOKEN = re.compile(r"[A-Za-z]{1,10}|\d{1,3}| (?=\d)|[^\W\d_A-Za-z\u0e00-\U0010ffff]{1,3}|[!-/:-@\[-`{-~]{1,2}|\S")


def estimate_tokens(text: str) -> int:
    """As byte-pair tokenizers cut: a word or a sign is a token, and so is the space ahead of a number."""
    return len(_TOKEN.findall(text))


def empty_sentence(
    tokens: float, count: Callable[[str], float], chance: Chance, topic: Collection[str], used: Collection[str]
) -> str:
    """The sentence nearest that length. Among equals, one that is not `used` and has no word of the `topic`."""
    best, least = "", (float("inf"), True, True)
    for _ in range(_ATTEMPTS):
        sentence = _draft(tokens, count, chance)
        miss = max(abs(count(sentence) - tokens), 0.5)
        faults = (miss, sentence in used, not words.content(sentence).isdisjoint(topic))
        if faults < least:
            best, least = sentence, faults
        if least == (0.5, False, False):
            break
    return best


def _draft(tokens: float, count: Callable[[str], float], chance: Chance) -> str:
    def fits(text: str) -> bool:
        return count(_finished(text)) <= tokens + 0.5

    def clause(turn: int) -> str:
        return f"{subjects[turn % len(subjects)]} {predicates[turn % len(predicates)]}"

    subjects, predicates, adverbs, manners = map(chance.shuffled, (_SUBJECTS, _PREDICATES, _ADVERBS, _MANNERS))
    text = next(filter(fits, (chance.pick(_OPENINGS) + clause(0), clause(0))), None)
    if text is None:
        return _finished(next(filter(fits, chance.shuffled(_MURMURS)), _MURMURS[0]))
    # A clause has several tokens, so this bound matters only for a counter that does not grow with the text.
    for turn in range(1, int(tokens) + 1):
        for tails in chance.pick(([manners], [adverbs], [adverbs, manners])):
            if tail := next((each for each in tails if fits(f"{text} {each}")), None):
                text = f"{text} {tail}"
                tails.append(tails.pop(tails.index(tail)))
        longer = text + chance.pick(_JOINTS) + clause(turn)
        if not fits(longer):
            break
        text = longer
    return _finished(text)


def _finished(text: str) -> str:
    return f"{words.capitalized(text)}."
