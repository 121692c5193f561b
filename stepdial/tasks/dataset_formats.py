"""Readers for the published files of each dataset, with their quirks."""

import json
import re
from collections.abc import Iterator
from typing import Any

from stepdial.answers import canonical
from stepdial.tasks.task import Question, with_choices

_CALCULATOR_MARK = re.compile(r"<<[^<>]*>>")
_OPTION_LABEL = re.compile(r"^([A-E])\)\s*(?:\1\)\s*)?")
# Labelled 1 upstream, although its own equation, (4 - 2) + 3, gives 5.
_SVAMP_CORRECTIONS = {"chal-680": 5}


def without_calculator_marks(rationale: str) -> str:
    return _CALCULATOR_MARK.sub("", rationale)


def gsm8k(content: str) -> Iterator[Question]:
    for row in _json_lines(content):
        working, _, gold = row["answer"].rpartition("####")
        steps = [_tidy(line) for line in without_calculator_marks(working).strip().split("\n")]
        yield Question(_tidy(row["question"]), _number(gold), "\n".join(steps))


def aqua(content: str) -> Iterator[Question]:
    """The rationales are left out: most are fragments, and some do not reach their answer."""
    for row in _json_lines(content):
        choices = {option[0]: _tidy(_OPTION_LABEL.sub("", option)) for option in row["options"]}
        stem = "\n".join(_tidy(line) for line in row["question"].split("\n") if line.strip())
        yield Question(with_choices(stem, choices), row["correct"], choices=choices)


def svamp(content: str) -> Iterator[Question]:
    for row in json.loads(content):
        body, question = _tidy(row["Body"]), _tidy(row["Question"])
        # Many bodies stop in mid-sentence ("If he had $ 4 at the start") and the question completes them.
        text = f"{body} {question}" if body.endswith(".") else f"{body}, {question[0].lower()}{question[1:]}"
        yield Question(text, _number(_SVAMP_CORRECTIONS.get(row["ID"], row["Answer"])))


def mawps(content: str) -> Iterator[Question]:
    """MultiArith and SingleEq."""
    for row in json.loads(content):
        yield Question(_tidy(row["sQuestion"]), _number(row["lSolutions"][0]))


def strategyqa(content: str) -> Iterator[Question]:
    for row in json.loads(content):
        yield Question(_tidy(row["question"]), "yes" if row["answer"] else "no")


def _json_lines(content: str) -> Iterator[Any]:
    return (json.loads(line) for line in content.split("\n") if line.strip())


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _number(gold: object) -> str:
    number = canonical(str(gold).strip(), "number")
    if number is None:
        raise ValueError(f"A pinned dataset has the gold answer {gold!r}, which is not a number.")
    return number
