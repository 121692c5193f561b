"""Find the best reasoning length for a DSPy program with its own field names and metric.

python examples/optimize.py openai/gpt-4o-mini --max-calls 600
python examples/optimize.py hosted_vllm/NAME --base-url http://localhost:8000/v1
"""

import argparse
import csv
from pathlib import Path

import dspy

from sweeps import StepSweep


class Solve(dspy.Signature):
    """Solve the word problem."""

    problem: str = dspy.InputField()
    total: float = dspy.OutputField()


def is_right(example, prediction):
    return abs(prediction.total - example.total) < 1e-6


def word_problems():
    with Path(__file__).with_name("word_problems.csv").open(encoding="utf-8", newline="") as file:
        rows = [(row["question"], row["rationale"], float(row["answer"])) for row in csv.DictReader(file)]
    return [dspy.Example(problem=q, reasoning=why, total=total).with_inputs("problem") for q, why, total in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="any name that dspy.LM takes")
    parser.add_argument("--base-url", help="the address of your own server")
    parser.add_argument("--max-calls", type=int, default=600, help="a hard cap on calls (default: 600)")
    given = parser.parse_args()
    dspy.configure(lm=dspy.LM(given.model, **({"api_base": given.base_url} if given.base_url else {})))

    examples = word_problems()
    sweep = StepSweep(metric=is_right, writer="template", max_calls=given.max_calls)
    best = sweep.compile(dspy.ChainOfThought(Solve), trainset=examples[:350], valset=examples[350:])

    if not sweep.result.curve.empty:
        print(sweep.result.curve[["steps", "n", "accuracy", "reply_tokens"]].to_string(index=False))
    print(sweep.result.summary)
    print(f"The program has {len(best.predict.demos)} demos. The report is {sweep.result.folder / 'report.html'}.")


if __name__ == "__main__":
    main()
