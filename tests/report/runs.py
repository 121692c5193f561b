"""Runs to report on: one real sweep full of HTML, and ways to change a copy of it."""

import json
from collections import Counter

from sweeps.runs.files import Run
from tests.planted import answers_of, planted, result_of, run_here, served, write_sheet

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
