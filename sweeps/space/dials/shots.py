"""How many of the demos are shown. Each costs prompt tokens on every question."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from stepdial.errors import BadInput, setting
from sweeps.space.dial import Dial, Parts, Size, Writers
from sweeps.space.dials.reference import FREE_REPLY_TOKENS


class Shots(Dial[int]):
    name = "shots"
    _unraced: tuple[int, ...] = ()

    def __init__(self, values: Iterable[int | str]) -> None:
        given = [str(value).strip() for value in values]
        if bad := [text for text in given if not text.isdecimal()]:
            raise BadInput(f"{setting('shots')} takes numbers of demos, such as 0,2,4, not {bad[0]!r}.")
        super().__init__(sorted(map(int, given)))

    def apply(self, value: int, parts: Parts, writers: Writers) -> Parts:
        """The first of each answer come first, so that a few demos do not all say yes."""
        answers = [demo.answer for demo in parts.demos]
        places = sorted(range(len(answers)), key=lambda place: answers[:place].count(answers[place]))
        return replace(parts, demos=tuple(parts.demos[place] for place in sorted(places[:value])))

    def label(self, value: int) -> str:
        return f"{value or 'no'} demo{'s' * (value != 1)}"

    def resize(self, value: int, size: Size) -> Size:
        return replace(size, demos=min(value, size.demos), reply=size.reply if value else FREE_REPLY_TOKENS)

    @property
    def choices(self) -> tuple[int | None, ...]:
        return (None, *dict.fromkeys((*self._unraced, *self.values)))

    def down_to_none(self) -> Shots:
        """With no demos as one more choice, which is not measured on its own."""
        dial = Shots(self.values)
        dial._unraced = (0,)
        return dial
