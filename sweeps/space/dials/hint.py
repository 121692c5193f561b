"""A hint on length in the instruction, which is the only lever where there are no demos."""

from collections.abc import Iterable
from dataclasses import replace

from stepdial.errors import BadInput, setting
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Dial, Parts, Size, Writers

BRIEF = "brief"
TOKENS_A_WORD = 2
BRIEF_REPLY_TOKENS = 90


class Hint(Dial[str]):
    """Adds a hint to the instruction. A value is "brief", or a budget of words."""

    name = "hint"
    order = 60

    def __init__(self, values: Iterable[int | str]) -> None:
        super().__init__(str(value).strip().lower() for value in values)
        if bad := [text for text in self.values if text != BRIEF and not (text.isdecimal() and int(text))]:
            raise BadInput(
                f"{setting('hints')} takes `{BRIEF}` and budgets of words, such as {BRIEF},30, not {bad[0]!r}."
            )

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        if value == BRIEF:
            hint = "Work step by step in short notes, one line a step: a few words and the calculation or fact."
        else:
            hint = f"Work step by step before you answer, in at most {value} words in all."
        return replace(parts, hint=hint)

    def variants(self) -> list[Candidate]:
        """Each hint with no demos, and the first beside them too. Demos set the length more than a hint does."""
        return [*(self.at(value) | {"shots": 0} for value in self.values), *map(self.at, self.values[:1])]

    def label(self, value: str) -> str:
        return "brief hint" if value == BRIEF else f"{value}-word hint"

    def resize(self, value: str, size: Size) -> Size:
        return replace(
            size, reply=min(size.reply, BRIEF_REPLY_TOKENS if value == BRIEF else TOKENS_A_WORD * int(value))
        )
