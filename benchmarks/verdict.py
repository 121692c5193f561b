"""Error rates of the verdict, over whole simulated sweeps: a race on search questions, then the held-out test.

python benchmarks/verdict.py [--sweeps 2000]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.special import gammaln, xlogy
from simulated import (
    CURVES,
    NO_REPLY,
    REFUSED,
    STEPS,
    Matrix,
    as_scored,
    on_passages,
    outcomes,
    passage_names,
    print_table,
    replay,
    with_outage,
)

from sweeps.goals.accuracy import Accuracy
from sweeps.goals.comparison import Comparison, compare
from sweeps.goals.evidence import is_non_inferior
from sweeps.goals.goal import Cards, Decision, Goal, Shortlist
from sweeps.goals.scorecard import Scorecard
from sweeps.goals.stopping import interim_looks, met_an_outage
from sweeps.statistics import (
    accuracy,
    alpha_for_look,
    detectable_gain,
    paired_gain,
    verdict,
)

SIZES = (30, 100, 300, 1000)
BASE = STEPS.tolist().index(0)
# Name: true accuracies, and options for `outcomes`. No length beats the base in the first four.
WORLDS = {
    "flat": (CURVES["flat"], {}),
    "flat, unrelated errors": (CURVES["flat"], {"likeness": 0.0}),
    "flat at 97%": (np.full(len(STEPS), 0.97), {}),
    "flat, 3 repeats": (CURVES["flat"], {"repeats": 3}),
    "inverted U": (CURVES["inverted U"], {}),
    "rising": (CURVES["rising"], {}),
    "rising, 3 repeats": (CURVES["rising"], {"repeats": 3}),
}

Rows = Iterator[list[str]]


class Tested(NamedTuple):
    shortlist: Shortlist
    cards: Cards
    decision: Decision
    calls: int


def held_out_test(
    goal: Goal, shortlist: Shortlist, cards_at: Callable[[dict[str, int]], Cards], look: int = 1, *, early: bool = True
) -> Tested:
    """Ask the batches as a sweep does. `cards_at` gives each named prompt's card after so many questions."""
    shortlist = replace(shortlist, interim=interim_looks(shortlist.questions) if early else ())
    cards, depths, asked, decision = {}, {}, 0, None
    while not decision and (batch := goal.next_batch(shortlist, cards, asked))[0]:
        names, asked = batch
        depths |= dict.fromkeys(names, asked)
        cards, stopped = cards_at(depths), replace(shortlist, stopped_at=asked)
        may_stop = asked in shortlist.interim and not met_an_outage(len(cards[shortlist.baseline].scores), asked)
        if may_stop and (decision := goal.clear_decision(stopped, cards, look)):
            shortlist = stopped
    decision = decision or goal.decide(shortlist, cards, look)
    depths[decision.ship] = max(depths[decision.ship], min(shortlist.questions, goal.fewest_recorded))
    return Tested(shortlist, cards, decision, sum(depths.values()))


# The gain that a test could detect plays no part in its verdict, and would take most of the time.
@patch("sweeps.goals.comparison.detectable_gain", lambda *_, **__: None)
def against_the_base(scores: Matrix, look: int = 1, passages: int = 0, *, early: bool = True) -> tuple[Comparison, int]:
    """The verdict on the second row of scores against the first, and the calls that it took."""
    names, clusters = ("base", "winner"), passage_names(scores.shape[1], passages)

    def cards_at(depths: dict[str, int]) -> Cards:
        rows = zip(names, as_scored(scores[:, : depths["base"]]), strict=True)
        return {name: Scorecard(name, own, 1.0, clusters=clusters) for name, own in rows}

    shortlist = Shortlist("winner", "base", names, scores.shape[1])
    tested = held_out_test(Accuracy(0.02), shortlist, cards_at, look, early=early)
    return compare(tested.shortlist, tested.cards, look), tested.calls


def winner_of(search: Matrix) -> int:
    return replay(search, search.size // 5, STEPS.tolist()).winner


def whole_sweeps(sweeps: int, rng: np.random.Generator) -> Rows:
    """Sweeps that the base prompt wins are left out: their gain is known to be 0, which would flatter both rates."""
    for name, (truth, options) in WORLDS.items():
        tallies = []
        while len(tallies) < sweeps:
            if (winner := winner_of(outcomes(truth, 60, rng, **options))) != BASE:
                scores = outcomes(truth[[BASE, winner]], max(SIZES), rng, **options)
                gains, true_gain = [against_the_base(scores[:, :n])[0].gain for n in SIZES], truth[winner] - truth[BASE]
                tallies.append([verdict(g) == "better" for g in gains] + [g.low <= true_gain <= g.high for g in gains])
        yield [name, *(f"{rate:.1%}" for rate in np.mean(tallies, 0))]


def extended_runs(sweeps: int, rng: np.random.Generator) -> Rows:
    """Each look races again on more search questions, so the winner may change, and tests on more held-out ones."""
    looks = ((30, 100), (45, 200), (60, 400), (75, 700), (90, 1000))
    said_better = np.zeros((2, sweeps, len(looks)), dtype=bool)
    for sweep in range(sweeps):
        search, holdout = (outcomes(CURVES["flat"], n, rng) for n in looks[-1])
        for look, (searched, held) in enumerate(looks):
            winner = winner_of(search[:, :searched])
            for rule, counted in enumerate((look + 1, 1)):
                test, _ = against_the_base(holdout[[BASE, winner], :held], counted)
                said_better[rule, sweep, look] = test.verdict == "better"
    for name, said in zip(("alpha_for_look", "the first look's alpha each time"), said_better, strict=True):
        yield [name, *(f"{rate:.1%}" for rate in np.logical_or.accumulate(said, axis=1).mean(0))]


def failures_and_passages(trials: int, rng: np.random.Generator) -> Rows:
    """The winner only equals the baseline, once its failed calls are counted as wrong or on new passages."""

    def failing(failure: float, outage: float = 0.0):
        def draw(n: int) -> Matrix:
            scores = outcomes(np.array([0.7, 0.8]), n, rng)
            scores[1, rng.random(n) < 1 - 0.7 / 0.8] = failure
            return with_outage(scores, outage, rng)

        return draw

    cases = {
        "10 points better where it is not refused": (failing(REFUSED), 0),
        "10 points better where it does not time out": (failing(NO_REPLY), 0),
        "the same, in an outage of 10% of all calls": (failing(NO_REPLY, 0.1), 0),
        "an outage of 10% alone": (lambda n: with_outage(outcomes(CURVES["flat"][:2], n, rng), 0.1, rng), 0),
        "8 passages": (lambda n: on_passages([0.0], n, 8, rng), 8),
        "25 passages": (lambda n: on_passages([0.0], n, 25, rng), 25),
        "8 passages, counted as independent rows": (lambda n: on_passages([0.0], n, 8, rng), 0),
    }

    def is_better(scores: Matrix, passages: int) -> bool:
        return against_the_base(scores, passages=passages)[0].verdict == "better"

    for name, (draw, passages) in cases.items():
        yield [name, *(f"{np.mean([is_better(draw(n), passages) for _ in range(trials)]):.1%}" for n in SIZES)]


def stopping_early(trials: int, rng: np.random.Generator) -> Rows:
    """The default 300 questions, with and without the interim looks, on the same draws."""
    for gain in (0.0, 0.05, 0.08, 0.14, -0.14):
        draws = [outcomes(np.array([0.7, 0.7 + gain]), 300, rng) for _ in range(trials)]
        tests = [[against_the_base(scores, early=early) for scores in draws] for early in (False, True)]
        better = [np.mean([test.verdict == "better" for test, _ in own]) for own in tests]
        full, early = (sum(calls for _, calls in own) for own in tests)
        yield [f"{100 * gain:+.0f} points", *(f"{share:.1%}" for share in (*better, 1 - early / full))]


def exact_worst_cases() -> Rows:
    """Sum over all counts of wins and losses, for a grid of chances of each. Past 100 questions, they stay under 5%."""
    for n in (30, 100, 1000):
        counts = np.array([(w, k - w, n - k) for k in range(min(n, 160) + 1) for w in range(k + 1)])
        pairs = [(np.repeat([1.0, 0, 0], count), np.repeat([0, 1.0, 0], count)) for count in counts]
        grid = np.r_[0, np.geomspace(0.1 / n, 1 if n <= 100 else 0.05, 60)]
        chances = [(w, x, max(1 - w - x, 0)) for w in grid for x in {*grid[::4], w} if x <= w and w + x <= 1]
        ways, gains = gammaln(n + 1) - gammaln(counts + 1).sum(1), np.array([w - x for w, x, _ in chances])
        weights = np.exp([ways + xlogy(counts, chance).sum(1) for chance in chances])
        low, high = np.array([(g.low, g.high) for g in (paired_gain(*pair) for pair in pairs)]).T
        coverage = (weights * ((low <= gains[:, None]) & (gains[:, None] <= high))).sum(1)
        better = [[paired_gain(*pair, alpha=alpha_for_look(look)).low > 0 for pair in pairs] for look in range(1, 6)]
        false_better = (weights[gains == 0] @ np.transpose(better)).max(0)
        yield [str(n), f"{coverage.min():.1%}", f"{false_better[0]:.2%}", f"{false_better.sum():.2%}"]


def other_promises(trials: int, rng: np.random.Generator) -> Rows:
    def rates(name: str, hits: list[list[bool]]) -> list[str]:
        return [name, *(f"{np.mean(row):.1%}" for row in hits)]

    def covers(n: int, truth: float) -> bool:
        estimate = accuracy(outcomes(np.array([truth]), n, rng)[0])
        return estimate.low <= truth <= estimate.high

    def passes(n: int, loss: float) -> bool:
        ours, base = (Scorecard("", own) for own in as_scored(outcomes(np.array([0.7 - loss, 0.7]), n, rng)))
        return is_non_inferior(ours, base, 0.02, 0.025)

    def finds(n: int, gain: float) -> bool:
        differences = rng.choice([1, -1, 0], n, p=[(d := max(0.25, gain)) / 2 + gain / 2, (d - gain) / 2, 1 - d])
        return verdict(paired_gain(differences > 0, differences < 0)) == "better"

    for truth in 0.7, 0.97:
        yield rates(f"accuracy covers a true {truth:.0%}", [[covers(n, truth) for _ in range(trials)] for n in SIZES])
    for loss, case in (0.0201, "just over 2 points worse"), (0.0, "equal"):
        yield rates(f"within 2 points, when {case}", [[passes(n, loss) for _ in range(trials)] for n in SIZES])
    gains = {n: detectable_gain(n) or 1.0 for n in SIZES}
    yield ["detectable gain (points)", *(f"{100 * gain:.1f}" for gain in gains.values())]
    yield rates("that gain is called better", [[finds(n, gain) for _ in range(trials)] for n, gain in gains.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sweeps", type=int, default=2000, help="for each row")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if (sweeps := options.sweeps) < 4:
        parser.error("--sweeps must be at least 4")
    rng, sizes = np.random.default_rng(options.seed), [f"n = {n}" for n in SIZES]
    header = ["true curve", *(f"better, {n}" for n in sizes), *(f"covered, {n}" for n in sizes)]
    print_table(f"{sweeps} sweeps a row", header, whole_sweeps(sweeps, rng))
    header = ["rule", *(f"by look {look}" for look in range(1, 6))]
    print_table("Any false `better` in an extended run", header, extended_runs(sweeps, rng))
    print_table("False `better` with failed calls or related rows", ["", *sizes], failures_and_passages(sweeps, rng))
    header = ["true gain", "better, one look", "better, stopping early", "calls saved"]
    print_table("Stopping early", header, stopping_early(sweeps, rng))
    header = ["questions", "lowest coverage", "highest false `better`", "summed over five looks"]
    print_table("Exact worst cases, with no interim look", header, exact_worst_cases())
    print_table("Accuracy, tolerance and power", ["", *sizes], other_promises(sweeps, rng))


if __name__ == "__main__":
    main()
