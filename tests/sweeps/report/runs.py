"""Runs to report on: one real sweep full of HTML, and ways to change a copy of it."""

import io
import json
import os
import re
from collections import Counter
from contextlib import redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from PIL import Image

from sweeps.runs.files import Run
from tests.loopback import Fault
from tests.planted import added_steps, answers_of, demo_replies, planted, result_of, run_here, served, write_sheet
from tests.scripted import Scripted

# Relative addresses, so that even a page that did load these would reach only this test's own folder or server.
QUESTION_HTML = '<script>window.ran = "question"</script><img src="from-question" onerror="window.ran = 1">'
REPLY_HTML = (
    '</div></pre><img src="from-reply" onerror="window.ran = 2"><style>main{display:none}</style> ![x](from-md)'
)
PLAN = ("--steps=-1..2", "--strategies=ReadAgain,SelfVerify", "--search=16", "--holdout=40")
_answer = planted(lambda steps: 0.85 if steps == 2 else 0.25)


def respond(body):
    return f"=1+1 {REPLY_HTML} größer 答案\n{_answer(body)}"


def sweep(server, folder, *options):
    sheet = write_sheet(
        folder.parent / "pens.csv", 90, change=lambda row: row | {"question": f"{QUESTION_HTML} {row['question']}"}
    )
    return run_here("sweep", sheet, *served(server, folder), *PLAN, *options)


def blank_picture(figure, name):
    """Figures are built but not rendered, which is most of their time."""
    blank = io.BytesIO()
    Image.new("P", (12, 10)).save(blank, "png")
    return {f"{name}.png": blank.getvalue()} if figure else {}


def _lose_the_key(steps, place):
    if place >= 4:
        raise Fault("bad_key")
    return steps == 2 or place % 2


_CHEAPEST = ("--goal=cheapest", "--price=1,4", "--steps=0", "--styles=notes,answer", "--search=8")
_LONGER = ("--exhaustive", "--steps=2", "--search=4")
_TWO_MODELS = ("--goal=cheapest", "--price=10,40", "--model=small", "--price=1,4", "--steps=0", "--search=8")
_TWO_MODELS += ("--holdout=24", "--tolerance=20")
# The flags, and whether a reply is right, given the steps added to its demos and how many replies came before.
OUTCOMES = {
    "proven": ((*_CHEAPEST, "--holdout=24", "--tolerance=20"), lambda steps, place: steps is not None and place % 5),
    "unproven": ((*_CHEAPEST, "--holdout=10"), lambda steps, place: steps is not None and place % 5),
    "no_gain": ((*_LONGER, "--holdout=10"), lambda steps, place: place % 4 or (steps == 2 and place < 8)),
    "worse": ((*_LONGER, "--holdout=10"), lambda steps, place: (steps == 2) == (place < 4)),
    "two_models": (_TWO_MODELS, lambda steps, place: True),
    "incomplete": ((*_LONGER, "--holdout=10"), _lose_the_key),
}


class Outcome(NamedTuple):
    run: Run
    printed: str


def sweep_to(outcome, place):
    """The model writes as much as its first demo does."""
    flags, is_right = OUTCOMES[outcome]
    asked = Counter()

    def reply(body):
        total = sum(map(int, re.findall(r"(\d+) \w+ pens", body["messages"][-1]["content"])[:3]))
        reasoning = demo_replies(body)[0].partition("The answer is")[0]
        asked[reasoning] += 1
        return f"{reasoning}The answer is {total + (not is_right(added_steps(body), asked[reasoning] - 1))}."

    sheet, printed = write_sheet(place / "pens.csv", 60), io.StringIO()
    home = patch.dict(os.environ, STEPDIAL_HOME=str(place / f"{outcome}-home"))
    with home, redirect_stdout(printed), Scripted(reply) as server:
        status = run_here(
            "sweep", sheet, *served(server, place / outcome), "--no-references", "--concurrency=1", *flags
        )
    assert status == (outcome == "incomplete")
    return Outcome(Run(place / outcome), printed.getvalue())


def edited(folder, change_result=None, change_answers=None):
    """`change_result` edits in place; `change_answers` gives the new rows, which the result then counts."""
    result = result_of(folder)
    if change_result:
        change_result(result)
    if change_answers:
        rows = list(change_answers(answers_of(folder)))
        (folder / "answers.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        counts = Counter((row["phase"], row["prompt"]) for row in rows)
        for row in result["prompts"]:
            row["replies"] = counts["search", row["name"]]
            if row["holdout"]:
                row["holdout"]["replies"] = counts["holdout", row["name"]]
    result["curve"] = [row for row in result["prompts"] if row["role"] == "length"]
    (folder / "result.json").write_text(json.dumps(result))
    return Run(folder)


def row_named(result, name):
    return next(row for row in result["prompts"] if row["name"] == name)


def shipped(result):
    return row_named(result, result["recommendation"]["name"])


def all_measures(result):
    return [measures for row in result["prompts"] for measures in (row, row["holdout"]) if measures]
