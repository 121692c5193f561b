"""Reasoning that is a JSON list of objects, such as {"explanation": ..., "output": ...}, one for each step."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

from programs.prompt_file.names import REASONING

StepObject = Mapping[str, Any]
# The shares of shared words at which a new step takes in an old one, and at which it is that step reworded.
_MERGED, _REWORDED = 0.8, 0.5


def are_step_objects(value: Any) -> TypeGuard[list[Any]]:
    return bool(value) and isinstance(value, list) and all(isinstance(item, dict) and item for item in value)


def text_key(objects: Sequence[StepObject]) -> str | None:
    """The key that holds a step's words: one that is named for reasoning, or else the one with the most."""
    keys = [key for key in objects[0] if all(isinstance(each.get(key), str) for each in objects)]
    size = {key: sum(len(each[key].split()) for each in objects) for key in keys}
    return max(keys, key=lambda key: (bool(REASONING.search(key)), size[key]), default=None)


def as_objects(steps: Sequence[str], old: Sequence[StepObject]) -> list[StepObject]:
    """The steps as objects with the keys of the `old` ones.

    A step has the other values of the last old step that it stands for. An added one has no result of its own.
    """
    key = text_key(old)
    assert key is not None
    objects: list[dict[str, Any]] = []
    source = old[0]
    for step in steps:
        if objects and step and f"{objects[-1][key]} {step}" in source[key]:
            objects[-1][key] += f" {step}"  # These are sentences of one old step.
        elif found := _source(step, old, key):
            objects.append({**(source := found), key: step})
        else:
            objects.append({name: _blank(value) for name, value in source.items()} | {key: step})
    for name, first in old[0].items():
        if name != key and (start := _counts_from([each.get(name) for each in old])) is not None:
            for number, each in enumerate(objects, start):
                each[name] = number if isinstance(first, int) else re.sub(r"\d+", str(number), first)
    return [*objects]


def _source(step: str, old: Sequence[StepObject], key: str) -> StepObject | None:
    new = _words(step)
    shares = [len(new & words) / max(min(len(new), len(words)), 1) for words in (_words(each[key]) for each in old)]
    exact = [each for each in old if step and step in each[key]]
    merged = [each for each, share in zip(old, shares, strict=True) if share >= _MERGED]
    if found := exact[:1] or merged:
        return found[-1]
    return old[shares.index(max(shares))] if max(shares) >= _REWORDED else None


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _blank(value: Any) -> Any:
    """A single word may be one of a schema's few choices, and stays."""
    return "" if isinstance(value, str) and not re.fullmatch(r"[^\W\d]+", value) else value


def _counts_from(values: Sequence[Any]) -> int | None:
    """The first number, if the values number the steps."""
    written = [re.sub(r"(?i)^step ", "", str(value)) for value in values]
    return next((start for start in (0, 1) if written == [str(start + at) for at in range(len(values))]), None)
