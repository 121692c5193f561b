"""How good a prompt the search ends on with each sampler, at equal calls, where the truth is planted.

    python benchmarks/samplers.py [--sweeps 30]

Each sweep is the product's own search, with the default sizes. Its calls are replaced by draws from a known accuracy.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from optuna.samplers import RandomSampler, TPESampler
from planted import planted_sweep
from simulated import print_table

from stepdial.tasks import load_task
from sweeps.evaluate.task import few_shot_task
from sweeps.space.dials.own_demos import OwnDemos
from sweeps.space.prompts import Prompt

TASK = few_shot_task(load_task(Path(__file__).parents[1] / "examples/word_problems.csv"))
SAMPLERS = {"default": lambda seed: None, "TPE": lambda seed: TPESampler(seed=seed), "random": RandomSampler}


class World(NamedTuple):
    goal: str
    accuracy: Callable[[Prompt], float]


def usual(prompt: Prompt) -> float:
    """A peak at +3 steps, where terser or fewer demos lose a little and no reasoning loses much."""
    style = {"notes": 0.04, "equations": 0.08, "answer": 0.3}.get(prompt.candidate.get("style"), 0.0)
    bare = 0.3 * (prompt.name in ("zero-shot", "answer-only demos") and not style)
    return 0.55 + 0.15 * 0.5 ** abs(prompt.steps - 3) - 0.01 * (8 - len(prompt.demos)) - style - bare


def has_the_mix(prompt: Prompt) -> bool:
    mix = prompt.candidate.get("mix", ())[:3]
    return prompt.steps == 3 and "SelfVerify" in mix and "RepeatState" not in mix


def has_enough(prompt: Prompt) -> bool:
    return bool(prompt.demos) and prompt.candidate.get("style") in (None, "notes") and prompt.role != "reference"


WORLDS = {
    "a mix adds 20 points at the best length": World("accuracy", lambda p: usual(p) + 0.2 * has_the_mix(p)),
    "a hint adds 10 points at every length": World("accuracy", lambda p: usual(p) + 0.1 * ("hint" in p.candidate)),
    "nothing beats the best length": World("accuracy", usual),
    "notes and fewer demos both hold": World("cheapest", lambda p: 0.8 if has_enough(p) else 0.5),
}


def worth(world: World, sampler: str, seed: int) -> float:
    """The true accuracy of the search's winner or, for `cheapest`, the share of the cost that it saves if it holds."""
    choices = {"goal": world.goal, "sampler": SAMPLERS[sampler](seed), "dials": (OwnDemos(()),)}
    findings = planted_sweep(TASK, world.accuracy, seed, **choices, search=300, holdout=10)
    winner, baseline = findings.ranked[0], findings.search.baseline
    if world.goal == "accuracy":
        return world.accuracy(winner)
    cost, before = (fmean(findings.cost_of(prompt, findings.search)) for prompt in (winner, baseline))
    return (1 - cost / before) * (world.accuracy(winner) >= world.accuracy(baseline))


def rows(sweeps: int) -> Iterator[list[str]]:
    for name, world in WORLDS.items():
        samples = ([worth(world, sampler, seed) for seed in range(sweeps)] for sampler in SAMPLERS)
        yield [name, *(f"{fmean(each):.1%} ± {100 * stdev(each) / sweeps**0.5:.1f}" for each in samples)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sweeps", type=int, default=30, help="for each figure")
    sweeps = parser.parse_args().sweeps
    print_table(f"The winner's true accuracy or saving, over {sweeps} sweeps", ["planted", *SAMPLERS], rows(sweeps))


if __name__ == "__main__":
    main()
