"""A dial is one class: nothing else in the sweep needs to know of it."""

import json
from dataclasses import replace

from stepdial.tasks import load_task
from sweeps.callback import Callback
from sweeps.evaluate.task import few_shot_task
from sweeps.settings import Settings
from sweeps.space.candidate import Candidate
from sweeps.space.dial import Dial
from sweeps.sweep import sweep
from tests.loopback import prompt_text
from tests.planted import planted, result_of, trials_of
from tests.scripted import Scripted


class Manners(Dial[str]):
    name = "manners"

    def apply(self, value, parts, writers):
        return replace(parts, hint=f"{value}.")


def test_a_toy_dial_is_swept_tested_shipped_and_resumed(sheet, out):
    def respond(body):
        return planted(lambda steps: 0.95 if "Please." in prompt_text(body) else 0.4)(body)

    with Scripted(respond) as server:
        sizes = {"steps": (2,), "search": 30, "holdout": 40, "mixes": 0, "references": False, "out": out}
        dials = (Manners(["Now", "Please"]),)
        settings = Settings(model="planted", base_urls=(server.url,), writer="template", dials=dials, **sizes)
        sweep(few_shot_task(load_task(sheet)), settings, Callback())
        result, calls = result_of(out), server.answered
        sweep(few_shot_task(load_task(sheet)), settings, Callback())
    assert (result_of(out), server.answered) == (result, calls)
    assert [row["name"] for row in result["prompts"]] == ["0", "+2", "manners=Now", "manners=Please"]
    assert (result["verdict"], result["recommendation"]["dials"]) == ("better", {"manners": "Please"})
    assert [row["steps"] for row in result["curve"]] == [0, 2]
    assert trials_of(out)[result["best"]["trial"]].params == {"steps": 0, "manners": "Please"}
    assert json.loads((out / "prompt/messages.json").read_text())["messages"][0]["content"].endswith("Please.")


def test_a_candidate_is_a_value():
    candidate = Candidate(steps=2, style=None) | {"shots": 0}
    assert candidate == Candidate(shots=0, steps=2) != Candidate(steps=2)
    assert len({candidate, Candidate(shots=0, steps=2)}) == 1
