"""Sweeps from logged replies, of a baseline that agrees with its log on some 85% of the questions."""

import json
import random
import re
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from programs.prompt_file.opening import open_prompt
from programs.prompt_file.passthrough import Passthrough
from stepdial.models.store import Record
from stepdial.tasks import Question, SheetOptions, load_task
from sweeps.callback import Callback
from sweeps.evaluate.choice import with_scoring
from sweeps.evaluate.pairwise import task_teller
from sweeps.evaluate.prompt_file import prompt_file_task
from sweeps.settings import Settings
from sweeps.space.dials.style import Styles
from sweeps.sweep import plan_of, sweep
from tests.loopback import prompt_text
from tests.planted import demo_replies, problem, write_sheet
from tests.scripted import Scripted
from tests.sweeps.evaluate.test_no_labels import pens

WORKING = "I count the red pens, which takes a while.\nThen I add the others to them, one by one.\n"


def logged_task(folder, rows, scorer=None, temperature=0):
    demo = problem(9000)
    turns = [demo["question"], f"{demo['rationale']}\nThe answer is {demo['answer']}.", "{{ question }}"]
    messages = [
        {"role": role, "content": text} for role, text in zip(("user", "assistant", "user"), turns, strict=True)
    ]
    (folder / "p.json").write_text(json.dumps({"messages": messages, "temperature": temperature}))
    sheet = SheetOptions(no_labels=True, kind="number").with_variables(["question"])
    questions = load_task(write_sheet(folder / "log.csv", rows, columns=("question",)), sheet)
    logged = {
        row.id: Record(f"{WORKING}The answer is {sum(pens(row.text))}.", "stop", prompt_tokens=90, reply_tokens=22)
        for row in questions.questions
    }
    return with_scoring(
        replace(prompt_file_task(questions, open_prompt(folder / "p.json")), logged=logged),
        scorer=scorer,
        no_labels=True,
    )


def settings_for(server, out, **sizes):
    place = {"model": "planted", "base_urls": (server.url,), "writer": "template", "out": out}
    return Settings(dials=(Styles(["answer"]),), steps=(0,), references=False, goal="cheapest", **place, **sizes)


def reasons(body):
    return any("\n" in demo for demo in demo_replies(body))


def drifted(loss):
    def respond(body):
        counts = pens(body["messages"][-1]["content"])
        is_off = random.Random(counts[0]).random() < 0.15 + loss * (not reasons(body))
        return f"{WORKING * reasons(body)}The answer is {sum(counts) + is_off}."

    return respond


class Progress(Callback):
    done = expected = 0

    def expect(self, replies_left):
        self.expected = self.done + replies_left

    def advance(self, replayed):
        self.done += 1


@pytest.mark.parametrize(("loss", "ships"), [(0, True), (0.25, False)])
def test_the_baseline_is_bought_once_a_held_out_question_and_sets_the_bar(tmp_path, out, loss, ships):
    task, progress = logged_task(tmp_path, 100), Progress()
    with Scripted(drifted(loss)) as server:
        settings = settings_for(server, out, search=30, holdout=60, tolerance=8)
        planned = plan_of(task, settings, Callback()).sizing.load.calls
        finished = sweep(task, settings, progress)
    result, found = finished.result, finished.findings
    bought = Counter(body["messages"][-1]["content"] for body in server.requests if reasons(body))
    assert bought == Counter(question.text for question in found.holdout.questions)
    assert result.spent.calls == len(server.requests) <= planned == 30 + 2 * 60 and progress.done == progress.expected
    assert (finished.changes_the_prompt, 0.75 < result.agreement.with_itself < 0.95) == (ships, True)
    assert "asked afresh, and agrees with its logged replies" in result.agreement.sentences[0]
    assert (out / "disagreements.csv").exists() != ships
    baseline, cheaper = found.search_cards().values()
    assert -0.1 < cheaper.gain_over(baseline).value < 0


@pytest.mark.parametrize(("scorer", "measure"), [("judge:referee", "win rate"), ("{}/mine.py:even", "score")])
def test_a_scorer_buys_no_more_of_a_logged_baseline_that_samples(tmp_path, out, scorer, measure):
    def respond(body):
        if body["model"] != "referee":
            return drifted(0)(body)
        text = prompt_text(body)
        first, second = (said == str(sum(pens(text))) for said in re.findall(r'(?m)^Reply [AB]: "(.*)"', text))
        return "tie" if first == second else "A" if first else "B"

    (tmp_path / "mine.py").write_text("def even(example, prediction):\n    return int(prediction.answer) % 2 == 0")
    task = logged_task(tmp_path, 40, scorer.format(tmp_path), temperature=0.7)
    with Scripted(respond) as server:
        finished = sweep(task, settings_for(server, out, search=6, holdout=24, tolerance=20), Callback())
    assert sum(map(reasons, server.requests)) == 24
    assert (finished.result.measure, finished.result.saving.proven) == (measure, True)
    assert not any("9100 red pens" in prompt_text(body) for body in server.requests if body["model"] == "referee")


def test_the_judge_sees_earlier_turns_and_no_encoded_file(tmp_path):
    template = logged_task(tmp_path, 20).template
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 5000}}
    passed = Passthrough([{"role": "user", "content": "I said so before."}], parts=[{"text": None}, image])
    question = Question("Why?", "", fields={"question": "Why?", **passed.as_cell()})
    told = task_teller(template, SimpleNamespace(in_process=False, name="m", served_as="m"))(question)
    assert told.index("I said so before.") < told.index("Why?") < told.index("not shown") < len(told) < 300
