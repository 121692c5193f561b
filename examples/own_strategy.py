"""A strategy of your own. From this folder:

python own_strategy.py
stepdial demos coin --steps=2 --strategies own_strategy:MakePlan,SelfVerify
"""

import re
from collections.abc import Iterator, Sequence

import dspy

from stepdial.demos import Demo, Step
from strategies import Expand, SelfVerify, Strategy


class MakePlan(Strategy):
    place = "before"
    signature = dspy.Signature("question, steps -> step", "Say how you will tackle the question, without solving it.")

    def template(self, question: str, above: Sequence[Step]) -> Iterator[str]:
        if numbers := re.findall(r"\d+(?:[.,]\d+)*", question):
            yield f"The plan is to start from {numbers[0]} and bring in the other amounts in turn."
        yield "The plan is to follow the question in order, a fact at a time."


if __name__ == "__main__":
    demo = Demo.from_text(
        "A ferry has 46 passengers, and 19 get off. How many are left?", "There are 46 - 19 = 27 passengers left.", "27"
    )
    (longer,) = Expand([MakePlan(), SelfVerify()], steps=2)(demos=[demo]).demos
    for step in longer.steps:
        print(f"{step.origin:<11} {step.text}")
