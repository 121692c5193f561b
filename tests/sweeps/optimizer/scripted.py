"""A scripted model that answers in the format of any of DSPy's adapters.

It is right when the demos have 6 steps and wrong at any other length. With no reasoning to follow, it is right on
every fourth problem.
"""

import json
import re

import dspy

from tests.loopback import prompt_text
from tests.planted import problem

WORKING = "It has some red pens.\nIt has some blue pens.\nIt has some green pens.\nWe add the three counts."
_SUM = re.compile(r"has (\d+) red pens, (\d+) blue pens and (\d+) green pens")
_REASONING = re.compile(r"<(?:reasoning|why)>\n(.*?)\n</|## (?:reasoning|why) ## \]\]\n(.*?)\n\n\[\[", re.DOTALL)


def examples(count=48, question="question", answer="answer", reasoning=None, **shared):
    rows = map(problem, range(count))
    return [
        dspy.Example(
            **{question: row["question"], answer: row["answer"]},
            **({reasoning: row["rationale"]} if reasoning else {}),
            **shared,
        ).with_inputs(question, *shared)
        for row in rows
    ]


def demo_steps(body):
    """How many steps the first demo with reasoning has, or None."""
    for message in body["messages"]:
        if message["role"] == "assistant":
            text = message["content"]
            if text.startswith("{"):
                text = f"<why>\n{next(iter(json.loads(text).values()))}\n</why>"
            if (found := _REASONING.search(text)) and (found[1] or found[2]) and "Not supplied" not in found[0]:
                return (found[1] or found[2]).count("\n") + 1
    return None


def respond(body):
    text, last = prompt_text(body), body["messages"][-1]["content"]
    system = body["messages"][0]["content"]
    wanted = re.findall(r"^\d+\. `(\w+)`", system.partition("output fields")[2], re.MULTILINE)
    sums = _SUM.findall(last)
    total = sum(map(int, sums[-1])) if sums else 0
    steps = demo_steps(body)
    total += steps != 6 if steps else bool(sums and int(sums[-1][0]) % 4)
    known = {"answer": total, "total": total, "unit": "pens", "stock": {"count": total}, "tidy": "Tidy."}
    known |= {"proposed_instruction": "Count with care.", "new_instruction": "Count with care."}
    fields = {name: known.get(name, WORKING) for name in wanted}
    if "JSON object" in last or "response_format" in body:
        return json.dumps(fields)
    if "[[ ##" in text:
        parts = [f"[[ ## {name} ## ]]\n{v if isinstance(v, str) else json.dumps(v)}" for name, v in fields.items()]
        return "\n\n".join([*parts, "[[ ## completed ## ]]"])
    fields |= {"stock": f"<count>{total}</count>"} if "stock" in fields else {}
    return "\n\n".join(f"<{name}>\n{value}\n</{name}>" for name, value in fields.items())


def served(server, name="scripted", **options):
    return dspy.LM(f"hosted_vllm/{name}", api_base=server.url, cache=False, **options)


def right(example, prediction):
    return str(prediction.answer) == example.answer
