"""Where in a demo a step can go. A position is the index that the new step will have."""

import re

from stepdial.demos import BASE, MERGED, Demo

OPENER = re.compile(r"let(?:['’]s| us) (?:think|work|solve)\b[^.,;:\d]*step.by.step[^.,;:\d]*[.:!]?", re.IGNORECASE)
# The origins of steps that no strategy added. Each style enters its name here.
WORKING_ORIGINS = {BASE, MERGED}
# These can stand ahead of the first working step, and still belong with the working.
_BESIDE_WORKING = {"MakeEquation", "RepeatState", "SelfVerify"}


def working(demo: Demo) -> list[int]:
    """The indices of the steps that do the work: those no strategy added, less "Let's think step by step"."""
    return [
        index
        for index, step in enumerate(demo.steps)
        if step.origin in WORKING_ORIGINS and not OPENER.fullmatch(step.text)
    ]


def before(demo: Demo, origin: str) -> list[int]:
    """The position ahead of the working, next to the strategy's earlier steps so that they read as one passage."""
    steps, origins = demo.steps, WORKING_ORIGINS | _BESIDE_WORKING
    ends = (n for n, step in enumerate(steps) if step.origin in origins and not OPENER.fullmatch(step.text))
    end = next(ends, len(steps))
    return [max((n + 1 for n in range(end) if steps[n].origin == origin), default=end)]


def inside(demo: Demo, origin: str) -> list[int]:
    """The positions between working steps, latest first. A working of one step has only the place ahead of it."""
    steps = working(demo)
    if len(steps) > 1:
        return [following(demo, index, origin) for index in reversed(steps[:-1])]
    first = steps[0] if steps else len(demo.steps)
    # An equation that sets up the step stays directly above it.
    while first and demo.steps[first - 1].origin == "MakeEquation":
        first -= 1
    return [first]


def after(demo: Demo, origin: str) -> list[int]:
    return [len(demo.steps)]


def following(demo: Demo, index: int, origin: str) -> int:
    """The position under the step at `index` and under whatever this strategy has already said about it."""
    position = index + 1
    while position < len(demo.steps) and demo.steps[position].origin == origin:
        position += 1
    return position


def text_above(question: str, demo: Demo, position: int) -> str:
    return "\n".join((question, *(step.text for step in demo.steps[:position])))


PLACES = {"before": before, "inside": inside, "after": after}
