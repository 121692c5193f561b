"""The dials of one sweep, which together turn a candidate into a name, a size and the parts of a program."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Literal

from strategies import Strategy
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Dial, Parts, Size, Writers
from sweeps.space.dials.mix import Mix
from sweeps.space.dials.reference import Reference
from sweeps.space.dials.steps import Steps, length_of
from sweeps.wording import in_steps, plain_name

Role = Literal["length", "mix", "variant", "reference"]
_SOME_SIZE = Size(demos=8, steps=2, reasoning=100, reply=100)


class DialSet:
    """The dials of one sweep: the steps, their mix, the references, and the `others` that its settings add."""

    def __init__(
        self,
        lengths: Sequence[int],
        strategies: Mapping[str, Strategy],
        references: Sequence[str],
        others: Sequence[Dial[Any]] = (),
    ) -> None:
        self.steps, self.mix = Steps(lengths), Mix(strategies)
        self.crossed = [dial for dial in others if dial.crossed]
        self.uncrossed = [dial for dial in others if not dial.crossed]
        self._dials: list[Dial[Any]] = [self.steps, self.mix, *self.uncrossed, Reference(references), *self.crossed]
        names, settings = [dial.name for dial in self.crossed], product(*(dial.values for dial in self.crossed))
        # The base demos at each setting of the crossed dials, the baseline's first.
        self.controls = [Candidate(**dict(zip(names, values, strict=True))) for values in settings]
        # The demos and the setting whose lengths are the curve, once the search has found others to lead.
        self.anchor: Candidate | None = None

    def __iter__(self) -> Iterator[Dial[Any]]:
        return iter(self._dials)

    @property
    def variants(self) -> list[Candidate]:
        """The other dials, each turned on its own."""
        return [variant for dial in self.uncrossed for variant in dial.variants()]

    @property
    def searched(self) -> list[Dial[Any]]:
        """The dials that a sampler can turn."""
        return [dial for dial in self if dial.name != Reference.name and dial.distributions()]

    def control_of(self, candidate: Candidate) -> Candidate:
        return Candidate(**{dial.name: candidate.get(dial.name) for dial in self.crossed})

    def parts(self, candidate: Candidate, made: dict[Candidate, Parts], writers: Writers) -> Parts:
        """Apply the candidate's dials in turn. `made` has the base parts, and keeps those after each dial for reuse."""
        so_far = Candidate()
        for dial, value in self._in_order(candidate):
            before, so_far = so_far, so_far | dial.at(value)
            if so_far not in made:
                made[so_far] = dial.apply(value, made[before], writers)
        return made[so_far]

    def size(self, candidate: Candidate, size: Size) -> Size:
        for dial, value in self._in_order(candidate):
            size = dial.resize(value, size)
        return size

    def calls_a_demo(self, candidate: Candidate, has_writer: bool) -> float:
        return sum(dial.calls_a_demo(value, has_writer) for dial, value in self._in_order(candidate))

    def role(self, candidate: Candidate) -> Role:
        """The kind of candidate. A length has the default mix, and the anchor's setting of every other dial."""
        anchor = self.anchor or self.controls[0]
        if Reference.name in candidate:
            return "reference"
        if any(candidate.get(dial.name) != anchor.get(dial.name) for dial in self.uncrossed):
            return "variant"
        return "mix" if Mix.name in candidate or self.control_of(candidate) != self.control_of(anchor) else "length"

    def on(self, anchor: Candidate, change: Candidate) -> Candidate:
        """The change at the anchor's setting and, if it rewrites reasoning that is then shown, on its demos too."""
        rewrites = any(dial.rewrites_demos for dial, _ in self._in_order(change))
        is_shown = self.size(change, _SOME_SIZE).reasoning > 0
        return (anchor if rewrites and is_shown else self.control_of(anchor)) | change

    def needs_own_replies(self, candidate: Candidate) -> bool:
        return any(dial.needs_own_replies(value) for dial, value in self._in_order(candidate))

    def name(self, candidate: Candidate) -> str:
        """The name in files and flags, such as "+3", "0 effort=low" or "notes, 2 demos"."""
        return self._labels(candidate, self._length(candidate))

    def label(self, candidate: Candidate) -> str:
        """The name as a reader is shown it, with plain words for the built-in styles and sets of demos."""
        return ", ".join(map(plain_name, self.name(candidate).split(", ")))

    def title(self, candidate: Candidate) -> str:
        """The name in a sentence, such as "the base demos"."""
        if not (length := self._length(candidate)):
            return f'the "{self.label(candidate)}" prompt'
        return (in_steps(length) if length_of(candidate) else "the base demos") + self.setting(candidate)

    def setting(self, candidate: Candidate) -> str:
        """What follows the length in a title, such as " (thinking=256)"."""
        rest = ", ".join(plain_name(part.strip()) for part in self._labels(candidate, "").split(","))
        return f" ({rest})" if rest else ""

    def effect(self, candidate: Candidate) -> Hashable:
        """A key that is equal for candidates which, even unwritten, are known to give the same prompt."""
        return tuple(dial.effect(candidate) for dial in self)

    def all_matter(self, candidate: Candidate, demos: int) -> bool:
        """Whether each dial has an effect with this many base demos. Rewriting reasoning that is not shown has none."""
        size, rewrites = replace(_SOME_SIZE, demos=demos), False
        for dial, value in self._in_order(candidate):
            if dial.rewrites_demos and not size.reasoning:
                return False
            size, rewrites = dial.resize(value, size), rewrites or dial.rewrites_demos
        return bool(size.demos) or not rewrites

    def _length(self, candidate: Candidate) -> str:
        if steps := length_of(candidate):
            return self.steps.label(steps)
        return "" if Reference.name in candidate or any(dial.name in candidate for dial in self.uncrossed) else "0"

    def _labels(self, candidate: Candidate, name: str) -> str:
        for dial in self._dials[1:]:
            # A reference goes by its own name at the baseline's setting.
            is_usual = Reference.name in candidate and candidate.get(dial.name) == self.controls[0].get(dial.name)
            shown = dial.name in candidate and not is_usual
            if shown and (label := dial.label(candidate[dial.name])):
                name += dial.separator + label if name else label
        return name

    def _in_order(self, candidate: Candidate) -> list[tuple[Dial[Any], Any]]:
        turned = sorted((dial for dial in self if dial.name in candidate), key=lambda dial: dial.order)
        return [(dial, candidate[dial.name]) for dial in turned]
