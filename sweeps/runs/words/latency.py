"""Sentences on how long replies take, and on what a limit on that has ruled out."""

from collections.abc import Iterator

from stepdial.errors import setting
from stepdial.tasks.wording import listed
from sweeps.goals.latency import Latency
from sweeps.runs.result import Result, TimesRow
from sweeps.wording import duration

# A prompt is clearly slower if it takes this many times as long, and at least this many seconds more.
SLOWER, NOTICEABLE = 1.5, 0.1
# Of fewer replies, the 95th percentile is one of the two slowest.
FEWEST_FOR_A_TAIL = 40
MOST_NAMED = 4


def times_taken(*sides: TimesRow | Latency) -> str:
    """The sentence with the median and the 95th percentile of one prompt, or of the baseline and then another."""
    medians = " to ".join(duration(side.median) for side in sides)
    tails = " to ".join(duration(side.p95) for side in sides)
    return f"Latency: median {medians}, 95th percentile {tails}. Times depend on {setting('concurrency')}."


def on_the_times(result: Result) -> str:
    """The times of the baseline and of the prompt to ship. It is empty if the second are unknown."""
    if not (result.latency and (after := result.latency.after)):
        return ""
    before = result.latency.before
    return times_taken(before, after) if before and result.shipped is not result.incumbent else times_taken(after)


def slower(result: Result) -> Iterator[str]:
    """Say so if the prompt to ship is clearly slower than the baseline."""
    latency, base = result.latency, result.incumbent
    if not (latency and base and (before := latency.before) and (after := latency.after)):
        return
    measures = {"its median reply takes": (before.median, after.median)}
    if min(before.n, after.n) >= FEWEST_FOR_A_TAIL:
        measures["its 95th percentile is"] = (before.p95, after.p95)
    for what, (then, now) in measures.items():
        if now >= max(SLOWER * then, then + NOTICEABLE):
            fix = f" If that is too slow, set {setting('max_latency')}." * (latency.limit is None)
            figures = f"{what} {duration(now)}, against {duration(then)}"
            yield f"The prompt to ship is slower than {base.title}: {figures}.{fix}"
            return


def on_the_limit(result: Result) -> Iterator[str]:
    """Which prompts are too slow to ship, or have no times to show that they are not."""
    latency, decision, base = result.latency, result.decision, result.incumbent
    if not (latency and latency.limit and decision and base):
        return
    limit = f"the limit of {duration(latency.limit)}"
    if base.name in decision.too_slow and latency.before:
        yield f"The baseline is too slow: its 95th percentile is {duration(latency.before.p95)}, over {limit}."
    if result.is_too_slow:
        yield "It stays only because no other prompt was shown to be both quick enough and good enough."
    elif base.name in decision.too_slow and latency.after:
        yield f"The prompt to ship keeps to it, at {duration(latency.after.p95)}."
    others = [result.prompt(name) for name in decision.too_slow if name != base.name]
    if others:
        finalists_first = sorted(others, key=lambda row: not row.holdout)
        told = [f"{row.title} at {duration((row.holdout or row).p95_seconds)}" for row in finalists_first]
        yield f"{limit.capitalize()} on the 95th percentile rules out {listed(told, MOST_NAMED)}."
    if decision.untimed:
        untimed = listed([result.prompt(name).title for name in decision.untimed], MOST_NAMED)
        yield (
            f"No times were stored for {untimed}. A prompt with none is not shown to keep to {limit}, and does not "
            f"replace the baseline. {setting('fresh')} buys timed replies."
        )


def why_too_slow(result: Result, name: str) -> str:
    """Why the limit keeps a finalist from shipping. It is empty if it does not."""
    held_out, limit = result.prompt(name).holdout, result.latency and result.latency.limit
    if not (held_out and limit and name in result.off_the_limit):
        return ""
    if held_out.p95_seconds is None:
        return f"Its times are unknown, so it is not shown to keep to the limit of {duration(limit)}."
    return f"Its 95th percentile is {duration(held_out.p95_seconds)}, over the limit of {duration(limit)}."
