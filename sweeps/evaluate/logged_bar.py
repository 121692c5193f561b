"""The bar that a search steers by when the baseline's replies are logged, and so always agree with themselves.

Asked afresh, the baseline would agree with its log less often. The search does not buy it, and takes the prompt that
agrees best to be as good. That only decides who is tested: the held-out test measures the real bar.
"""

from dataclasses import replace

from sweeps.evaluate.scoreboard import Scoreboard

ONE_STANDARD_ERROR = 0.32


def steer_by_the_best(board: Scoreboard, *, baseline_samples: bool) -> None:
    """Give the baseline's replies the steering score that it is estimated to have."""
    baseline = board.baseline
    assert baseline is not None
    measured = (board.scores(prompt, steering=True) for prompt in board.prompts if prompt is not baseline)
    if not (estimates := [board.accuracy(scores, ONE_STANDARD_ERROR) for scores in measured if scores]):
        return
    best = max(estimates, key=lambda estimate: estimate.low)
    # The best of several was lucky. A baseline that does not sample, though, falls short only if its model has changed.
    bar = best.low if baseline_samples else best.high
    for place, repeat, graded in list(board.rows(baseline)):
        if graded.score:
            board.add(baseline, place, repeat, replace(graded, steering=bar))
