"""What a dial is: its name, its values in order of length, and how a value changes a program."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from stepdial.demos import Demo
from sweeps.space.candidate import Candidate

if TYPE_CHECKING:
    import dspy
    from optuna.distributions import BaseDistribution

    from stepdial.models.failures import ThinkingRejected
    from stepdial.models.model import Model
    from strategies import Strategy

# The limit on a reply of a model that thinks, unless the user gives one.
THINKING_LIMIT = 16000
Value = TypeVar("Value")
# For each demo, the reasonings that reached its answer among this many samples of the model under test.
OwnReasonings = Callable[[Sequence[Demo], int], Sequence[Sequence[str]]]


@dataclass(frozen=True)
class Parts:
    """What a template makes a program from.

    `config` is the decoding, and `hint` is added to the instruction. `reference` names a prompt that the template
    builds in its own way, such as one with no demos. `ruled_out` says why the program cannot be run, if it cannot.
    """

    demos: tuple[Demo, ...]
    config: Mapping[str, Any] = field(default_factory=dict)
    strategies: tuple[Strategy, ...] = ()
    hint: str = ""
    reference: str | None = None
    model: Model | None = None
    ruled_out: str | None = None


@dataclass(frozen=True)
class OwnReplies:
    """How the model under test reasons when it is only told to go step by step.

    `demos` are its right, uncut replies, word for word. `natural_tokens` is the median length of all its replies
    without their hidden thinking, or 0 if it gave none.
    """

    demos: tuple[Demo, ...] = ()
    natural_tokens: int = 0


@dataclass(frozen=True)
class Writers:
    """What dials use to rewrite demos. With no `lm`, the strategies' templates write the steps."""

    lm: dspy.LM | None = None
    seed: int = 0
    sample: OwnReasonings | None = None
    # Gives the base demos of another `EvalTask`, which a model may have to write.
    base_demos: Callable[[Any], tuple[Demo, ...]] | None = None
    # Buys the replies when it is first called.
    own_replies: Callable[[], OwnReplies] | None = None


@dataclass(frozen=True)
class Size:
    """A prompt's usual size before it is written. `reasoning` (of one demo), `reply` and `thinking` are in tokens.

    With None, `model` is the baseline's, and `thinking` is what that model does unasked.
    """

    demos: float
    steps: float
    reasoning: float
    reply: float
    thinking: float | None = None
    model: Model | None = None
    in_two_stages: bool = False


class Dial(ABC, Generic[Value]):
    """One way to vary a prompt. A subclass needs only `name` and `apply`.

    Each value is measured on its own against the baseline, and the sampler then combines it with other dials' values.
    """

    name: ClassVar[str]
    # Dials apply in rising order: those that rewrite the demos come before those that pick among them.
    order: ClassVar[int] = 50
    # Every length is measured at each value of a crossed dial, and the baseline has the first.
    crossed: ClassVar[bool] = False
    # The model then thinks before it answers, and needs the room for it.
    thinks: ClassVar[bool] = False
    # The dial then changes nothing in a prompt that has no demos.
    rewrites_demos: ClassVar[bool] = False
    # What stands before the label in a prompt's name.
    separator: ClassVar[str] = ", "

    def __init__(self, values: Iterable[Value]) -> None:
        self.values = tuple(dict.fromkeys(values))

    @property
    def choices(self) -> tuple[Any, ...]:
        """What a sampler chooses among. None leaves the dial alone."""
        return self.values if self.crossed else (None, *self.values)

    @property
    def largest_budget(self) -> int:
        """The most tokens of thinking that a value names."""
        return 0

    def needs_own_replies(self, value: Value) -> bool:
        """Whether the value takes `Writers.own_replies`, for which questions must be set aside."""
        return False

    @abstractmethod
    def apply(self, value: Value, parts: Parts, writers: Writers) -> Parts: ...

    def check(self, model: Model, writers: Writers) -> None:
        """Raise BadInput, before any call, if the dial cannot be turned with these."""

    def for_writing(self, config: Mapping[str, Any], model: Model) -> Mapping[str, Any]:
        """The decoding with which a model under test writes demos."""
        return config

    def can_do_without(self, rejection: ThinkingRejected, model: Model, *, is_baselines: bool) -> bool:
        """Whether the sweep can go on without a value of this dial that the model has rejected."""
        return False

    def variants(self) -> list[Candidate]:
        return [self.at(value) for value in self.values]

    def longest_first(self) -> Self:
        turned = copy(self)
        turned.values = self.values[::-1]
        return turned

    def at(self, value: Value) -> Candidate:
        return Candidate() | {self.name: value}

    def label(self, value: Value) -> str:
        """The value as it appears in a prompt's name."""
        return f"{self.name}={value}"

    def resize(self, value: Value, size: Size) -> Size:
        """The size of a prompt with this value, for the forecast."""
        return size

    def calls_a_demo(self, value: Value, has_writer: bool) -> float:
        """The calls that applying the value takes, for the forecast."""
        return 0.0

    def distributions(self) -> dict[str, BaseDistribution]:
        """The dial as Optuna parameters."""
        from optuna.distributions import CategoricalDistribution

        return {self.name: CategoricalDistribution(self.choices)} if len(self.choices) > 1 else {}

    def params(self, candidate: Candidate) -> dict[str, Any]:
        """The values of those parameters in a candidate."""
        return {name: candidate.get(name) for name in self.distributions()}

    def choose(self, param: Callable[[str], Any], so_far: Candidate) -> Value | None:
        """The value that the parameters stand for. `param` is asked only for those that matter, given `so_far`."""
        return param(self.name) if len(self.choices) > 1 else self.choices[0]

    def has_untried(self, tried: Sequence[Candidate]) -> bool:
        """Whether the dial has a value that none of these candidates has."""
        return not {*self.choices} <= {candidate.get(self.name) for candidate in tried}

    def effect(self, candidate: Candidate) -> Hashable:
        """A key that is equal for two candidates in which the dial does the same."""
        return candidate.get(self.name)
