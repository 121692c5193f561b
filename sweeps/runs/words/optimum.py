"""The sentences on the best length."""

from sweeps.runs.result import OptimumRow, PromptRow, Result
from sweeps.wording import in_steps, plain, signed


def on_the_optimum(result: Result, row: OptimumRow) -> str:
    rows = [result.prompt(name) for name in row.lengths]
    span = f"{signed(row.steps_low)} to {in_steps(row.steps_high)}"
    tokens = f"{row.reply_tokens_low:,.0f} to {row.reply_tokens_high:,.0f} reply tokens"
    start = next((each for each in rows if not each.steps), None)
    on = f" with {start.label}" if start and start.name != "0" else ""
    if row.steps is None:
        fewest = min(_questions(result, each) for each in rows)
        return plain(
            f"No best length can be named{on}: from {span} ({tokens}), none can be told from the others, on as few as "
            f"{fewest:,} questions each."
        )
    assert row.steps_written is not None and row.reply_tokens is not None and result.recommendation
    told = [f"The best length{on} is {_length(row.steps, row.steps_written, row.reply_tokens)}."]
    if row.steps_low == row.steps_high:
        told.append("Every other length that was measured is worse.")
    else:
        told.append(f"The lengths from {span} ({tokens}) cannot be told from it.")
    within = f"within {result.recommendation.tolerance:g} points of it"
    if row.steps_shortest is not None and row.steps_shortest != row.steps:
        shortest = _length(row.steps_shortest, row.steps_written_shortest or 0, row.reply_tokens_shortest or 0)
        told.append(f"The shortest that is likely to be {within} is {shortest}.")
    elif row.steps_low != row.steps:
        told.append(f"No shorter one is likely to be {within}.")
    return plain(" ".join(told))


def _questions(result: Result, row: PromptRow) -> int:
    held_out = row.holdout.replies if row.holdout and result.settings.held_out else 0
    return (row.replies + held_out) // result.settings.repeats


def _length(steps: int, written: float, tokens: float) -> str:
    added = in_steps(steps) if steps else "0 added steps"
    return f"{added}, where the model writes {written:.1f} steps in {tokens:,.0f} reply tokens"
