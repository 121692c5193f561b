"""What a sweep is asked to do. The command line and the DSPy optimizer both fill in one of these."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from stepdial.errors import BadInput, setting
from stepdial.keys import key_among
from stepdial.tasks import SheetOptions
from sweeps.goals.accuracy import Accuracy
from sweeps.goals.cheapest import Cheapest
from sweeps.goals.goal import Goal

if TYPE_CHECKING:
    import dspy
    from optuna.samplers import BaseSampler

    from stepdial.models.prices import Price
    from strategies import Strategy
    from sweeps.space.candidate import Candidate
    from sweeps.space.dial import Dial

GOALS: dict[str, type[Goal]] = {goal.name: goal for goal in (Accuracy, Cheapest)}
MOST_STEPS = 30
TEMPLATE = "template"
_NOT_EXTRA = re.compile(r"model|messages|prompt|stream.*|n|max_(completion_)?tokens", re.IGNORECASE)


@dataclass(frozen=True)
class Settings:
    """None means that the sweep chooses, from the model, the data and the budget.

    `dials` are those that were named, besides the steps, their mix and the references.
    """

    model: str | dspy.LM | None = None
    base_urls: tuple[str, ...] = ()
    api: Literal["chat", "completions", "responses", "messages"] = "chat"
    price: Price | None = None
    # Raced against `model`, each with its own price.
    more_models: tuple[tuple[str, Price | None], ...] = ()
    # Other runs of the same command test these models, so none of them may answer for ours.
    rivals: tuple[str, ...] = ()
    extra_body: Mapping[str, Any] | None = None
    concurrency: int | None = None
    timeout: float | None = None
    max_tokens: int | None = None
    temperature: float | None = None

    writer: str | dspy.LM | None = None
    strategies: Sequence[str | Strategy] | None = None
    steps: tuple[int, ...] | None = None
    # How many prompts the sampler proposes.
    mixes: int | None = None
    sampler: BaseSampler | None = None
    references: bool | None = None
    dials: tuple[Dial[Any], ...] = ()
    compare: Sequence[str | Strategy] = ()
    # Unless this is None there is no search, and these meet the baseline on the held-out questions.
    contenders: tuple[Candidate, ...] | None = None
    # From the search's ranking, the candidates that also answer the held-out questions, with no part in the verdict.
    bystanders: Callable[[Sequence[Candidate]], Iterable[Candidate]] | None = None
    metric_threshold: float = 1.0

    search: int | None = None
    holdout: int | None = None
    exhaustive: bool = False
    hold_out_all: bool = False
    finalists: int | None = None
    repeats: int = 1
    goal: Literal["accuracy", "cheapest"] = "accuracy"
    # Whether the baseline is a prompt that the user runs or has named, which only a proof may replace.
    protects_baseline: bool = True
    tolerance: float = 2.0
    min_accuracy: float | None = None
    max_latency: float | None = None
    per_month: int | None = None
    seed: int = 0
    # Tests that another run has made on these held-out questions, and that steered what this one tests.
    earlier_looks: int = 0

    max_calls: int | None = None
    max_cost: float | None = None
    max_minutes: float | None = None
    # The caller has sized the run to fit the caps, so the plan is never cut. Nor do wrong first replies stop it.
    is_fixed: bool = False
    # In a batch, the calls, dollars and minutes that the plan is sized to. Its caps depend on the other runs.
    aims: tuple[int | None, float | None, float | None] | None = None

    sheet: SheetOptions = SheetOptions()  # noqa: RUF009 - it is frozen
    out: Path | None = None
    storage: str | None = None
    fresh: bool = False
    # The id of a new run, where workers with no folder in common must share its account and its held-out replies.
    run_id: str = ""

    def __post_init__(self) -> None:
        least = {"search": 2, "holdout": 2, "repeats": 1, "concurrency": 1, "max_tokens": 1, "per_month": 1}
        least |= dict.fromkeys(("mixes", "seed", "max_calls", "max_cost", "max_minutes", "tolerance", "temperature"), 0)
        for name, bound in least.items():
            value = getattr(self, name)
            if value is not None and not (math.isfinite(value) and value >= bound):
                raise BadInput(f"{setting(name)} must be {bound} or more, not {value}.")
        if (self.temperature or 0) > 2:
            raise BadInput(f"--temperature must be from 0 to 2, not {self.temperature:g}.")
        for name in ("timeout", "max_latency"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and 0 < value < math.inf):
                raise BadInput(f"{setting(name)} is in seconds and must be more than 0, not {value!r}.")
        if self.steps is not None:
            _check_reach(self.steps)
        if self.repeats > 1 and self.temperature == 0:
            raise BadInput("--repeats at --temperature 0 would buy the same reply again and again. Drop one of them.")
        if not 0 < self.metric_threshold <= 1:
            raise BadInput(
                f"{setting('metric_threshold')} is a score above 0 and up to 1, not {self.metric_threshold:g}."
            )
        self._check_goal()
        self._check_thinking()
        if self.compare:
            self._check_comparison()
        if self.exhaustive and self.mixes:
            raise BadInput(f"{setting('exhaustive')} runs the default mix only. Drop it, or drop {setting('mixes')}.")

    def _check_goal(self) -> None:
        if self.tolerance > 100:
            raise BadInput(f"{setting('tolerance')} is in points of accuracy, from 0 to 100, not {self.tolerance:g}.")
        if self.goal not in GOALS:
            raise BadInput(f"{setting('goal')} is {' or '.join(GOALS)}, not {self.goal!r}.")
        if self.policy.min_accuracy is not None and not 0.01 <= self.policy.min_accuracy < 1:
            raise BadInput(
                f"{setting('min_accuracy')} is a percentage from 1 to below 100, such as 85, not {self.min_accuracy:g}."
            )

    def _check_thinking(self) -> None:
        thinking = [dial for dial in self.dials if dial.thinks]
        if len(thinking) > 1:
            raise BadInput(
                f"{setting('thinking')} takes the efforts of {setting('reasoning_effort')} too. Give one of the two."
            )
        budget = max((dial.largest_budget for dial in thinking), default=0)
        if self.max_tokens is not None and self.max_tokens <= budget:
            raise BadInput(f"--max-tokens counts thinking too, so it must be above the budget of {budget:,}.")
        if self.extra_body is None:
            return
        if not isinstance(self.extra_body, Mapping):
            raise BadInput("""--extra-body is a JSON object, such as '{"top_k": 20}'.""")
        if taken := next(filter(_NOT_EXTRA.fullmatch, self.extra_body), None) or key_among(self.extra_body):
            raise BadInput(
                f"--extra-body cannot hold {taken!r}. The model, the prompt and the token limit have flags of their "
                "own, and a key belongs in the environment, since the body is saved with the run."
            )

    def _check_comparison(self) -> None:
        compare = setting("compare")
        if isinstance(self.compare, str) or len(self.compare) != 2:
            raise BadInput(f"{compare} takes two strategies: the one to test, and then the one to test it against.")
        if len(self.lengths) != 2 or min(self.lengths) < 0:
            raise BadInput(f"{compare} tests at one length. Give one number of steps to add in {setting('steps')}.")
        if self.strategies or self.dials or self.search or self.mixes or self.policy.claim != "gain":
            others = ", ".join(map(setting, ("strategies", "search", "goal")))
            raise BadInput(
                f"{compare} tests the accuracy of two strategies, with no search. Drop {others} and the other dials."
            )

    @property
    def policy(self) -> Goal:
        """The goal that `goal` names."""
        floor = None if self.min_accuracy is None else self.min_accuracy / 100
        return GOALS[self.goal](self.tolerance / 100, floor, self.exhaustive, self.protects_baseline, self.max_latency)

    @property
    def strategy_names(self) -> Sequence[str | Strategy] | None:
        return self.compare or self.strategies

    @property
    def crossed(self) -> list[Any]:
        """The values that every length is measured at."""
        values = [value for dial in self.dials if dial.crossed for value in dial.values]
        return [*values, *(name for name, _ in self.more_models)]

    @property
    def lengths(self) -> tuple[int, ...]:
        """The lengths asked for. 0 is always among them, as the verdict is a comparison with it."""
        if self.steps is None:
            return GOALS[self.goal].defaults.lengths
        return tuple(sorted({0, *self.steps}))


def parse_steps(text: str) -> tuple[int, ...]:
    """Lengths from "-2..8", "0,2,4", or both at once."""
    lengths: list[int] = []
    for part in text.replace("−", "-").split(","):
        found = re.fullmatch(r"\s*([+-]?\d{1,6})\s*(?:\.\.\s*([+-]?\d{1,6})\s*)?", part)
        if not found or (found[2] and int(found[2]) < int(found[1])):
            raise BadInput(f"Cannot read --steps={text}. Give a range such as --steps=-2..8 or a list such as 0,2,4.")
        lengths += range(int(found[1]), int(found[2] or found[1]) + 1)
    _check_reach(lengths)
    return tuple(lengths)


def _check_reach(lengths: Sequence[int]) -> None:
    if any(abs(length) > MOST_STEPS for length in lengths):
        raise BadInput(f"{setting('steps')} must stay between -{MOST_STEPS} and {MOST_STEPS}.")
