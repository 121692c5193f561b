"""Demos whose questions no longer fit their reasoning, as in section 4.6 of the paper."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from stepdial.demos import Demo
from stepdial.text.numbers import BELOW_HUNDRED, DIGITS, spelled, value_of
from strategies.binding import Program, find_predictor, rewrite_demos
from strategies.corruptions.change import Chance, Change, Corruption
from strategies.corruptions.lookalikes import cased_like, fraction_lookalikes, lookalikes, written_like
from strategies.reading import words
from strategies.reading.key_words import key_words
from strategies.reading.numbers import stated
from strategies.reading.puzzles import is_about_a_coin
from strategies.reading.questions import read_question

_HEADED_OPTIONS = re.compile(r"\b(?:answer choices|options|choices):", re.IGNORECASE)
_BARE_OPTIONS = re.compile(r"(?<!\S)(?:\(?[Aa]\)(?=.*\s\(?[Bb]\))|A[.:] (?=.*\nB[.:] ))", re.DOTALL)
_OPTIONS_FIELD = re.compile(r"(?:answer_)?(?:options?|choices?)(?:_?\w)?", re.IGNORECASE)

_PARTS = {"third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "seventh": 7, "eighth": 8, "ninth": 9}
_PART_NAMES = {2: "half"} | {value: name for name, value in reversed(_PARTS.items())}
_PART = "|".join(_PARTS)
_MULTIPLES = {"twice": 2, "thrice": 3}
_SCALE = "hundred|thousand|million"
_UNIT = "second|minute|hour|day|week|month|year|mile|meter|metre|kilometer|liter|litre|gallon|pound|cup|dollar|cent"
# A `name` is matched only to be left alone: MP3, cm^2, or the number of an item in a list.
_AMOUNT = re.compile(
    rf"""(?P<name>(?<![a-z])(?!rs|(?<=\d)x\d)[a-z]{{1,30}}\d+|\b(?:[ck]?m|ft)\^\d
        |(?:^|(?<=\n))\(?\d[.)](?=\ )|\(\d\)(?=\ [a-z]))
    |(?P<hour>\d\d?)(?=:[0-5]\d\ ?[ap]\.?m\b|:00|\ ?[ap]\.?m\b|\ o['’]clock)(?P<minutes>:\d\d)?
    |(?<![\d.$€£])(?P<year>(?:1[5-9]|20)(?:(?!00)\d\d|(?<=\bin\ \d\d)00))(?![\w%/]|[.,]\d)
    |(?P<top>\d{{1,9}})/(?P<bottom>\d{{1,9}})(?!\d|[.,]\d)(?P<fraction_suffix>(?:rd|th)\b)?
    |(?P<digits>{DIGITS})(?:(?P<suffix>st|nd|rd|th)\b|(?P<unit>\ (?:{_UNIT}))\b)?
    |\b(?a:(?P<count>an?(?=\ \w+\ (?:of|as|the)\b)|one|two|three|four|five|six|seven|eight)
        (?P<joint>[- ])(?P<part>{_PART})(?:(?<!quarter)s|s(?=\ (?:of|as|the|full)\b))?)\b
    |\b(?a:(?P<half>(?:one[- ]|(?<!and\ )a\ |(?<!\ba\ )(?<!the\ )(?<!other\ )(?<!first\ )(?<!last\ )(?<!second\ ))half))
        (?=\ (?:of|as|the|his|her|their|its|that|are|were)\b)
    |\b(?a:(?P<multiple>twice|thrice))\b
    |\b(?a:(?P<single>a|one))(?=\ (?:{_SCALE}|dozen)\b)
    |\b(?a:(?P<one>one)(?P<measure>\ (?:{_UNIT})))\b(?<!one\ day)(?![-'’])
    |(?a:(?!one\b)(?P<words>{BELOW_HUNDRED}))""",
    re.IGNORECASE | re.VERBOSE,
)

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


class AlterQuestion(Corruption):
    """Changes the numbers of each demo's question or, if it has none, its content. Steps, options and answer stay.

    Each number becomes another of the same form and size. A question with none gets other names, other flips of the
    coin, or other key words. The new question need not make sense, and by chance it may have the old answer.
    """

    def _corrupt(self, demo: Demo) -> tuple[Demo, Change]:
        kind, (question,) = self._alter([demo.question])
        return replace(demo, question=question), Change(kind, demo.question, question) if kind else Change()

    def rewrite(self, program: Program, predictor: str | None = None) -> Program:
        """A copy of the program with altered demos. All text inputs but the options make up the question."""
        copy = rewrite_demos(program, tuple, predictor=predictor)
        target, fields = find_predictor(copy, predictor)
        kinds = []
        for example in filter(fields.has_reasoning, target.demos):
            names = [n for n in fields.inputs if isinstance(example.get(n), str) and not _OPTIONS_FIELD.fullmatch(n)]
            kind, texts = self._alter([example[name] for name in names])
            kinds.append(kind)
            for name, text in zip(names, texts, strict=True):
                example[name] = text
        self._own_up(kinds)
        return copy

    def _alter(self, texts: list[str]) -> tuple[str, list[str]]:
        """The kind of change, and the parts of one question after it."""
        parts = [_stem_and_options(text) for text in texts]
        question = "\n".join(stem for stem, _ in parts)
        for kind, prepare in _WAYS:
            if rewriter := prepare(question, Chance(self.seed, question)):
                altered = [rewriter(stem) + options for stem, options in parts]
                if altered != texts:
                    return kind, altered
        return "", texts


def _stem_and_options(text: str) -> tuple[str, str]:
    options = _HEADED_OPTIONS.search(text) or _BARE_OPTIONS.search(text)
    at = options.start() if options else len(text)
    return text[:at], text[at:]


class OtherNumbers:
    """Replaces the numbers in the texts of one question. Equal ones stay equal, and others differ where they can."""

    def __init__(self, question: str, chance: Chance) -> None:
        self._chance = chance
        self._given = stated(question)
        self._chosen: dict[Hashable, Any] = {}

    def __call__(self, text: str) -> str:
        return _AMOUNT.sub(self._replace, text)

    def _replace(self, amount: re.Match[str]) -> str:
        if amount["name"]:
            return amount[0]
        if amount["hour"]:
            hours = [hour for hour in range(1, 12) if hour != int(amount["hour"])]
            hour = self._choose(f"{amount['hour']}:", partial(self._chance.shuffled, hours))
            return f"{hour}{amount['minutes'] or ''}"
        if amount["year"]:
            year = int(amount["year"])
            return str(self._choose(Fraction(year), partial(self._chance.shuffled, range(year - 30, year))))
        if amount["top"]:
            top, bottom = self._fraction(int(amount["top"]), int(amount["bottom"]))
            return f"{top}/{bottom}{_suffix(bottom) if amount['fraction_suffix'] else ''}"
        if amount["part"] or amount["half"]:
            return cased_like(amount[0], self._spelled_fraction(amount))
        if amount["multiple"]:
            times = self._number(Fraction(_MULTIPLES[amount[0].lower()]))
            return cased_like(amount[0], "twice" if times == 2 else f"{spelled(int(times))} times")
        if amount["single"]:
            return written_like(amount[0], self._number(Fraction(1)))
        if amount["one"]:
            return f"{written_like(amount['one'], self._number(Fraction(1)))}{amount['measure']}s"
        old = amount["digits"] or amount["words"]
        new = self._number(value_of(old))
        ending = _suffix(int(new)) if amount["suffix"] else amount["unit"] or ""
        return written_like(old, new) + ending + ("s" if amount["unit"] and old == "1" else "")

    def _spelled_fraction(self, amount: re.Match[str]) -> str:
        count = (amount["count"] or "a").lower()
        top = 1 if count in ("a", "an") else int(value_of(count))
        top, bottom = self._fraction(top, _PARTS[amount["part"].lower()] if amount["part"] else 2)
        part = _PART_NAMES[bottom] if top == 1 else "halves" if bottom == 2 else f"{_PART_NAMES[bottom]}s"
        return f"{spelled(top)}{amount['joint'] or ' '}{part}"

    def _number(self, value: Fraction) -> Fraction:
        return self._choose(value, partial(lookalikes, value, self._chance))

    def _fraction(self, top: int, bottom: int) -> tuple[int, int]:
        return self._choose((top, bottom), partial(fraction_lookalikes, top, bottom, self._chance))

    def _choose(self, old: Hashable, offer: Callable[[], Sequence[Any]]) -> Any:
        if old not in self._chosen:
            taken = set(self._chosen.values())
            self._chosen[old] = min(offer(), key=lambda new: (new in taken, new in self._given), default=old)
        return self._chosen[old]


def _suffix(number: int) -> str:
    return "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")


def _toggled_flips(question: str, chance: Chance) -> Rewriter | None:
    """Toggles an odd number of turns, all or all but one, so that the coin really ends the other way up."""
    count = len(_TURN.findall(question))
    if not count or not is_about_a_coin(question):
        return None
    spared = None if count % 2 else chance.below(count)
    turns = iter(range(count))

    def toggle(turn: re.Match[str]) -> str:
        return turn[0] if next(turns) == spared else f"does not {turn[1]}" if turn[1] else f"{turn[2]}s"

    return partial(_TURN.sub, toggle)


def _other_names(question: str, chance: Chance) -> Rewriter | None:
    """Replaces each quoted word by a name that begins and ends with other letters."""
    if not (quoted := _SPELLED_OUT.search(question)):
        return None
    new: dict[str, str] = {}
    for old in dict.fromkeys(words.words(quoted[1])):
        unlike = [name for name in _NAMES if name[0] != old[0].upper() and name[-1] != old[-1].lower()]
        new[old] = min(chance.shuffled(unlike), key=lambda name: name in new.values() or name in question)

    def rename(found: re.Match[str]) -> str:
        return found.string[found.start() : found.start(1)] + _substitute(new, found[1]) + found[0][-1]

    return partial(_SPELLED_OUT.sub, rename)


def _other_key_words(question: str, chance: Chance) -> Rewriter | None:
    """Replaces names by other names, and nouns by unrelated nouns. In other languages the key words trade places."""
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


_WAYS = (
    ("other names", _other_names),
    ("toggled flips", _toggled_flips),
    ("other numbers", OtherNumbers),
    ("other key words", _other_key_words),
)
