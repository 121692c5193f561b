"""The sentences in which a sweep states its verdict."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sweeps.candidates.prompts import Prompt
    from sweeps.statistics import Estimate
    from sweeps.verdict.confirmation import Confirmation


def called(prompt: Prompt) -> str:
    if prompt.recipe is None:
        return f'the "{prompt.name}" prompt'
    length, _, rest = prompt.name.partition(" ")
    return ("the base demos" if length == "0" else in_steps(length)) + (f" ({rest})" if rest else "")


def in_steps(length: str) -> str:
    """A signed length with its unit: "+1 step", "-2 steps"."""
    return f"{length} step{'' if length.lstrip('+-−') == '1' else 's'}"


def points(fraction: float) -> str:
    return f"{fraction * 100:.1f} points"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${amount:.{3 if amount >= 0.01 else 5}f}"


def verdict_sentence(test: Confirmation) -> str:
    base = called(test.baseline)
    if test.runner_up:
        runner_up, gain = test.runner_up
        if gain.low > 0:
            return (
                f"The search misled: it picked {base}, but the runner-up, {called(runner_up)}, {_scored(gain, test)}."
            )
        return (
            f"No detectable gain: {base} won the search, and the runner-up, {called(runner_up)}, {_scored(gain, test)}."
        )
    if test.winner is test.baseline:
        return f"No detectable gain: no other length was measured against {base}."
    opening = {"better": "Better", "worse": "Worse", "no_detectable_gain": "No detectable gain"}[test.verdict]
    return f"{opening}: against {base}, {called(test.winner)} {_scored(test.gain, test)}."


def effort_sentence(test: Confirmation) -> str | None:
    if test.effort is None:
        return None
    first, gain = test.effort
    return f"Reasoning effort alone: against {first.effort}, {test.baseline.effort} {_scored(gain, test)}."


def _scored(gain: Estimate, test: Confirmation) -> str:
    return (
        f"scored {gain.value * 100:+.1f} points on {gain.n} held-out questions "
        f"({confidence(test.alpha)} interval {gain.low * 100:+.1f} to {gain.high * 100:+.1f})"
    )


def confidence(alpha: float) -> str:
    return f"{(1 - alpha) * 100:.4g}%"


def power_sentence(questions: int, detectable: float | None) -> str:
    if detectable is None:
        return f"{questions} held-out questions are too few to detect a gain of any size reliably."
    return (
        f"{questions} held-out questions detect a gain of {detectable * 100:.0f} points or more four times in five; "
        "a smaller one will mostly go unseen."
    )
