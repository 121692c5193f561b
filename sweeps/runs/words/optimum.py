"""The sentences on the best length."""

from collections.abc import Iterator, Sequence

from stepdial.tasks.wording import listed
from sweeps.runs.result import OptimumRow, PromptRow, Result
from sweeps.wording import in_steps, plain, signed


def on_the_optimum(result: Result, row: OptimumRow) -> str:
    ladder = [result.prompt(name) for name in row.lengths]
    demos = f" with {start}" if (start := added_to(result, row)) else ""
    if row.steps is None:
        fewest = min(_questions(result, each) for each in ladder)
        return plain(
            f"No best length can be named{demos}: none stands out from {_span(row.steps_low, row.steps_high)} "
            f"({_tokens(row)}), on as few as {fewest:,} questions each."
        )
    best = f"The best length{demos} is {_length(row.steps, row.steps_written, row.reply_tokens)}."
    return plain(" ".join([best, *_how_sure(result, row, ladder)]))


def added_to(result: Result, row: OptimumRow) -> str:
    """The prompt that the steps are counted from, unless that is the base demos."""
    return next((each.label for each in map(result.prompt, row.lengths) if not each.steps and each.name != "0"), "")


def _how_sure(result: Result, row: OptimumRow, ladder: Sequence[PromptRow]) -> Iterator[str]:
    measured, alike = [each.steps or 0 for each in ladder], [result.prompt(name).steps or 0 for name in row.alike]
    if len(alike) == 1:
        yield "Every other length that was measured is worse."
    else:
        worse = [signed(steps) for steps in measured if alike[0] < steps < alike[-1] and steps not in alike]
        but = f", but for {listed(worse)}" if worse else ""
        yield f"The lengths from {_span(alike[0], alike[-1])} ({_tokens(row)}) cannot be told from it{but}."
    within = f"within {result.recommendation.tolerance:g} points of it" if result.recommendation else "as good"
    if row.steps_shortest is not None and row.steps_shortest != row.steps:
        shortest = _length(row.steps_shortest, row.steps_written_shortest, row.reply_tokens_shortest)
        yield f"The shortest that is likely to be {within} is {shortest}."
    elif alike[0] != row.steps:
        yield f"No shorter one is likely to be {within}."
    if (row.steps_low, row.steps_high) != (alike[0], alike[-1]):
        only = f"{', '.join(map(signed, measured[:-1]))} and {signed(measured[-1])}"
        yield f"Only {only} were measured, so the best may lie anywhere from {_span(row.steps_low, row.steps_high)}."
    elif row.steps == measured[-1]:
        yield "No longer one was measured."


def _questions(result: Result, row: PromptRow) -> int:
    held_out = row.holdout.replies if row.holdout and result.settings.held_out else 0
    return (row.replies + held_out) // result.settings.repeats


def _span(low: int, high: int) -> str:
    return f"{signed(low)} to {in_steps(high)}"


def _tokens(row: OptimumRow) -> str:
    return f"{row.reply_tokens_low:,.0f} to {row.reply_tokens_high:,.0f} reply tokens"


def _length(steps: int, written: float | None, tokens: float | None) -> str:
    added = in_steps(steps) if steps else "0 added steps"
    return f"{added}, where the model writes {written or 0:.1f} steps in {tokens or 0:,.0f} reply tokens"
