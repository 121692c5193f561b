"""Which demos are shown: the given ones, or a set of the model's own right replies."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median

from stepdial.demos import Demo
from stepdial.errors import BadInput, setting
from stepdial.tasks.wording import counted
from strategies.writing import NothingWritten
from sweeps.space.dial import Dial, Parts, Size, Writers
from sweeps.space.dials.reference import FREE_REPLY_TOKENS

SHORTEST, TYPICAL, LONGEST = "shortest", "typical", "longest"
SETS = (SHORTEST, TYPICAL, LONGEST)
DEMOS_A_SET = 4
FEWEST_DEMOS = 2
# For the forecast: a set's demos, and the replies that they bring about, as shares of a free reply.
_USUAL_SHARES = {SHORTEST: (0.6, 0.9), TYPICAL: (1.0, 1.0), LONGEST: (1.5, 1.25)}
_TOKENS_A_STEP = 25


class OwnDemos(Dial[str]):
    """Replaces the demos with the shortest, the typical or the longest of the model's own replies, word for word."""

    name = "own_demos"
    order = 5
    rewrites_demos = True

    def __init__(self, values: Iterable[str] = SETS) -> None:
        super().__init__(str(value).strip().lower() for value in values)
        if bad := [value for value in self.values if value not in SETS]:
            raise BadInput(f"{setting('own_demos')} takes {SHORTEST}, {TYPICAL} and {LONGEST}, not {bad[0]!r}.")

    def needs_own_replies(self, value: str) -> bool:
        return True

    def apply(self, value: str, parts: Parts, writers: Writers) -> Parts:
        demos = writers.own_replies().demos if writers.own_replies else ()
        if len(demos) < FEWEST_DEMOS:
            raise NothingWritten(
                f"The model wrote {counted(len(demos), 'usable demo')}, and a set needs {FEWEST_DEMOS}. A reply is "
                "usable if it is right, shows its reasoning and is not cut off."
            )
        return replace(parts, demos=sets_of(demos)[value])

    def label(self, value: str) -> str:
        return f"own {value} demos"

    def resize(self, value: str, size: Size) -> Size:
        reasoning, reply = (share * FREE_REPLY_TOKENS for share in _USUAL_SHARES[value])
        return replace(size, demos=DEMOS_A_SET, steps=reasoning / _TOKENS_A_STEP, reasoning=reasoning, reply=reply)


def sets_of(demos: Sequence[Demo]) -> dict[str, tuple[Demo, ...]]:
    """Each set, in the order of `demos`. Two share a demo only for want of others, or of others with its answer."""
    lengths = {demo: len(demo.text) for demo in demos}
    aims = {SHORTEST: min(lengths.values()), LONGEST: max(lengths.values()), TYPICAL: median(lengths.values())}
    sets, used = {}, set[Demo]()
    for name, aim in aims.items():
        chosen = _varied(sorted(demos, key=lambda demo: (demo in used, abs(lengths[demo] - aim))))
        sets[name] = tuple(demo for demo in demos if demo in chosen)
        used.update(chosen)
    return sets


def _varied(ranked: Sequence[Demo]) -> list[Demo]:
    """The first of these, one for each answer first, so that a set does not teach one label."""
    seen, turns = Counter[str](), {}
    for demo in ranked:
        seen[demo.answer.casefold()] += 1
        turns[demo] = seen[demo.answer.casefold()]
    return sorted(ranked, key=turns.__getitem__)[:DEMOS_A_SET]
