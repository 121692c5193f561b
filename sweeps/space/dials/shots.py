"""How many of the demos are shown. Each costs prompt tokens on every question."""

from collections.abc import Iterable
from dataclasses import replace

from stepdial.errors import BadInput, setting
from sweeps.space.dial import Dial, Parts, Size, Writers
from sweeps.space.dials.reference import FREE_REPLY_TOKENS


class Shots(Dial[int]):
    """Keeps some of the demos. The sampler may also choose the `unraced` counts, which are not measured alone."""

    name = "shots"

    def __init__(self, values: Iterable[int | str], unraced: tuple[int, ...] = ()) -> None:
        self._unraced = unraced
        given = [str(value).strip() for value in values]
        if bad := [text for text in given if not text.isdecimal()]:
            raise BadInput(f"{setting('shots')} takes numbers of demos, such as 0,2,4, not {bad[0]!r}.")
        super().__init__(sorted(map(int, given)))

    def apply(self, value: int, parts: Parts, writers: Writers) -> Parts:
        """Keep this many demos, one for each answer first, so that a few do not all say yes."""
        answers = [demo.answer for demo in parts.demos]
        places = sorted(range(len(answers)), key=lambda place: answers[:place].count(answers[place]))
        return replace(parts, demos=tuple(parts.demos[place] for place in sorted(places[:value])))

    def label(self, value: int) -> str:
        return f"{value or 'no'} demo{'s' * (value != 1)}"

    def resize(self, value: int, size: Size) -> Size:
        if not size.demos:
            return replace(size, reply=size.reply if value else max(size.reply, FREE_REPLY_TOKENS))
        return replace(size, demos=min(value, size.demos), reply=size.reply if value else FREE_REPLY_TOKENS)

    @property
    def choices(self) -> tuple[int | None, ...]:
        return (None, *dict.fromkeys((*self._unraced, *self.values)))
