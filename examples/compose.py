"""Lengthen a few-shot prompt with built-in strategies and one of your own, save it, and ask it a question.

python examples/compose.py openai/gpt-4o-mini
python examples/compose.py hosted_vllm/NAME --base-url http://localhost:8000/v1
"""

import argparse
import re

import dspy

from programs import FewShotCoT, export, load
from strategies import Compress, Expand, MakeEquation, ReadAgain, Strategy

QUESTION = "A florist has 7 buckets of 12 tulips and sells 29 tulips. How many tulips are left?"


class ListTheNumbers(Strategy):
    place = "before"

    def template(self, question, above):
        if numbers := re.findall(r"\d+(?:\.\d+)?", question):
            yield f"The question gives these numbers: {', '.join(numbers)}."


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="any name that dspy.LM takes")
    parser.add_argument("--base-url", help="the address of your own server")
    parser.add_argument("--out", default="prompts/multiarith", help="where the longer prompt is saved")
    given = parser.parse_args()
    dspy.configure(lm=dspy.LM(given.model, **({"api_base": given.base_url} if given.base_url else {})))

    base = FewShotCoT.for_task("multiarith")
    longer = Expand([ListTheNumbers(), ReadAgain(), MakeEquation()], steps=3).rewrite(base)
    shorter = Compress(steps=1).rewrite(base)
    export(longer, given.out)

    for name, program in {"shorter": shorter, "base": base, "longer": load(given.out)}.items():
        prediction = program(question=QUESTION)
        print(f"{name}: {len(program.demos[0].steps)} steps in the first demo, answer {prediction.answer or 'unread'}")
    print(f"The longer prompt is in {given.out}.")


if __name__ == "__main__":
    main()
