"""Altering a question that has no numbers: who flips the coin, whose names are spelled, or what it is about."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial

from strategies.corruptions.chance import Chance
from strategies.corruptions.wrong_symbols import is_about_a_coin
from strategies.reading import words
from strategies.reading.key_words import key_words
from strategies.reading.questions import read_question

Rewriter = Callable[[str], str]

_TURN = re.compile(r"\b(?:(flip|reverse)s|(?:does not|doesn['’]t) (flip|reverse))(?= the coin| it\b)")
_SPELLED_OUT = re.compile(r"""\b(?:last|first|final) letters?\b[^"“'‘]{0,60}["“'‘]([^"“”\n]{1,300})["”'’]""", re.I)
# None of these is in a scored question of the letters task, so a model cannot copy a last letter from the prompt.
_NAMES = """
    Agnes Alvin Bianca Brent Cedric Clyde Daphne Desmond Elliot Enzo Fern Floyd Gustav Hazel Ivor Jasper Judith Kirk
    Lennox Maxim Mabel Nestor Odile Percy Quentin Rudolf Selma Sergei Trudy Ulrich Vernon Wilma Xander Yvette Zelig
    """.split()  # noqa: SIM905
_SURNAMES = ("Alder", "Brandt", "Castell", "Dunmore", "Ferris", "Holloway", "Marsh", "Quill", "Thorne", "Winslow")
_THINGS = """
    balloon barrel basket blanket bucket candle canoe carpet curtain drum falcon glacier hammer helmet kettle ladder
    lantern meadow mirror parrot pebble pillow pumpkin saddle shovel statue tractor trumpet tulip violin wagon whistle
    """.split()  # noqa: SIM905


def toggled_flips(question: str, chance: Chance) -> Rewriter | None:
    """Toggles an odd number of turns, all or all but one, so that the coin really ends the other way up."""
    count = len(_TURN.findall(question))
    if not count or not is_about_a_coin(question):
        return None
    spared = None if count % 2 else chance.below(count)
    turns = iter(range(count))

    def toggle(turn: re.Match[str]) -> str:
        return turn[0] if next(turns) == spared else f"does not {turn[1]}" if turn[1] else f"{turn[2]}s"

    return partial(_TURN.sub, toggle)


def other_names(question: str, chance: Chance) -> Rewriter | None:
    """Each quoted word gives way to a name that begins and ends with other letters."""
    if not (quoted := _SPELLED_OUT.search(question)):
        return None
    new: dict[str, str] = {}
    for old in dict.fromkeys(words.words(quoted[1])):
        unlike = [name for name in _NAMES if name[0] != old[0].upper() and name[-1] != old[-1].lower()]
        new[old] = min(chance.shuffled(unlike), key=lambda name: name in new.values() or name in question)

    def rename(found: re.Match[str]) -> str:
        return found.string[found.start() : found.start(1)] + _substitute(new, found[1]) + found[0][-1]

    return partial(_SPELLED_OUT.sub, rename)


def other_key_words(question: str, chance: Chance) -> Rewriter | None:
    """Names give way to other names, and nouns to unrelated nouns. In other languages the key words trade places."""
    terms = [term for term in key_words(read_question(question), main=True) if term in question]
    if not terms:
        return None
    if not words.is_english(question):
        return partial(_substitute, dict(zip(terms, [*terms[1:], terms[0]], strict=True)))
    names, things = ([word for word in chance.shuffled(pool) if word not in question] for pool in (_NAMES, _THINGS))
    new = {}
    for term, name, thing in zip(terms, names, things, strict=False):
        if term[0].isupper():
            new[term] = f"{name} {chance.pick(_SURNAMES)}" if " " in term else name
        else:
            plural = re.search(r"[^siu]s$|(?:people|children|men)$", term)
            new[term] = " ".join((*term.split()[:-1], f"{thing}s" if plural else thing))
    return partial(_substitute, new) if new else None


def _substitute(new: Mapping[str, str], text: str) -> str:
    def swap(found: re.Match[str]) -> str:
        word = new[found[2]]
        if not found[1] or word[0] == found[2][0]:
            return found[0].removesuffix(found[2]) + word
        return f"{found[1][0]}{'n' * (word[0] in 'AEIOU')} {word}"

    terms = "|".join(map(re.escape, sorted(new, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:([Aa]n?) )?({terms})(?!\w)", swap, text) if new else text
