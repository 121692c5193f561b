"""What a default sweep ships and which best length it names, where the truth is planted.

    python benchmarks/best_length.py [--sweeps 200] [--only bet|range]

Each sweep is the product's own, from the plan to the decision. Its calls are replaced by draws from a known accuracy.
Outcomes are either alike, so that two prompts disagree on 15% of the questions as recorded ones do, or independent.
"""

import argparse
from collections.abc import Callable, Iterator
from statistics import fmean, stdev

from planted import planted_sweep, sheet_of
from simulated import print_table

from programs.references import ANSWER_ONLY, ZERO_SHOT
from sweeps.findings.findings import Findings
from sweeps.space.prompts import Prompt

OUTCOMES = {"alike": 0.85, "independent": 0.0}
RANGES = {"default": {}, "`--steps=-2..8`": {"steps": tuple(range(-2, 9))}}


def curve(at: Callable[[int], float]) -> Callable[[Prompt], float]:
    """Only the added steps matter, but for the prompts with no reasoning, which are poor."""
    return lambda prompt: 0.3 if prompt.name in (ANSWER_ONLY, ZERO_SHOT) else at(prompt.steps)


def peak(best: int) -> Callable[[int], float]:
    """From 60% with no added steps, straight up to 74% and down again."""
    return lambda steps: 0.6 + 0.14 * max(1 - abs(steps - best) / best, 0)


def steep(best: int) -> Callable[[int], float]:
    return lambda steps: max(0.85 - 0.09 * abs(steps - best), 0.05)


def mean(values: list[float], unit: str = "%") -> str:
    return f"{100 * fmean(values):.1f}{unit} ± {100 * stdev(values) / len(values) ** 0.5:.1f}"


def bets(sweeps: int) -> Iterator[list[str]]:
    task = sheet_of(80)
    for lengths, settings in RANGES.items():
        for outcomes, likeness in OUTCOMES.items():
            gains, nulls = [], []
            for seed in range(sweeps):
                planted = curve(peak(3 + seed % 3))
                gains.append(
                    planted(planted_sweep(task, planted, seed, likeness=likeness, **settings).recommended) - 0.6
                )
                nulls.append(planted_sweep(task, curve(lambda _: 0.6), seed, likeness=likeness, **settings))
            added = [findings.recommended.steps > 0 for findings in nulls]
            yield [lengths, outcomes, mean(gains, ""), mean(added), mean(list(map(claims_a_gain, nulls)))]


def claims_a_gain(findings: Findings) -> bool:
    return findings.comparison.verdict == "better" or findings.decision.reason == "more_accurate"


def ranges(sweeps: int) -> Iterator[list[str]]:
    task = sheet_of(600)
    for name, shape in {"each step costs 9 points": steep, "a peak of 14 points": peak}.items():
        for outcomes, likeness in OUTCOMES.items():
            holds, widths, named = [], [], []
            for seed in range(sweeps):
                findings = planted_sweep(task, curve(shape(best := 2 + seed % 4)), seed, likeness=likeness)
                found = findings.optimum()
                alike = [findings.book.named(name).steps for name in found.alike]
                holds.append(alike[0] <= best <= alike[-1])
                widths.append(alike[-1] - alike[0] + 1)
                named.append(found.is_known)
            narrow = mean([width <= 4 for width in widths])
            yield [name, outcomes, mean(named), mean(holds), f"{fmean(widths):.1f}", narrow]
    flat = [planted_sweep(task, curve(lambda _: 0.6), seed) for seed in range(sweeps)]
    yield [
        f"flat, with a false gain in {mean(list(map(claims_a_gain, flat)))}",
        "alike",
        mean([each.optimum().is_known for each in flat]),
        "",
        "",
        "",
    ]


TABLES = {
    "bet": (
        "What ships on a sheet of 80 rows",
        [
            "lengths",
            "outcomes",
            "points gained of a planted 14",
            "nothing planted: added steps ship",
            "a gain is claimed",
        ],
        bets,
    ),
    "range": (
        "The best length on a sheet of 600 rows",
        ["curve", "outcomes", "a best is named", "the range holds the true best", "mean width", "at most 4 wide"],
        ranges,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sweeps", type=int, default=200, help="for each figure")
    parser.add_argument("--only", choices=TABLES)
    arguments = parser.parse_args()
    for title, header, rows in [TABLES[arguments.only]] if arguments.only else TABLES.values():
        print_table(f"{title}, over {arguments.sweeps} sweeps", header, rows(arguments.sweeps))


if __name__ == "__main__":
    main()
