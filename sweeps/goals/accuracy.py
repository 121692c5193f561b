"""The goal of accuracy: ship what is shown to beat the baseline, or something cheaper that is shown to hold.

Where the baseline is no prompt of the user's there is nothing to protect, and the best bet ships without a proof.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from stepdial.errors import BadInput, setting
from sweeps.goals.best_bet import BestBet
from sweeps.goals.comparison import compare
from sweeps.goals.evidence import IN_REACH, gains_over, is_non_inferior
from sweeps.goals.goal import LEADERS, WORTHWHILE_SAVING, Cards, Decision, Defaults, Goal, Reason, Shortlist, price_of
from sweeps.goals.scorecard import Scorecard
from sweeps.racing.policy import WaveRace
from sweeps.racing.rungs import Contest
from sweeps.statistics import alpha_for_look

# A cheaper prompt earns a held-out test if the search leaves it within about one standard error of the tolerance.
PLAUSIBLE = 0.32
# The other dials are turned on another start only if it has this chance of being the more accurate.
LIKELY = 0.85
# The demos that the winner was made from are tested too, unless it has this chance of being the more accurate.
SETTLED = 0.95
# A proven choice gives way to a bet only if that scored no lower, and is expected to be worth this much more.
WORTH_OF_A_PROOF = 0.01


@dataclass(frozen=True)
class Accuracy(Goal):
    """The most accurate prompt."""

    name = "accuracy"
    claim = "gain"
    defaults = Defaults(
        lengths=tuple(range(-2, 9)),
        search=300,
        holdout=300,
        search_part_of_a_sheet=0.4,
        holdout_part_of_a_budget=0.45,
        race_rounds=3.5,
        proposals=6,
        finalists=4,
    )
    picks_questions = tries_mixes = isolates_length = True

    def __post_init__(self) -> None:
        if self.min_accuracy is not None:
            raise BadInput(
                f"{setting('min_accuracy')} is the floor of {setting('goal', 'cheapest')}. Add that, or drop it."
            )

    @property
    def bets(self) -> bool:
        return not self.protects_baseline

    def leader(self, cards: Cards, baseline: str, holdout: int) -> str:
        bet = BestBet(cards, {}, baseline, self.tolerance)
        ahead = [name for name, card in cards.items() if card.scores and bet.chance_to_beat(name, baseline) >= LIKELY]
        return bet.among(ahead or [baseline])

    def leaders(self, ranked: Sequence[str], baseline: str) -> list[str]:
        return list(ranked[:LEADERS])

    def race(self, entrants: Sequence[Scorecard], baseline: str, questions: int, calls: int, holdout: int) -> Contest:
        # A cell that is known, if only as None, is not asked.
        known = {
            (place, question): card.scores.get(question)
            for place, card in enumerate(entrants)
            for question in (range(questions) if card.is_finished else card.scores)
        }
        positions, traits = [card.position for card in entrants], [card.dials.items() for card in entrants]
        return WaveRace(len(entrants), questions, calls, known=known, positions=positions, traits=traits)

    def shortlist(self, ranked: Sequence[str], search: Cards, baseline: str, places: int, holdout: int) -> Shortlist:
        """In the order of their claim on the places.

        The winner, its control (or a runner-up, if they are one) and the baseline come first, and then the untouched
        demos that the winner was made from. The likeliest saving and the alternatives to the winner follow. Where a
        small sheet gives room for all the lengths, they all go on, as each tells of its neighbours.
        """
        winner, bet = search[ranked[0]], BestBet(search, {}, baseline, self.tolerance)
        control = winner.control or baseline
        alternatives = list(islice(bet.alternatives([winner.name, control, baseline]), places))
        others = [*alternatives, *ranked[1:]]
        rivals = [name for name in others if search[name].control == winner.control] or others
        claims = [winner.name, *([control] if control != winner.name else rivals[:1]), baseline]
        start = next((name for name in ranked if search[name].position == 0), baseline)
        if search[start].dials.items() <= winner.dials.items() and bet.chance_to_beat(winner.name, start) < SETTLED:
            claims.append(start)
        savings = self._savings(search, search[baseline])[:1]
        ladder = [name for name in ranked if search[name].position is not None]
        claims += [*alternatives[: self.bets], *savings]
        if self.bets and places >= max(len({*claims, *ladder}), self.defaults.finalists + 1):
            claims += ladder
        claims += alternatives
        if search[baseline].chance_quick < LIKELY:
            claims += ranked
        finalists = tuple(dict.fromkeys(claims))
        return Shortlist(winner.name, baseline, finalists[: max(places, finalists.index(baseline) + 1)], holdout)

    def decide(self, shortlist: Shortlist, held_out: Cards, look: int) -> Decision:
        return self._or_cheaper(self._most_accurate(shortlist, held_out, look), shortlist, held_out, look)

    def _or_cheaper(self, decision: Decision, shortlist: Shortlist, held_out: Cards, look: int) -> Decision:
        """The decision for the most accurate prompt, or for the cheapest that is shown to hold against it."""
        leader = held_out[decision.ship]
        rivals = _may_replace(leader, held_out)
        for card in rivals:
            alpha = shortlist.alpha(alpha_for_look(look) / len(rivals))
            if not (card.losses or card.misses_limit) and is_non_inferior(card, leader, self.tolerance, alpha / 2):
                decision = Decision(self.claim, card.name, "holds", leader.name, alpha, leader.name)
                break
        if held_out[decision.ship].misses_limit:
            decision = replace(decision, reason="none_quick_enough")
        return replace(decision, cheaper=tuple(card.name for card in _cheaper_than(leader, held_out)))

    def with_best_bet(
        self, decision: Decision, shortlist: Shortlist, search: Cards, held_out: Cards, look: int
    ) -> Decision:
        baseline = held_out[shortlist.baseline]
        asked = {name: card for name, card in held_out.items() if card.scores}
        bet = BestBet(search, asked, baseline.name, self.tolerance)
        name = bet.among([name for name, card in asked.items() if not _is_barred(card, baseline)] or [baseline.name])
        # It was picked with the held-out scores in view, so it shares the risk with all that might have been.
        alpha = shortlist.alpha(alpha_for_look(look) / max(len(asked) - 1, 1))
        is_shown = asked[name].gain_over(baseline, alpha).low > 0
        proven = decision.most_accurate or decision.ship
        is_ahead = bet.worth(name) - bet.worth(proven) >= WORTH_OF_A_PROOF and bet.lead(name, proven) >= 0
        is_as_proven = is_shown and decision.reason == "more_accurate"
        has_a_proof = decision.reason in ("more_accurate", "holds")
        if has_a_proof and not is_as_proven and (name == baseline.name or not is_ahead):
            name = decision.ship
        if name == decision.ship or not (self.bets or is_shown):
            return replace(decision, best_bet=name)
        if is_shown:
            shown = Decision(self.claim, name, "more_accurate", baseline.name, alpha, name)
            return replace(self._or_cheaper(shown, shortlist, asked, look), best_bet=name)
        usual = shortlist.alpha(alpha_for_look(look))
        alpha = alpha if asked[name].gain_over(baseline, usual).low > 0 else usual
        return Decision(self.claim, name, "best_bet", baseline.name, alpha, best_bet=name)

    def clear_decision(self, shortlist: Shortlist, held_out: Cards, look: int) -> Decision | None:
        """A gain is shown, or every rival is shown to be worse than the baseline."""
        decision, test = self.decide(shortlist, held_out, look), compare(shortlist, held_out, look)
        leader, ship = held_out[decision.most_accurate or decision.ship], held_out[decision.ship]
        others = [card for card in held_out.values() if card is not leader]
        all_worse = bool(others) and all(card.gain_over(leader, test.alpha).high < 0 for card in others)
        if leader.name == shortlist.baseline and not all_worse:
            return None
        undecided = [gains_over(card, leader, 0) for card in others]
        rivals = [card for card in _may_replace(leader, held_out) if ship.misses_limit or _cost(card) < _cost(ship)]
        undecided += [gains_over(card, leader, self.tolerance) for card in rivals]
        if test.verdict != "better":
            undecided.append(gains_over(held_out[test.winner], held_out[test.control], 0))
        chances = (each.chance_by_the_end(shortlist.questions, alpha_for_look(look) / 2) for each in undecided)
        return decision if max(chances) < IN_REACH else None

    def _savings(self, search: Cards, baseline: Scorecard) -> list[str]:
        """Those that may hold against the baseline, which is what is shipped unless a gain is shown.

        The cheapest come first, but one that scored below the tolerance comes after all that did not.
        """
        gaps = {card.name: card.gain_over(baseline, PLAUSIBLE) for card in _cheaper_than(baseline, search)}
        in_reach = [name for name, gap in gaps.items() if gap.n and gap.high >= -self.tolerance]
        return sorted(in_reach, key=lambda name: gaps[name].value < -self.tolerance)

    def _most_accurate(self, shortlist: Shortlist, held_out: Cards, look: int) -> Decision:
        """Nothing takes the baseline's place for its accuracy unless the gain is shown."""
        test, baseline = compare(shortlist, held_out, look), shortlist.baseline
        leader, against, alpha = baseline, baseline, test.alpha
        barred = [card.name for card in held_out.values() if _is_barred(card, held_out[baseline])]
        for name in (test.winner, test.control) if test.verdict == "better" else (test.control, test.winner):
            if name not in barred and held_out[name].gain_over(held_out[baseline], alpha).low > 0:
                leader = name
                break
        tested = (baseline, test.winner, test.control)
        challengers = [name for name, card in held_out.items() if card.scores and name not in tested]
        for name in challengers:
            shared = shortlist.alpha(alpha_for_look(look) / len(challengers))
            if name not in barred and held_out[name].gain_over(held_out[leader], shared).low > 0:
                leader, against = name, leader
        reason: Reason = "unbeaten" if leader == baseline else "more_accurate"
        return Decision(self.claim, leader, reason, against, alpha, leader)


def _is_barred(card: Scorecard, baseline: Scorecard) -> bool:
    return card.misses_limit or _loses_more_than_it_gains(card, baseline)


def _loses_more_than_it_gains(card: Scorecard, baseline: Scorecard) -> bool:
    """Whether some part falls by more points than the whole rises. A field with no label may have changed for good."""
    whole = card.gain_over(baseline).value
    return any(-part.gain.value > whole for part in card.losses if part.aspect != "unlabelled_field")


def _may_replace(leader: Scorecard, cards: Cards) -> list[Scorecard]:
    """Those that need only hold against the leader: the cheaper or, if it is too slow, all by their accuracy."""
    if not leader.misses_limit:
        return _cheaper_than(leader, cards)
    others = [card for card in cards.values() if card is not leader and card.gain_over(leader).n]
    return sorted(others, key=lambda card: -card.gain_over(leader).value)


def _cheaper_than(dearer: Scorecard, cards: Cards) -> list[Scorecard]:
    """By enough to be worth a change. Cheapest first, where each further change must save as much again."""
    limit = (dearer.cost or 0) * (1 - WORTHWHILE_SAVING)
    cheaper = (card for card in cards.values() if card.cost is not None and card.cost < limit)
    return sorted(cheaper, key=lambda card: price_of(card, dearer))


def _cost(card: Scorecard) -> float:
    return card.cost or 0.0
