"""Replacing every number of a question by another of the same form and size."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

from stepdial.text.numbers import BELOW_HUNDRED, DIGITS, spelled, value_of
from strategies.corruptions.chance import Chance
from strategies.corruptions.lookalikes import cased_like, fraction_lookalikes, lookalikes, written_like
from strategies.reading.numbers import stated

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


class OtherNumbers:
    """Call it on each text of one question. Equal numbers stay equal, and different ones differ where they can."""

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
