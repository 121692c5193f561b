"""How often each sampler's sweep ends on a planted best prompt that no dial reaches on its own, at equal calls.

    python benchmarks/samplers.py [--sweeps 40]

Each sweep is the product's own search, with the default sizes. Its calls are replaced by draws from a known accuracy.
"""

import argparse
import os
import random
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

from optuna.samplers import RandomSampler, TPESampler
from simulated import print_table

from stepdial.tasks import load_task
from sweeps.callback import Callback
from sweeps.evaluate.evaluator import Evaluator
from sweeps.evaluate.scoreboard import Graded
from sweeps.evaluate.task import few_shot_task
from sweeps.settings import Settings
from sweeps.space.dials.style import Styles
from sweeps.space.prompts import Prompt
from sweeps.sweep import sweep

SHEET = Path(__file__).parents[1] / "examples/word_problems.csv"
SAMPLERS = {"default": lambda seed: None, "TPE": lambda seed: TPESampler(seed=seed), "random": RandomSampler}
# The share of a prompt's luck on a question that is the question's own.
LIKENESS = 0.7


class World(NamedTuple):
    goal: str
    accuracy: Callable[[Prompt], float]
    is_best: Callable[[Prompt], bool]


def is_the_mix(prompt: Prompt) -> bool:
    mix = prompt.candidate.get("mix", ())[:3]
    return prompt.steps == 3 and "SelfVerify" in mix and "RepeatState" not in mix


def is_the_pair(prompt: Prompt) -> bool:
    return prompt.steps == 3 and "hint" in prompt.candidate and bool(prompt.demos)


def is_short_and_few(prompt: Prompt) -> bool:
    return prompt.candidate.get("style") == "notes" and 0 < len(prompt.demos) < 8


def has_enough(prompt: Prompt) -> bool:
    return bool(prompt.demos) and prompt.candidate.get("style") in (None, "notes") and prompt.role != "reference"


WORLDS = {
    "a mix, at the best length": World(
        "accuracy", lambda p: 0.5 + 0.2 * (p.steps == 3) + 0.2 * is_the_mix(p), is_the_mix
    ),
    "a length and a hint": World(
        "accuracy",
        lambda p: 0.3 + 0.2 * bool(p.demos) + 0.2 * (p.steps == 3) + 0.15 * ("hint" in p.candidate),
        is_the_pair,
    ),
    "notes and fewer demos, for `cheapest`": World(
        "cheapest", lambda p: 0.8 if has_enough(p) else 0.5, is_short_and_few
    ),
}


def found(world: World, sampler: str, seed: int) -> bool:
    def ask(evaluator: Evaluator, board, cells, *_, **__) -> None:
        for prompt, place in cells:
            question = f"{seed} {board.questions[place].id}"
            is_own = random.Random(f"{question} {prompt.name} whose").random() > LIKENESS
            score = float(random.Random(question + prompt.name * is_own).random() < world.accuracy(prompt))
            reply = round(fmean([len(demo.reasoning) / 4 for demo in prompt.demos] or [200])) + 8
            tokens = {"prompt_tokens": prompt.size // 4, "reply_tokens": reply}
            board.add(prompt, place, 0, Graded("right" if score else "wrong", score, score, **tokens))

    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, STEPDIAL_HOME=folder):
        model = {"model": "planted", "base_urls": ("http://127.0.0.1:9/v1",), "writer": "template"}
        dials = (Styles(["notes", "equations", "answer"]),)
        choices = {"goal": world.goal, "sampler": SAMPLERS[sampler](seed), "seed": seed, "dials": dials}
        settings = Settings(**model, **choices, search=200, holdout=10, out=Path(folder, "run"))
        with patch.object(Evaluator, "_ask", ask), patch("sweeps.report.write_report"):
            return world.is_best(sweep(few_shot_task(load_task(SHEET)), settings, Callback()).findings.ranked[0])


def rows(sweeps: int) -> Iterator[list[str]]:
    for name, world in WORLDS.items():
        yield [name, *(f"{fmean(found(world, each, seed) for seed in range(sweeps)):.0%}" for each in SAMPLERS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sweeps", type=int, default=40, help="for each figure")
    sweeps = parser.parse_args().sweeps
    print_table(f"The planted best wins the search, in {sweeps} sweeps", ["the best prompt", *SAMPLERS], rows(sweeps))


if __name__ == "__main__":
    main()
