"""Warnings about results that may not mean what they seem to."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from statistics import NormalDist, fmean

from stepdial.demos import Demo
from stepdial.tasks import Splits
from sweeps.evaluate.scoreboard import Graded, Scoreboard
from sweeps.space.prompts import Prompt, mean_steps

CEILING, FEWEST_AT_THE_CEILING = 0.95, 20
NOTABLE_GAP = 0.05
FEWEST_LOST = 2
COMMON_LOSS = 0.15
_FIXES = {
    "truncated": (
        "Read them in answers.jsonl. Unless they repeat themselves, raise --max-tokens if you set it, or else the "
        "server's context window, with a new --out."
    ),
    "unreadable": "Read them in answers.jsonl, and check --kind.",
}


def cautions(
    prompts: Sequence[Prompt], base: Sequence[Demo], search: Scoreboard, holdout: Scoreboard, chance: float | None
) -> list[str]:
    """`chance` is None with no labels, where neither chance nor the ceiling says anything."""
    measured = [prompt for prompt in prompts if search.fair_scores(prompt) and not prompt.ruled_out]
    if not measured:
        return []
    with_demos = [prompt for prompt in measured if prompt.role != "reference"]
    found = [text for outcome in _FIXES for text in _lost_replies(outcome, with_demos, search, holdout)]
    return [
        *found,
        *_shortfalls(with_demos, base),
        *(() if chance is None else _no_room(measured, search, holdout, chance)),
        *failures(prompts, search, holdout),
        *_unanswered_baseline(prompts, holdout),
    ]


def _lost_replies(outcome: str, prompts: Sequence[Prompt], search: Scoreboard, holdout: Scoreboard) -> Iterator[str]:
    """Such replies score nothing, so a prompt with more of them looks worse for a reason other than its reasoning."""
    replies: dict[Prompt, list[Graded]] = {p: search.replies(p) + holdout.replies(p) for p in prompts}
    lost = {p: sum(reply.outcome == outcome for reply in rows) for p, rows in replies.items()}
    share = {p: lost[p] / len(rows) for p, rows in replies.items()}
    score = {p: fmean(reply.score or 0.0 for reply in rows) for p, rows in replies.items()}
    explained = [
        (share[behind] - share[ahead], behind, ahead)
        for behind in prompts
        for ahead in prompts
        # A prompt with few replies may have lost none by luck.
        if min(lost[behind], share[behind] * len(replies[ahead])) >= FEWEST_LOST
        and score[ahead] > score[behind]
        and share[behind] - share[ahead] >= max(NOTABLE_GAP, (score[ahead] - score[behind]) / 2)
    ]
    if explained:
        _, behind, ahead = max(explained, key=lambda pair: pair[0])
        yield (
            f"{share[behind]:.0%} of the replies to {behind.title} were {outcome}, against {share[ahead]:.0%} for "
            f"{ahead.title}: enough to explain much of the gap between them. {_FIXES[outcome]}"
        )
    elif prompts and (overall := sum(lost.values()) / sum(map(len, replies.values()))) >= COMMON_LOSS:
        yield f"{overall:.0%} of all replies were {outcome}, and scored nothing. {_FIXES[outcome]}"


def _shortfalls(prompts: Sequence[Prompt], base: Sequence[Demo]) -> Iterator[str]:
    reached = {p: mean_steps(p.demos) - mean_steps(base) for p in prompts}
    short = [f"{p.name} has {got:+.1f}" for p, got in reached.items() if p.steps and abs(got - p.steps) >= 0.5]
    if short:
        yield (
            f"Some prompts fell short of their length, on average over the demos: {'; '.join(short)}. "
            "`stepdial demos` shows why."
        )


def _no_room(measured: Sequence[Prompt], search: Scoreboard, holdout: Scoreboard, chance: float) -> Iterator[str]:
    scores = {p: [*search.fair_scores(p).values(), *holdout.scores(p).values()] for p in measured}
    # With many prompts one is likely to clear a plain 5% bar by luck.
    bar = NormalDist().inv_cdf(1 - 0.025 / len(measured)) * math.sqrt(chance * (1 - chance))
    lengths = [own for prompt, own in scores.items() if prompt.role in ("length", "mix")]
    if all((fmean(own) - chance) * math.sqrt(len(own)) <= bar for own in scores.values()):
        yield (
            f"No prompt is clearly above chance (about {chance:.0%} here), so the lengths cannot be told apart. "
            "Use more questions or a stronger model, and check that the answers are read as you expect."
        )
    elif lengths and _at_the_ceiling(lengths):
        yield (
            f"Every length is at the ceiling (about {CEILING:.0%} or more), so there is little left to gain. "
            "Use harder questions, or try a cheaper model."
        )


def _at_the_ceiling(lengths: Sequence[Sequence[float]]) -> bool:
    """A length with few questions is allowed one miss."""
    each = all(sum(own) >= min(CEILING * len(own), len(own) - 1) for own in lengths)
    is_measured = max(map(len, lengths)) >= FEWEST_AT_THE_CEILING
    return is_measured and each and fmean(score for own in lengths for score in own) >= CEILING


def chance_of(splits: Splits) -> float:
    """What always giving the commonest answer would score."""
    answers = Counter(question.answer for question in splits.holdout_order)
    commonest = answers.most_common(1)[0][1]
    return (commonest if commonest > 1 else 0) / answers.total()


def failures(prompts: Sequence[Prompt], *boards: Scoreboard) -> Iterator[str]:
    failed: Counter[str | None] = Counter()
    wrong: Counter[str | None] = Counter()
    for board, prompt in product(boards, [prompt for prompt in prompts if not prompt.ruled_out]):
        counted = board.counted_as_wrong(prompt)
        for question, repeat, graded in board.rows(prompt):
            failed[graded.failure] += 1
            wrong[graded.failure] += graded.score is not None or (question, repeat) in counted
    for failure, what in {
        "no_reply": "failed even after retries; run the same command to ask them again",
        "refused": "were refused by a content filter",
        "too_long": "had a question too long for the context window",
        "not_judged": "got neither a yes nor a no from the judge",
    }.items():
        if count := failed[failure]:
            fate = "They are left out of the scores, not counted as wrong."
            if wrong[failure]:
                some = "They" if wrong[failure] == count else f"Of those, {wrong[failure]}"
                fate = f"{some} count as wrong, so that no prompt gains by failing."
            yield f"{count} of the calls {what}. {fate}"


def _unanswered_baseline(prompts: Sequence[Prompt], board: Scoreboard) -> Iterator[str]:
    if board.baseline is None:
        return
    asked = {question for question, _, _ in board.rows(board.baseline)}
    answered = {question for prompt in prompts for question in board.by_question(prompt)}
    lacking = (asked & answered) - board.by_question(board.baseline).keys() - board.scores(board.baseline).keys()
    if len(lacking) >= COMMON_LOSS * len(asked) > 0:
        yield (
            f"The baseline got no reply to {len(lacking)} of its {len(asked)} held-out questions, which another prompt "
            "answered. Its score and the verdict are only for the rest. Raise --timeout if it is slow."
        )
