"""How figures are written, in the terminal, the report and the sentences alike. A missing figure is a dash."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from stepdial.errors import setting

if TYPE_CHECKING:
    from stepdial.models.store.replays import Replays

NOTHING = "–"
Ends = Sequence[float | None] | None
_PLAIN_NAMES = {
    "own": "self-written reasoning",
    "own shortest demos": "short self-written demos",
    "own typical demos": "typical self-written demos",
    "own longest demos": "long self-written demos",
    "ReadAgain": "rereading",
    "RepeatState": "recapping",
    "SelfVerify": "checking",
    "MakeEquation": "setting up equations",
    "ThinkAboutWord": "defining words",
}


class Spending(Protocol):
    calls: int
    prompt_tokens: int
    reply_tokens: int
    cost: float | None


def bounds(interval: Ends) -> tuple[float, float] | None:
    """The ends of an interval, or None where too few questions leave it without any."""
    low, high = interval or (None, None)
    return None if low is None or high is None else (low, high)


def number(value: float | None, places: int = 0) -> str:
    return NOTHING if value is None else f"{value:,.{places}f}"


def signed(value: float) -> str:
    return f"{value:+g}".replace("-", "−") if round(value, 9) else "0"


def in_steps(length: float | str) -> str:
    """A signed length with its unit: "+1 step", "−2 steps"."""
    written = length if isinstance(length, str) else signed(length)
    return f"{written} step{'' if written.lstrip('+-−') == '1' else 's'}"


def plain_name(name: str) -> str:
    """What a reader is shown for a built-in strategy, style or set of demos. Any other goes by its own name."""
    return _PLAIN_NAMES.get(name, name)


def percent(fraction: float | None, places: int = 1) -> str:
    return NOTHING if fraction is None else f"{fraction:.{places}%}"


def percent_range(interval: Ends) -> str:
    ends = bounds(interval)
    return f"{100 * ends[0]:.0f}–{100 * ends[1]:.0f}%" if ends else NOTHING


def confidence(level: float) -> str:
    """A level that an interval has at least. One that is stricter than usual is still called 95%."""
    return f"{min(int(round(100 * level, 6)), 95)}%"


def gain(fraction: float | None, places: int = 1) -> str:
    return NOTHING if fraction is None else f"{100 * fraction:+.{places}f}".replace("-", "−")


def gain_range(interval: Ends, places: int = 1) -> str:
    ends = bounds(interval)
    return f"{gain(ends[0], places)} to {gain(ends[1], places)}" if ends else NOTHING


def estimate(value: float | None, interval: Ends) -> str:
    """A gain and its interval, for a table. Shares of neurons differ by so little that they need another decimal."""
    if value is None:
        return NOTHING
    ends = bounds(interval) or ()
    places = 2 if 0 < max(map(abs, (value, *ends))) < 0.01 else 1
    return f"{gain(value, places)} ({gain_range(interval, places) if ends else 'no interval'})"


def gain_on(questions: str, value: float, interval: Ends, level: float = 0.95) -> str:
    """A gain for a sentence: "+1.0 points on 300 questions (95% interval -2.0 to +4.0)"."""
    return plain(f"{gain(value)} points on {questions} ({confidence(level)} interval {gain_range(interval)})")


def score_interval(interval: Ends, level: float = 0.95) -> str:
    """A score's interval for a sentence: "95% interval 76.2% to 85.0%"."""
    return f"{confidence(level)} interval {' to '.join(map(percent, interval or (None, None)))}"


def change(saved: float | None) -> str:
    """Write a share that was saved as the change that it makes: 0.4 is "−40%"."""
    return NOTHING if saved is None else f"{-saved:+z.0%}".replace("-", "−")


def plain(figures: str) -> str:
    """Replace minus signs with hyphens, for a sentence that is stored or logged."""
    return figures.replace("−", "-")


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${amount:.{3 if amount >= 0.01 else 5}f}"


def duration(seconds: float | None) -> str:
    """A time such as "45 ms", "1.25 s" or "90 s"."""
    if seconds is None:
        return NOTHING
    return f"{1000 * seconds:.0f} ms" if seconds < 0.9995 else f"{round(seconds, 2 if seconds < 10 else 1):,g} s"


def spending(spent: Spending) -> str:
    tokens = f"{spent.prompt_tokens:,} prompt and {spent.reply_tokens:,} reply tokens"
    return f"{spent.calls:,} calls, {tokens}, cost {dollars(spent.cost)}"


def replayed(replays: Replays, advice: str | None = None) -> str:
    if advice is None:
        advice = f"If the model may have changed since, {setting('fresh')} buys new ones."
    return f"Replayed from the reply store: {replays}. {advice if replays.ages else ''}".rstrip()


def power_sentence(
    questions: int, detectable: float | None, kind: str = "held-out", differed: int | None = None
) -> str:
    """The sentence on the least gain that a test detects. `differed` counts where the prompts differed, if known."""
    if detectable is None:
        return f"{questions} {kind} questions are too few to detect a gain of any size reliably."
    given = "if the prompts differ on a quarter" if differed is None else f"as the prompts differed on {differed}"
    return (
        f"{questions} {kind} questions detect a gain of {detectable * 100:.0f} points or more four times in five, "
        f"{given} of them. A smaller gain will mostly go unseen."
    )


def last_part(name: str) -> str:
    """The last part of a path or of a model's name."""
    return name.replace("\\", "/").rstrip("/").rpartition("/")[2]


def clipped(text: str, most: int) -> str:
    """Shorten a long text by cutting out its middle, since a reply's answer is at its end."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[… {len(text) - most // 2 * 2:,} characters left out …]\n{text[-(most // 2) :]}"


def at_least(floor: float, measure: str) -> str:
    return f"at least {floor:g}% {'accurate' if measure == 'accuracy' else f'in {measure}'}"


def what_a_win_rate_allows(tolerance: float) -> str:
    return (
        f"A tie counts as half a win, so an equally good prompt has a win rate of 50%. A tolerance of {tolerance:g} "
        f"points lets a reply be worse on up to {2 * tolerance:g} more questions in 100 than it is better."
    )
