"""A scripted model for the paper's experiments, whose accuracy on each kind of prompt the test plants."""

import random
import re

from tests.loopback import prompt_text
from tests.planted import BASE_STEPS, demo_replies, result_of, run_here, served

_PENS = re.compile(r"has (\d+) red pens, (\d+) blue pens and (\d+) green pens")
_SUMS = re.compile(r"(\d+) \+ (\d+) = (\d+)")


def features(body):
    """What a request's demos have had done to them, read from its text alone."""
    text, demos = prompt_text(body), demo_replies(body)
    if "Give only the answer" in text or not demos:
        return {"cue": "more" if "more steps" in text else "think" if "step by step" in text else "none"}
    lines = demos[0].splitlines()[:-1]
    auto = "Adding them" in demos[0]
    return {
        "auto": auto,
        "steps": len(lines) - (2 if auto else BASE_STEPS),
        "one_step": len(lines) == 1,
        "wrong": any(int(a) + int(b) != int(c) for a, b, c in _SUMS.findall(re.sub(r"\d+ \+ \d+ \+", "", demos[0]))),
        "altered": _PENS.findall(text)[0][0] not in demos[0],
        "filler": sum(not re.search(r"\d|pen", line) for line in lines) > 0,
    }


def as_the_paper_says(cue=None, steps=0, one_step=False, **_):
    if cue:
        return {"none": 0.1, "think": 0.4, "more": 0.9}[cue]
    return 0.1 if one_step else 0.5 + 0.15 * steps


def scripted(chance):
    """Each question has one difficulty, so a prompt with a higher chance gets right all that a lower one does."""

    def respond(body):
        text, found = prompt_text(body), features(body)
        red, blue, green = map(int, _PENS.findall(text)[-1])
        total = red + blue + green
        answer = total + (random.Random(total * red).random() >= chance(**found))
        if found.get("cue") in ("think", "more") and "Therefore" not in text:
            return f"The shop has {red} red pens and {blue + green} other pens. Adding them gives {answer} pens."
        return f"{answer}." if "cue" in found else f"We add them up.\nThe answer is {answer}."

    return respond


def paper(experiment, server, out, *arguments):
    assert run_here("paper", experiment, *served(server, out), *arguments) == 0
    return result_of(out)


def table(result, experiment, cell=0):
    return {row["name"]: row for row in result["cells"][cell]["tables"][experiment]}


def statuses(result):
    return {finding["name"]: finding["status"] for finding in result["findings"]}
