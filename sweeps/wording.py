"""How steps, points, dollars and power are written, wherever they are shown."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepdial.models.store.replays import Replays


def in_steps(length: str) -> str:
    """A signed length with its unit: "+1 step", "-2 steps"."""
    return f"{length} step{'' if length.lstrip('+-−') == '1' else 's'}"


def points(fraction: float) -> str:
    return f"{fraction * 100:.1f} points"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${amount:.{3 if amount >= 0.01 else 5}f}"


def replayed(replays: Replays, advice: str = "If the model may have changed since, --fresh buys new ones.") -> str:
    return f"Replayed from the reply store: {replays}. {advice if replays.ages else ''}".rstrip()


def confidence(alpha: float) -> str:
    return f"{(1 - alpha) * 100:.4g}%"


def power_sentence(
    questions: int, detectable: float | None, kind: str = "held-out", differed: int | None = None
) -> str:
    """A plan must guess on how many questions two prompts differ, and a result has counted them."""
    if detectable is None:
        return f"{questions} {kind} questions are too few to detect a gain of any size reliably."
    given = "if the prompts differ on a quarter" if differed is None else f"as the prompts differed on {differed}"
    return (
        f"{questions} {kind} questions detect a gain of {detectable * 100:.0f} points or more four times in five, "
        f"{given} of them. A smaller gain will mostly go unseen."
    )
