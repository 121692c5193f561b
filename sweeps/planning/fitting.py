"""Cutting a plan down until it fits the caps."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from programs.references import ANSWER_ONLY, ZERO_SHOT_COT
from sweeps.goals.comparison import FEWEST_FOR_A_VERDICT
from sweeps.planning.budget import Caps
from sweeps.planning.forecast import Forecast
from sweeps.planning.plan import RACE_SHARE, Plan
from sweeps.planning.whole_range import LIKELIEST
from sweeps.settings import Settings
from sweeps.space.dial_set import DialSet

# Below this many questions a prompt, a budget is better spent on fewer prompts.
ENOUGH_A_PROMPT = 20
# Below this, a race would drop lengths on a handful of questions and leave no curve worth drawing.
WORTH_RACING = 32
FEWEST_OF_ANYTHING = 3
# Ever smaller numbers of lengths and of other prompts, and whether all the references stay.
_LEANER = ((7, 7, True), (5, 5, True), (5, 4, False), (4, 3, False), (3, 3, False), (2, 3, False), (2, 2, False))
# A test on fewer questions detects only a vast gain. Where a best bet ships, they are then a last rung of the search.
WORTH_A_TEST, PART_OF_A_LAST_RUNG = 60, 0.3


def fit(wished: Plan, settings: Settings, forecast: Forecast, caps: Caps) -> Plan | None:
    """The richest plan within the caps, or None if they allow not even the smallest."""
    fitted, holdout_part = None, settings.policy.defaults.holdout_part_of_a_budget
    is_open_bet = settings.policy.bets and wished.picks_baseline
    for shape in _leaner_shapes(wished, settings, forecast.dials, 3 if is_open_bet else 2):
        fitted = _sized(shape, forecast, caps, holdout_part)
        if fitted and fitted.holdout < wished.holdout and shape.finalists > settings.policy.defaults.finalists:
            continue  # A small sheet's rows come before its further finalists.
        if is_open_bet and fitted and FEWEST_FOR_A_VERDICT < fitted.holdout < min(wished.holdout, WORTH_A_TEST):
            part = PART_OF_A_LAST_RUNG * fitted.load(forecast).graded / settings.repeats
            fewer = max(min(int(part / shape.finalists), fitted.holdout), FEWEST_FOR_A_VERDICT)
            fitted = _sized(replace(shape, holdout=fewer), forecast, caps, 1)
        if fitted and fitted.share >= min(wished.share, ENOUGH_A_PROMPT):
            break
    if fitted is None:
        fitted = _sized(smallest(wished), forecast, caps, holdout_part)
    if fitted and settings.search is None and fitted.share < wished.share:
        search = fitted.share if fitted.share < WORTH_RACING else math.ceil(fitted.share / RACE_SHARE)
        fitted = replace(fitted, search=min(fitted.search, search))
    return fitted


def smallest(wished: Plan) -> Plan:
    """The smallest plan: two lengths, and nothing else."""
    nothing_else = replace(wished, variants=(), drafts=0, proposals=0, references=(), picks_baseline=False)
    return replace(nothing_else, lengths=_fewer_lengths(wished, 2), finalists=2)


def _fewer_lengths(wished: Plan, count: int) -> tuple[int, ...]:
    """A lone length beside 0 is a shorter one, where added steps cannot serve the goal."""
    if count == 2 and not wished.tries_mixes and wished.lengths[0] < 0:
        return wished.lengths[0], 0
    return thinned(wished.lengths, count)


def thinned(lengths: Sequence[int], count: int) -> tuple[int, ...]:
    """`count` lengths spread over the range, 0 among them. The gaps widen, as an early step matters most."""
    if len(lengths) <= count:
        return tuple(lengths)
    shorter, longer = [n for n in lengths if n < 0], [n for n in lengths if n > 0]
    if not longer:
        return tuple(sorted(-n for n in thinned([-n for n in reversed(lengths)], count)))
    kept = {0, *shorter[:1]} if count > 2 else {0}
    wanted = count - len(kept)
    reach = len(longer) * min(1, (wanted + 1) / 4)
    kept |= {longer[max(round(reach * ((rank + 1) / wanted) ** 1.25), 1) - 1] for rank in range(wanted)}
    return tuple(sorted(kept))


def _leaner_shapes(wished: Plan, settings: Settings, dials: DialSet, fewest_finalists: int) -> Iterator[Plan]:
    """Ever smaller plans. Whatever the user asked for by name stays, and so does "step by step"."""
    shape = wished
    yield shape
    yield replace(shape, finalists=min(shape.finalists, max(shape.finalists // 2, 3)))
    shape = replace(shape, finalists=min(shape.finalists, 3))
    if settings.mixes is None:
        yield replace(shape, proposals=shape.proposals // 2)
        shape = replace(shape, proposals=0)
    yield shape
    named = [variant for dial in settings.dials for variant in dial.variants()]
    likeliest = [each for each in LIKELIEST[settings.policy.claim] if each in wished.variants and each not in named]
    needed = wished.references if settings.references else (ZERO_SHOT_COT,) * wished.picks_baseline
    for count, others, keeps_references in _LEANER if wished.variants else _LEANER[:4]:
        variants = tuple(each for each in shape.variants if each in named or each in likeliest[:others])
        kept = shape.references if keeps_references else (*needed, ANSWER_ONLY)
        shape = replace(
            shape,
            lengths=_fewer_lengths(wished, count) if settings.steps is None else wished.lengths,
            variants=variants,
            drafts=shape.drafts * any(map(dials.needs_own_replies, variants)),
            references=tuple(name for name in shape.references if name in kept),
            finalists=min(shape.finalists, 3 if count > 5 else fewest_finalists),
        )
        yield shape
    yield replace(shape, references=tuple(name for name in shape.references if name in needed))


def _sized(shape: Plan, forecast: Forecast, caps: Caps, holdout_part: float) -> Plan | None:
    """Fit the numbers of questions to the caps: first the held-out test, up to its part, and then the search."""
    if caps.allow(shape.load(forecast)):
        return shape
    least_share, least_holdout = min(shape.share, FEWEST_OF_ANYTHING), min(shape.holdout, FEWEST_OF_ANYTHING)

    def affordable(share: int, holdout: int) -> bool:
        return caps.allow(replace(shape.with_share(share), holdout=holdout).load(forecast))

    def within_its_part(holdout: int) -> bool:
        return caps.allow(replace(shape, holdout=holdout).holdout_load(forecast) * (1 / holdout_part))

    if not affordable(least_share, least_holdout):
        return None
    holdout = largest(least_holdout, shape.holdout, lambda n: within_its_part(n) and affordable(least_share, n))
    share = largest(least_share, shape.share, lambda n: affordable(n, holdout))
    holdout = largest(holdout, shape.holdout, lambda n: affordable(share, n))
    return replace(shape.with_share(share), holdout=holdout)


def largest(least: int, most: int, fits: Callable[[int], bool]) -> int:
    """The largest number in the range that fits, or `least` if none does."""
    return least + bisect_left(range(least + 1, most + 1), True, key=lambda n: not fits(n))
