"""The goal `cheapest`: the least cost that held-out questions show to be accurate enough.

The search prices each cheaper prompt at its saving times the chance of proving it. The best get the held-out places,
and share the risk of a false proof by those prices (Holm's weighted test). The cheapest that is proven ships,
unless it turns more dials than another and saves little more.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean

from stepdial.errors import BadInput, setting
from sweeps.goals.evidence import IN_REACH, Evidence, gains_over, is_non_inferior
from sweeps.goals.goal import Cards, Decision, Defaults, Goal, Reason, Shortlist, Unproven, price_of
from sweeps.goals.odds import BENEFIT_OF_DOUBT, Array, Bet, Odds, believed, saves, turns_of, without_needless_changes
from sweeps.goals.scorecard import Scorecard
from sweeps.racing.edge import BATCH, EdgeRace, Prospect
from sweeps.racing.rungs import Contest
from sweeps.statistics import POWER

# One-sided levels: of the first look, of all later looks together, and at which a finalist is shown to fall short.
# Such a finalist frees its share. Over all batches that befalls 2% of those on the bar, and 4.9% / 0.98 is 5%.
FIRST_LOOK, LATER_LOOKS, REFUTATION = 0.045, 0.004, 0.005
# Before it is measured, a prompt that saves everything is expected to lose this much. That has no part in a proof.
EXPECTED_LOSS = 0.08
# The other dials are turned on a cheaper prompt unless it has this chance of falling short.
UNLIKELY = 0.75
# A few replies can look cheaper than they are, by this share over the root of their number. The race takes a cost as
# it looks, and so measures it further. The held-out places go by what it may be.
COST_NOISE = 1.25
PLANNED_POWER = 0.95
HOPELESS, SHARE_WORTH_FREEING = 0.005, 0.1
RUNAWAY_REPLIES = 2
FIRST_BATCH = 2 * BATCH
# With fewer, `stepdial test` would miss a later fall of 5 points, and a rare class would have too few rows to show one.
FEWEST_HELD_OUT = 20 * BATCH


def level_for_look(look: int) -> float:
    """The one-sided level of the `look`-th test."""
    if look < 1:
        raise BadInput(f"Looks are counted from 1, not {look}.")
    return FIRST_LOOK if look == 1 else LATER_LOOKS / (look * (look - 1))


def search_cost(costs: Sequence[float]) -> float | None:
    """The cost for a scorecard of the search: the mean, with the two dearest replies counted as the next.

    One reply that runs on to the token limit can otherwise hide a saving for good. Held-out costs are plain means.
    """
    if not costs:
        return None
    most = sorted(costs)[max(len(costs) - 1 - RUNAWAY_REPLIES, len(costs) // 2)]
    return fmean(min(cost, most) for cost in costs)


@dataclass(frozen=True)
class Cheapest(Goal):
    """Accurate enough is at most `tolerance` below the baseline or, in its place, above `min_accuracy`."""

    name = "cheapest"
    claim = "saving"
    defaults = Defaults(
        # Added steps never save anything, so a few are enough to show the long end of the curve.
        lengths=(-2, -1, 0, 1, 3, 6),
        search=200,
        # Proving that a small loss is all there is takes more questions than showing a gain.
        holdout=600,
        search_part_of_a_sheet=0.2,
        holdout_part_of_a_budget=0.65,
        race_rounds=4,
        proposals=4,
    )
    starts_from_dearest = needs_costs = True
    fewest_recorded = FEWEST_HELD_OUT

    def __post_init__(self) -> None:
        if self.min_accuracy is None and not self.tolerance:
            raise BadInput(
                f"No saving can be proven with a {setting('tolerance')} of 0. Give the loss in points that you accept."
            )

    def steering_cost(self, costs: Sequence[float]) -> float | None:
        return search_cost(costs)

    def leader(self, cards: Cards, baseline: str, holdout: int) -> str:
        """The likeliest saving, or the baseline if none is likely."""
        odds = self._odds(cards, baseline, holdout)
        likely = (bet for bet in odds.ranked() if bet is odds.baseline or bet.belief.cdf(bet.evidence.bar) < UNLIKELY)
        return next(likely).name

    def race(self, entrants: Sequence[Scorecard], baseline: str, questions: int, calls: int, holdout: int) -> Contest:
        places = {card.name: place for place, card in enumerate(entrants)}

        def appraise(scores: Sequence[Mapping[int, float]], costs: Sequence[float | None]) -> list[Prospect]:
            cards = {
                card.name: Scorecard(card.name, scores[at], costs[at], dials=card.dials, chance_quick=card.chance_quick)
                for at, card in enumerate(entrants)
            }
            odds = self._odds(cards, baseline, holdout)

            def worth(bet: Bet, errors: float) -> float:
                shifted = bet.belief + errors * bet.belief.stdev
                if shifted.mean <= bet.evidence.bar:
                    return 0.0
                return odds.saving(replace(bet, chance=bet.evidence.chance(shifted, holdout, FIRST_LOOK)))

            return [
                Prospect(places[bet.name], worth(bet, -BENEFIT_OF_DOUBT), worth(bet, BENEFIT_OF_DOUBT))
                for bet in odds.ranked()
            ]

        scores, costs = [card.scores for card in entrants], [card.cost for card in entrants]
        return EdgeRace(scores, costs, places[baseline], questions, calls, appraise, exhaustive=self.exhaustive)

    def shortlist(self, ranked: Sequence[str], search: Cards, baseline: str, places: int, holdout: int) -> Shortlist:
        odds = self._odds({name: search[name] for name in (*ranked, *search)}, baseline, holdout, COST_NOISE)
        chosen = odds.best_set(places - 1, holdout)
        worths = {bet.name: odds.saving(bet) for bet in chosen}
        if self.min_accuracy is not None:
            worths[baseline] = odds.baseline.chance * (odds.failure - odds.baseline.cost)
        if not worths:
            return Shortlist(baseline, baseline, (baseline,), min(holdout, FEWEST_HELD_OUT))
        weights = _weights(worths)
        bets = [bet for bet in odds.ranked() if bet.name in weights]
        needed = [self._questions_for(bet, FIRST_LOOK * weights[bet.name]) or holdout for bet in bets]
        questions = min(BATCH * math.ceil(max(*needed, FEWEST_HELD_OUT) / BATCH), holdout)
        finalists = tuple(dict.fromkeys([bets[0].name, baseline, *weights]))
        return Shortlist(bets[0].name, baseline, finalists, questions, weights)

    def next_batch(self, shortlist: Shortlist, held_out: Cards, asked: int) -> tuple[tuple[str, ...], int]:
        """Each batch doubles the questions, or ends where the test may stop on a proof."""
        if asked >= shortlist.questions:
            return (), shortlist.questions
        tested = self._tested(shortlist)
        # No finalist is dropped for disagreeing with the baseline, as labels may yet show that it was right.
        if not tested or any(card.is_agreement for card in held_out.values()):
            return shortlist.finalists, shortlist.questions
        cards = _cards(shortlist, held_out)
        baseline = cards[shortlist.baseline]
        evidence = {name: self._evidence(cards[name], baseline) for name in tested if cards[name].scores or not asked}
        quick = [name for name in evidence if not cards[name].is_plainly_slow]
        left = [name for name in quick if not _is_hopeless(evidence[name], shortlist.questions)]
        if not left:
            return (), asked
        # A hopeless finalist with a large share goes on until it is refuted, which frees that share for the others.
        left += [n for n in quick if tested[n] >= SHARE_WORTH_FREEING and not evidence[n].refutes(REFUTATION)]
        end, stop = max(2 * asked, FIRST_BATCH), shortlist.next_stop(asked)
        names = tuple(name for name in shortlist.finalists if name in left or name == shortlist.baseline)
        return names, end if 1.25 * end <= stop else stop

    def decide(self, shortlist: Shortlist, held_out: Cards, look: int) -> Decision:
        cards, tested = _cards(shortlist, held_out), self._tested(shortlist)
        baseline = cards[shortlist.baseline]
        proven, levels = self._test(shortlist, cards, level_for_look(look))
        eligible = [name for name in tested if not (cards[name].losses or cards[name].misses_limit)]
        proven = [name for name in proven if name in eligible]
        savings = [name for name in tested if saves(cards[name].cost, baseline.cost)]
        # With no floor the baseline is accurate enough by definition, and only a saving can replace it.
        baseline_will_do = not baseline.misses_limit if self.min_accuracy is None else baseline.name in proven
        fit = [name for name in proven if name in savings or not baseline_will_do]
        ship = min(fit, key=lambda name: price_of(cards[name], baseline), default=baseline.name)
        reason: Reason = "holds" if fit else "unbeaten"
        if self.min_accuracy is not None:
            reason = "meets_floor" if proven else "none_meets_floor"
        if baseline.misses_limit and not fit:
            reason = "none_quick_enough"

        unproven = None
        if not fit:
            hopes = [name for name in eligible if (name in savings if baseline_will_do else name != baseline.name)]
            unproven = self._unproven({name: levels[name] for name in hopes}, cards, baseline, look)
        reported = unproven.name if unproven and ship not in proven else ship
        return Decision(
            self.claim,
            ship,
            reason,
            against=baseline.name,
            alpha=2 * levels.get(reported, shortlist.level(level_for_look(look))),
            cheaper=tuple(savings),
            dropped=tuple(name for name in tested if self._was_dropped(name, shortlist, cards)),
            unproven=unproven,
        )

    def clear_decision(self, shortlist: Shortlist, held_out: Cards, look: int) -> Decision | None:
        """A prompt is proven, and none that would ship in its stead is within reach of a proof."""
        decision, cards = self.decide(shortlist, held_out, look), _cards(shortlist, held_out)
        if decision.reason not in ("holds", "meets_floor"):
            return None
        baseline = cards[shortlist.baseline]
        prices = {name: price_of(cards[name], baseline) for name in self._tested(shortlist)}
        cheaper = (cards[name] for name in prices if prices[name] < prices[decision.ship])
        undecided = (self._evidence(card, baseline) for card in cheaper if not card.is_plainly_slow)
        in_reach = any(each.chance_by_the_end(shortlist.questions, FIRST_LOOK) >= IN_REACH for each in undecided)
        return None if in_reach else decision

    def questions_to_settle(self, decision: Decision) -> int | None:
        if (unproven := decision.unproven) is None:
            return None
        return 0 if unproven.more_questions is None else unproven.gain.n + unproven.more_questions

    def _evidence(self, card: Scorecard, baseline: Scorecard) -> Evidence:
        if self.min_accuracy is not None:
            scores, _, clusters = card.paired(card)
            return Evidence.of(scores, self.min_accuracy, paired=False, clusters=clusters)
        return gains_over(card, baseline, self.tolerance)

    def _odds(self, cards: Cards, name: str, questions: int, cost_noise: float = 0.0) -> Odds:
        baseline = cards[name]
        measured = [card for card in cards.values() if card is not baseline and card.scores and card.cost is not None]
        bets, covariance = self._bets([baseline, *measured], questions, cost_noise)
        own = replace(bets[0], chance=baseline.chance_quick) if self.min_accuracy is None else bets[0]
        rivals = [bet for bet in bets[1:] if own.chance < PLANNED_POWER or saves(bet.cost, baseline.cost)]
        own, *rivals = (bet.at_its_dearest() for bet in (own, *without_needless_changes(rivals, covariance)))
        return Odds(own, tuple(rivals), 2 * max(bet.cost for bet in (own, *rivals)), covariance)

    def _bets(self, cards: Sequence[Scorecard], questions: int, cost_noise: float) -> tuple[list[Bet], Array]:
        """A bet on each card, of which the first is the baseline's, and the covariance of their beliefs."""
        baseline = cards[0]
        turns = [turns_of(card, baseline) for card in cards]
        evidence = [self._evidence(card, baseline) for card in cards]
        if self.min_accuracy is None:
            # Its gain over itself says nothing of its luck.
            evidence[0] = Evidence.of([], -self.tolerance, paired=True)
        savings = [max(1 - (card.cost or 0) / baseline.cost, 0) if baseline.cost else 0 for card in cards]
        expected = [(self.min_accuracy or 0) - EXPECTED_LOSS * saving for saving in savings]
        means, covariance = believed(turns, evidence, expected, [each.refutes(FIRST_LOOK / 2) for each in evidence])
        bets = []
        for at, card in enumerate(cards):
            belief = NormalDist(means[at], covariance[at, at] ** 0.5)
            chance = card.chance_quick * evidence[at].chance(belief, questions, FIRST_LOOK)
            doubt = cost_noise / max(len(card.scores), 1) ** 0.5
            bets.append(Bet(card.name, card.cost or 0.0, doubt, turns[at], evidence[at], belief, chance, at))
        return bets, covariance

    def _questions_for(self, bet: Bet, level: float) -> int | None:
        """Enough for a prompt that equals the baseline, unless the search shows it to be better or hints at worse."""
        likely, error = bet.belief.mean, bet.belief.stdev
        if self.min_accuracy is None:
            truth = min(max(likely, -self.tolerance / 2), max(likely - 2 * error, 0))
        else:
            truth = likely - error
        return bet.evidence.questions_needed(truth, PLANNED_POWER, level)

    def _tested(self, shortlist: Shortlist) -> dict[str, float]:
        """The finalists that have something to prove, with their weights."""
        names = [name for name in shortlist.finalists if name != shortlist.baseline or self.min_accuracy is not None]
        return {name: shortlist.weights.get(name, 1 / len(names)) for name in names}

    def _was_dropped(self, name: str, shortlist: Shortlist, cards: Cards) -> bool:
        # A failed call among the last few questions is not an early end.
        ended_early = 1.2 * (max(cards[name].scores, default=0) + 1) <= (shortlist.stopped_at or shortlist.questions)
        return ended_early and _is_hopeless(self._evidence(cards[name], cards[shortlist.baseline]), shortlist.questions)

    def _test(self, shortlist: Shortlist, cards: Cards, risk: float) -> tuple[list[str], dict[str, float]]:
        """Holm's weighted test: who is proven, and the last level that each met. The settled free their shares."""
        proven: list[str] = []
        weights, baseline = self._tested(shortlist), cards[shortlist.baseline]
        levels = dict.fromkeys(weights, shortlist.level(risk))
        refuted = [name for name in weights if self._evidence(cards[name], baseline).refutes(REFUTATION)]
        while left := [name for name in weights if name not in (*proven, *refuted)]:
            levels |= {name: shortlist.level(risk * weights[name] / sum(weights[n] for n in left)) for name in left}
            passed = [name for name in left if self._proves(cards[name], baseline, levels[name])]
            if not passed:
                break
            proven += passed
        return proven, levels

    def _proves(self, card: Scorecard, baseline: Scorecard, level: float) -> bool:
        if self.min_accuracy is None:
            return is_non_inferior(card, baseline, self.tolerance, level)
        return self._evidence(card, baseline).proves(level)

    def _unproven(self, levels: Mapping[str, float], cards: Cards, baseline: Scorecard, look: int) -> Unproven | None:
        """The likeliest saving by the held-out scores, judged on a test long enough to settle most of them."""
        longer = 10 * max(len(card.scores) for card in cards.values())
        odds = self._odds({name: cards[name] for name in (*levels, baseline.name)}, baseline.name, longer)
        bet = next((bet for bet in odds.ranked() if bet is not odds.baseline and bet.evidence.n), None)
        if bet is None:
            return None
        level, evidence = levels[bet.name], bet.evidence
        next_level = level * level_for_look(look + 1) / level_for_look(look)
        needed = evidence.questions_needed(evidence.mean, POWER, next_level, so_far=True)
        gain = gains_over(cards[bet.name], baseline, self.tolerance).interval(level)
        return Unproven(bet.name, gain, needed and _rounded_up(needed - evidence.n))


def _rounded_up(questions: int) -> int:
    """To two figures, since it is an estimate."""
    unit = 10 ** max(len(str(questions)) - 2, 0)
    return -(-questions // unit) * unit


def _is_hopeless(evidence: Evidence, questions: int) -> bool:
    """One whose estimate clears the bar goes on whatever its chance, as its answers count toward a later look."""
    return evidence.mean < evidence.bar and evidence.chance_by_the_end(questions, FIRST_LOOK) < HOPELESS


def _weights(worths: Mapping[str, float]) -> dict[str, float]:
    """Shares by the square of the worth, which leaves a clear favourite nearly the whole level. None gets nothing."""
    most = max(worths.values())
    squares = {name: max((worth / most) ** 2, 0.01) if most > 0 else 1.0 for name, worth in worths.items()}
    return {name: square / sum(squares.values()) for name, square in squares.items()}


def _cards(shortlist: Shortlist, held_out: Cards) -> Cards:
    return {name: held_out.get(name) or Scorecard(name, {}) for name in shortlist.finalists}
