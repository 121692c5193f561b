"""How often the goal `cheapest` ships a prompt that is too inaccurate, how often it proves an equal one, what it saves.

    python benchmarks/cheapest.py [FOLDER] [--only errors|power|efforts|saving] [--sweeps N] [--search N] [--places N]

FOLDER holds recorded results, one CSV of `question,prompt,right,reply_tokens` rows for each model and dataset. The
prompt with the longest replies is the baseline. Every sweep goes through the goal's own race, shortlist, batches and
decision, and every rate is given with its standard error.
"""

import argparse
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from simulated import (
    NO_REPLY,
    REFUSED,
    Matrix,
    as_scored,
    on_passages,
    outcomes,
    passage_names,
    print_table,
    with_outage,
)
from verdict import Tested, held_out_test

from sweeps.goals.cheapest import Cheapest, search_cost
from sweeps.goals.scorecard import Scorecard
from sweeps.statistics import paired_gain

BASELINE = "0"
JUST = 1e-4
LOOKS = (300, 450, 700, 1000)
QUESTIONS, TOLERANCE = 1000, 0.02
SEARCH, PLACES = 48, 4
# What a value of a dial adds to an accuracy, and to a cost of 1 at the baseline's effort. Thinking is most of the cost.
EFFORTS = {"high": (0, 0), "medium": (0, -0.4), "low": (0, -2 / 3), "minimal": (-0.12, -0.85)}
LENGTHS = {("steps", steps): (0, 0.003 * steps) for steps in Cheapest.defaults.lengths if steps}
VARIANTS = {
    ("style", "notes"): (-0.01, -0.015),
    ("style", "equations"): (-0.04, -0.02),
    ("style", "own"): (0, 0.03),
    ("style", "answer"): (-0.08, -0.04),
    ("shots", 2): (-0.02, -0.04),
    ("shots", 4): (-0.01, -0.025),
    ("hint", "brief"): (0, -0.01),
    ("hint", 30): (-0.05, -0.02),
}
OPENING = 48


@dataclass(frozen=True)
class Sample:
    """Scores and costs, prompts by questions. The baseline is the first prompt."""

    scores: Matrix
    costs: Matrix
    passages: int = 0
    dials: Sequence[Mapping[str, Hashable]] = ()

    def __getitem__(self, questions: slice | Matrix) -> "Sample":
        return replace(self, scores=self.scores[:, questions], costs=self.costs[:, questions])

    def cards(self, depths: dict[str, int], cost: Callable[[list[float]], float | None]) -> dict[str, Scorecard]:
        """Each named prompt after its first questions."""
        scores = as_scored([row[: depths.get(str(prompt), 0)] for prompt, row in enumerate(self.scores)])
        clusters = passage_names(self.scores.shape[1], self.passages)
        return {
            name: Scorecard(
                name,
                scores[int(name)],
                cost(self.costs[int(name), :n].tolist()),
                clusters=clusters,
                dials=self.dials[int(name)] if self.dials else {},
            )
            for name, n in depths.items()
        }


def sweep(
    goal: Cheapest,
    search: Sample,
    held_out: Sample,
    places: int,
    *,
    calls: int | None = None,
    opened: Mapping[str, int] | None = None,
    look: int = 1,
    early: bool = True,
) -> Tested:
    """`calls` are the race's, and `opened` has its entrants with the questions that each has answered already.

    A later look asks every held-out question that it is given.
    """
    (prompts, questions), holdout = search.scores.shape, held_out.scores.shape[1]
    depths = dict(opened or dict.fromkeys(map(str, range(prompts)), 0))
    names, cards = list(depths), search.cards(depths, search_cost)
    race = goal.race([*cards.values()], BASELINE, questions, calls or search.scores.size, holdout)
    while rung := race.next_rung():
        depths |= {names[prompt]: question + 1 for prompt, question in rung}
        cards = search.cards(depths, search_cost)
        scores = {(prompt, question): cards[names[prompt]].scores.get(question) for prompt, question in rung}
        race.record(scores, [card.cost for card in cards.values()])
    shortlist = goal.shortlist([names[prompt] for prompt in race.ranking()], cards, BASELINE, places, holdout)
    if look > 1:
        shortlist = replace(shortlist, questions=holdout)
    return held_out_test(goal, shortlist, partial(held_out.cards, cost=fmean), look, early=early)


def planted(prompts: Sequence[tuple[float, float, float]], questions: int, rng: np.random.Generator) -> Sample:
    """Each prompt is a (gain, disagreement, cost) against a baseline of 70% that costs 1. They err independently."""
    base = rng.random(questions) < 0.7
    rows = [base]
    for gain, disagreement, _ in prompts:
        flips = np.where(base, (disagreement - gain) / 2 / 0.7, (disagreement + gain) / 2 / 0.3)
        rows.append(base ^ (rng.random(questions) < flips))
    return priced(np.array(rows, dtype=float), [1.0, *(cost for *_, cost in prompts)])


def priced(scores: Matrix, costs: Sequence[float]) -> Sample:
    return Sample(scores, np.broadcast_to(np.array(costs)[:, None], scores.shape))


def rate(values: Sequence[float] | Matrix, digits: int = 1) -> str:
    return f"{np.mean(values):.{digits}%} ± {100 * np.std(values) / len(values) ** 0.5:.{digits}f}"


def errors(sweeps: int, rng: np.random.Generator) -> Iterator[list[str]]:
    """No prompt is accurate enough, so every proof is false. Each look has a new search, and so other finalists."""
    five, costs = Cheapest(0.05), (0.30, 0.32, 0.34, 0.36, 0.38, 0.40)

    def beyond(count: int, disagreement: float, tolerance: float = 0.05):
        return lambda n: planted([(-tolerance - JUST, disagreement + JUST, cost) for cost in costs[:count]], n, rng)

    def graded(n: int) -> Sample:
        return priced(outcomes(np.array([0.7, *[0.65 - JUST] * 3]), n, rng, repeats=3), [1, *costs[:3]])

    def under_floor(n: int) -> Sample:
        return priced(outcomes(np.full(4, 0.8 - JUST), n, rng, likeness=0), [1, 0.4, 0.7, 1.5])

    def failing(failure: float, outage: float = 0.0):
        """It is as good as the baseline where it answers."""

        def draw(n: int) -> Sample:
            scores = planted([(0.0, 0.1, costs[0])], n, rng).scores
            scores[1, rng.random(n) < (0.05 + JUST) / 0.7] = failure
            return priced(with_outage(scores, outage, rng), [1, costs[0]])

        return draw

    def related(passages: int):
        return lambda n: replace(priced(on_passages([-0.05 - JUST], n, passages, rng), [1, 0.3]), passages=passages)

    cases = {
        "one prompt, 15% disagreement": (five, beyond(1, 0.15)),
        "six prompts, 15% disagreement": (five, beyond(6, 0.15)),
        "six prompts, tolerance of 2 points": (Cheapest(0.02), beyond(6, 0.15, 0.02)),
        "six prompts that only ever lose": (five, beyond(6, 0.05)),
        "three prompts, 3 repeats": (five, graded),
        "four prompts under a floor of 80%": (Cheapest(0.05, 0.8), under_floor),
        "one prompt, by being refused": (five, failing(REFUSED)),
        "one prompt, by timing out": (five, failing(NO_REPLY)),
        "the same, in an outage of 10% of all calls": (five, failing(NO_REPLY, 0.1)),
        "one prompt, 8 passages": (five, related(8)),
        "one prompt, 60 passages": (five, related(60)),
    }
    for name, (goal, draw) in cases.items():
        false = np.zeros((sweeps, len(LOOKS)), dtype=bool)
        for run in range(sweeps):
            held_out = draw(LOOKS[-1])
            for look, size in enumerate(LOOKS):
                decision = sweep(goal, draw(24), held_out[:size], PLACES, look=look + 1).decision
                false[run, look] = decision.reason in ("holds", "meets_floor")
        yield [name, rate(false[:, 0]), rate(false.any(1))]


def power(sweeps: int, rng: np.random.Generator) -> Iterator[list[str]]:
    """The first prompt equals the baseline at half its cost. The race has 60 calls a prompt on 300 questions."""
    equal, dearer = (0.0, 0.1, 0.5), [(0.0, 0.1, 1.1 + 0.1 * step) for step in range(8)]
    cases = {
        "none": [],
        "8 dearer": dearer,
        "8 dearer, 2 cheaper that lose 15 and 30 points": [*dearer, (-0.15, 0.22, 0.3), (-0.3, 0.35, 0.1)],
        "8 dearer, 2 cheaper that lose 7 and 15 points": [*dearer, (-0.07, 0.15, 0.3), (-0.15, 0.22, 0.1)],
        "8 dearer, 2 equal that save 20% and 35%": [*dearer, (0.0, 0.1, 0.8), (0.0, 0.1, 0.65)],
    }
    outages = {"none, in an outage of 10% of all calls": 0.1}
    for name, others in (cases | {name: [] for name in outages}).items():
        prompts = [equal, *others]
        samples = (planted(prompts, 600, rng) for _ in range(sweeps))
        if name in outages:
            samples = (replace(s, scores=with_outage(s.scores, outages[name], rng)) for s in samples)
        run = partial(sweep, Cheapest(0.05), places=PLACES, calls=60 * (1 + len(prompts)))
        tests = [[run(s[:300], s[300:], early=early) for early in (True, False)] for s in samples]
        shipped, in_one_look = np.array([[int(test.decision.ship) for test in both] for both in tests]).T
        early, full = np.sum([[test.calls for test in both] for both in tests], 0)
        gains = np.array([0.0, *(gain for gain, *_ in prompts)])[shipped]
        rates = (shipped == 1, (shipped > 0) & (gains >= -0.05), gains < -0.05, in_one_look == 1)
        yield [name, *map(rate, rates), f"{1 - early / full:.1%}"]


def at_four_efforts(accuracy: float, likeness: float, rng: np.random.Generator) -> Sample:
    """The untouched prompt at each effort, and then each length and variant at each. Costs vary from reply to reply."""
    turns = [({}, (0, 0)), *((dict([turn]), effects) for turn, effects in (LENGTHS | VARIANTS).items())]
    dials = [turn | {"thinking": effort} for turn, _ in turns for effort in EFFORTS]
    gains, costs = np.array([np.add(effects, own) for _, effects in turns for own in EFFORTS.values()]).T
    scores = outcomes(accuracy + gains, Cheapest.defaults.search + Cheapest.defaults.holdout, rng, likeness=likeness)
    spread = rng.lognormal(0, 0.4, scores.shape[1]) * rng.lognormal(0, 0.25, scores.shape)
    return Sample(scores, (1 + costs[:, None]) * spread, dials=dials)


def sweep_of_efforts(goal: Cheapest, sample: Sample, *, crossed: bool, early: bool) -> Tested:
    """At the default sizes. Unless they are `crossed` with the efforts, the lengths are at the effort that leads."""
    sizes = goal.defaults
    search, held_out = sample[: sizes.search], sample[sizes.search :]
    opened = dict.fromkeys(map(str, range(len(EFFORTS))), 0 if crossed else OPENING)
    leader = BASELINE if crossed else goal.leader(search.cards(opened, search_cost), BASELINE, sizes.holdout)
    for place, dials in enumerate(sample.dials):
        if dials["thinking"] == sample.dials[int(leader)]["thinking"] or (crossed and "steps" in dials):
            opened.setdefault(str(place), 0)
    calls = sizes.race_rounds * sizes.search - sum(opened.values())
    return sweep(goal, search, held_out, 3, calls=calls, opened=opened, early=early)


def efforts(sweeps: int, rng: np.random.Generator) -> Iterator[list[str]]:
    """`low` equals the baseline at a third of its cost, `medium` equals it at 60%, and `minimal` loses 12 points."""
    worlds = {"90%, correlated": (0.9, 0.85), "70%, correlated": (0.7, 0.85), "90%, independent": (0.9, 0.0)}
    for (name, world), tolerance, crossed in product(worlds.items(), (0.05, 0.02), (False, True)):
        missed, calls = [], []
        for _ in range(sweeps):
            sample = at_four_efforts(*world, rng)
            test, full = (
                sweep_of_efforts(Cheapest(tolerance), sample, crossed=crossed, early=e) for e in (True, False)
            )
            low = [str(place) for place, dials in enumerate(sample.dials) if dials["thinking"] == "low"]
            tested = [name for name in low if name in test.shortlist.finalists]
            missed.append([not tested, low[0] not in tested, len(tested) > 1, test.decision.ship not in low])
            calls.append([test.calls, full.calls])
        case = [name, f"{100 * tolerance:.0f}", "every effort" if crossed else "the leading effort"]
        yield [*case, *map(rate, np.transpose(missed)), f"{1 - np.divide(*np.sum(calls, 0)):.1%}"]


def recorded(folder: Path) -> list[Sample]:
    samples = []
    for path in sorted(folder.glob("*.csv")):
        table = pd.read_csv(path).pivot(index="prompt", columns="question", values=["right", "reply_tokens"])
        table = table.loc[table["reply_tokens"].mean(axis=1).sort_values(ascending=False).index]
        samples.append(Sample(table["right"].to_numpy(float), table["reply_tokens"].to_numpy(float)))
    if not samples:
        raise SystemExit(f"There is no CSV file in {folder}.")
    return samples


def plain(sample: Sample) -> int:
    """Keep what 200 questions put within 5 points. Test those on the rest at 5%, safest first, until one fails."""
    search, held_out = sample.scores[:, :200], sample.scores[:, 200:]
    gains, ship = (search - search[0]).mean(1), 0
    for prompt in sorted(range(1, len(gains)), key=lambda prompt: -gains[prompt]):
        if gains[prompt] < -0.05 or paired_gain(held_out[prompt], held_out[0], alpha=0.1).low < -TOLERANCE:
            break
        ship = max(ship, prompt)
    return ship


def savings(
    files: Sequence[Sample], search: int, places: int, sweeps: int, rng: np.random.Generator
) -> Iterator[list[str]]:
    """Both policies see the same draws. A prompt that is truly beyond the tolerance is counted as saving nothing."""
    saved, false = np.zeros((2, 2, len(files), sweeps))
    ceilings = []
    for place, whole in enumerate(files):
        holds = whole.scores.mean(1) >= whole.scores[0].mean() - TOLERANCE
        worth = holds * (1 - whole.costs.mean(1) / whole.costs[0].mean())
        ceilings.append(worth.max())
        for run in range(sweeps):
            drawn = whole[rng.integers(whole.scores.shape[1], size=QUESTIONS)]
            decision = sweep(Cheapest(TOLERANCE), drawn[:search], drawn[search:], places).decision
            shipped = [plain(drawn), int(decision.ship)]
            saved[:, place, run], false[:, place, run] = worth[shipped], ~holds[shipped]
    names = ["plain policy, 200 + 800", f"cheapest, {search} + {QUESTIONS - search}, {places} places"]
    for name, ours, wrong in zip(names, saved.mean(1), false.mean(1), strict=True):
        yield [name, rate(ours, 2), rate(ours - saved[0].mean(0), 2), rate(wrong, 2)]
    yield ["knowing the true accuracies", f"{np.mean(ceilings):.2%}", "", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", choices=["errors", "power", "efforts", "saving"])
    parser.add_argument("--search", type=int, default=SEARCH, help=f"of the {QUESTIONS} recorded questions")
    parser.add_argument("--places", type=int, default=PLACES, help="on the recorded results, the baseline counted")
    parser.add_argument("--sweeps", type=int, default=1000, help="for each row and each file")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.only == "saving" and not args.folder:
        parser.error("--only saving needs the folder of recorded results.")
    if args.only in (None, "errors"):
        header = ["every prompt is just too inaccurate", "false proof at look 1", f"in any of {len(LOOKS)} looks"]
        print_table("False proofs", header, errors(args.sweeps, np.random.default_rng(args.seed)))
    if args.only in (None, "power"):
        header = ["other prompts in the race", "it ships", "some true saving ships", "a false one ships"]
        header += ["it ships with no early stop", "held-out calls saved"]
        print_table("An equal prompt", header, power(args.sweeps, np.random.default_rng(args.seed)))
    if args.only in (None, "efforts"):
        header = ["accuracy and outcomes", "tolerance", "lengths at", "`low` is no finalist", "untouched `low` is none"]
        header += ["it has both places", "it does not ship", "held-out calls saved"]
        print_table("Four efforts", header, efforts(args.sweeps, np.random.default_rng(args.seed)))
    if args.folder and args.only in (None, "saving"):
        header = ["search + held-out questions", "reply tokens saved", "over the plain policy", "beyond the tolerance"]
        rows = savings(recorded(args.folder), args.search, args.places, args.sweeps, np.random.default_rng(args.seed))
        print_table("Recorded results", header, rows)


if __name__ == "__main__":
    main()
