"""What several thinking budgets cost in process, against the largest alone.

python -m benchmarks.thinking [--questions 8] [--budgets 128,256,512]
"""

import argparse
import csv
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dspy

from programs import FewShotCoT
from stepdial.models.embedded import DEFAULT_MODEL, EmbeddedEngine
from stepdial.models.thinking import CONTROLS

SHEET = Path(__file__).parents[1] / "examples/word_problems.csv"
ROOM_TO_ANSWER = 512


def seconds_for(lm, questions, budgets):
    def ask(job):
        question, budget = job
        options = CONTROLS["hf"].options(str(budget))
        with dspy.context(lm=lm):
            programs[budget].predict.update_config(max_tokens=budget + ROOM_TO_ANSWER, **options)
            programs[budget](question=question)

    programs = {budget: FewShotCoT.for_task(SHEET) for budget in budgets}
    jobs, start = [(question, budget) for question in questions for budget in budgets], time.perf_counter()
    with ThreadPoolExecutor(EmbeddedEngine.concurrency) as pool:
        list(pool.map(ask, jobs))
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--questions", type=int, default=8)
    parser.add_argument("--budgets", default="128,256,512")
    given = parser.parse_args()
    budgets = sorted(map(int, given.budgets.split(",")))
    with SHEET.open(encoding="utf-8", newline="") as file:
        questions = [row["question"] for row in csv.DictReader(file)][: given.questions]
    lm = dspy.LM("hf/embedded", engine=EmbeddedEngine(given.model), cache=False)
    seconds_for(lm, questions[:1], [1])  # Loads the model and reads the demos.
    alone = seconds_for(lm, questions, budgets[-1:])
    usage = [entry["response"].usage for entry in lm.history[-len(questions) :]]
    together = seconds_for(lm, questions, budgets)
    thinking, total = (sum(getattr(each, name) for each in usage) for name in ("reasoning_tokens", "output_tokens"))
    print(f"{len(questions)} questions; at {budgets[-1]}, {thinking:,} of {total:,} reply tokens are thinking")
    print(f"{budgets[-1]} alone: {alone:.0f} s; {given.budgets}: {together:.0f} s; ratio {together / alone:.2f}")


if __name__ == "__main__":
    main()
