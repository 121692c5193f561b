"""--scorer and --by, and the calls that a metric makes."""

import json
import re

import dspy
import pytest

from stepdial.errors import BadInput
from stepdial.tasks import Question
from sweeps import StepSweep
from sweeps.evaluate.choice import scorer_to_reuse
from sweeps.evaluate.scoreboard import Scoreboard
from sweeps.findings.breakdown import Breakdown
from sweeps.goals.scorecard import Scorecard
from sweeps.report.page import report_files
from sweeps.runs.files import Run
from tests.loopback import Fault, prompt_text
from tests.planted import answers_of, result_of, served, write_sheet
from tests.scripted import Scripted
from tests.sweeps.evaluate.test_no_labels import erring, pens
from tests.sweeps.optimizer import scripted

FLAGS = ("--goal", "cheapest", "--no-references", "--steps=0", "--styles", "answer", "--price", "1,4")
SMALL = (*FLAGS, "--search", 4, "--holdout", 12)


@pytest.fixture
def wordy(tmp_path):
    return write_sheet(tmp_path / "wordy.csv", 40, change=lambda row: row | {"answer": f"{row['answer']} pens in all"})


def with_a_judge(verdict):
    def respond(body):
        text = prompt_text(body)
        if body["model"] == "referee":
            return verdict(pens(text)[0], *re.findall(r'(?m)^(?:Reference|Answer): "\D*(\d+)', text))
        counts = pens(body["messages"][-1]["content"])
        return f"I count them with care.\nThe answer is a total of {sum(counts) + (counts[0] % 4 == 0)}; no more."

    return respond


def judged(server, out, wordy, *more):
    demos = out.parent / "demos.json"
    demo = {"question": "What is 1 and 1?", "rationale": "I take one. I add one. That makes two.", "answer": "two"}
    demos.write_text(json.dumps([demo, demo | {"question": "What is one and one?"}]))
    flags = ("--kind", "text", "--demos", demos, "--scorer", "judge:referee")
    return ("sweep", wordy, *served(server, out), *SMALL, *flags, *more)


def test_a_judge_sees_no_reasoning_is_stored_and_is_no_part_of_the_serving_cost(stepdial, wordy, out):
    def verdict(red, gold, answer):
        if red % 7 == 1:
            raise Fault("content_filter")
        return "Hard to say, really." if red % 7 == 2 else "Yes." if gold == answer else "no"

    with Scripted(with_a_judge(verdict)) as server:
        stepdial(*judged(server, out, wordy))
        result, sent = result_of(out), len(server.requests)
        stepdial(*judged(server, out, wordy))
        assert (result_of(out), len(server.requests)) == (result, sent)
        assert stepdial(*judged(server, out, wordy)[:-2]).status == 2
    asked = [prompt_text(body) for body in server.requests if body["model"] == "referee"]
    assert asked[6:] and all("; no more" in text and "with care" not in text for text in asked[6:])
    assert result["spent"]["calls"] >= server.answered > sent - len(asked)
    for row in answers_of(out):
        red = pens(row["question"])[0]
        if red % 7 in (1, 2):
            assert (row["score"], row["failure"]) == (None if red % 7 == 1 else 0, "not_judged")
        else:
            assert (row["score"], row["reply_tokens"]) == (float(red % 4 != 0), len(row["reply"].split()))
    assert any("judge" in warning for warning in result["warnings"])
    assert (
        json.loads((out / "prompt/about.json").read_text())["scorer"] == result["settings"]["scorer"] == "judge:referee"
    )


def test_a_judge_is_forecast_and_one_that_never_grades_stops_the_sweep(stepdial, wordy, out):
    with Scripted(with_a_judge(lambda *_: "Hmm.")) as server:
        plans = [stepdial(*judged(server, out, wordy)[:end], "--dry-run").out for end in (-2, None)]
        assert not server.requests
        ran = stepdial(*judged(server, out, wordy))
    without, with_it = (int(re.search(r"(\d+) calls", plan)[1]) for plan in plans)
    assert with_it == 2 * without + 6
    assert ran.status == 2 and "did not accept the gold answer" in " ".join(ran.err.split())


@pytest.mark.parametrize(("says", "fault"), [("Yes.", "accepted another row's"), ("No.", "did not accept the gold")])
def test_a_judge_that_always_says_the_same_is_refused_before_any_question_is_asked(stepdial, wordy, out, says, fault):
    with Scripted(with_a_judge(lambda *_: says)) as server:
        ran = stepdial(*judged(server, out, wordy))
    assert ran.status == 2 and fault in " ".join(ran.err.split())
    assert {body["model"] for body in server.requests} == {"referee"}


def test_a_judge_that_says_partly_makes_no_wrong_answer_vanish(stepdial, wordy, out):
    def verdict(red, gold, answer):
        return "Partly." if abs(int(gold) - int(answer)) == 1 else "Yes." if gold == answer else "No."

    def respond(body):
        if body["model"] == "referee":
            return with_a_judge(verdict)(body)
        return f"The answer is {sum(pens(body['messages'][-1]['content'])) + 1} or so."

    with Scripted(respond) as server:
        ran = stepdial(*judged(server, out, wordy))
    assert not ran.status and result_of(out)["saving"]["after"]["accuracy"] == 0


def test_a_cap_that_stops_a_judge_stops_the_sweep(stepdial, tmp_path, out):
    (tmp_path / "greedy.py").write_text(
        "import dspy\n"
        "def score(example, prediction):\n"
        "    for number in range(5 * (prediction.reasoning != prediction.answer != '' != prediction.reasoning)):\n"
        "        try:\n"
        "            dspy.settings.lm(f'{number}: {example.question}')\n"
        "        except Exception:\n"
        "            return 0\n"
        "    return 1\n"
    )
    with Scripted(erring()) as server:
        flags = ("--scorer", f"{tmp_path}/greedy.py:score", "--max-calls", 60)
        stepdial("sweep", write_sheet(tmp_path / "pens.csv", 40), *served(server, out), *SMALL, *flags)
    assert (result_of(out)["stopped_by"], server.answered) == ("calls", 60)
    assert {row["score"] for row in answers_of(out)} == {1}


def test_a_function_reads_the_row_and_a_group_that_loses_is_named(stepdial, tmp_path, out, no_drawing):
    def with_shelf(row):
        return row | {"Shelf": "<b>rare" if pens(row["question"])[0] % 5 == 0 else "common", "worth": 0.75}

    sheet = write_sheet(tmp_path / "pens.csv", 90, ("question", "rationale", "answer", "Shelf", "worth"), with_shelf)
    (tmp_path / "mine.py").write_text(
        "def score(row, reply):\n    return float(row.worth) * (reply.answer == row.answer)"
    )
    with Scripted(erring(lambda red: red % 5 in (1, 2), lambda red: red % 5 == 0)) as server:
        flags = ("--scorer", f"{tmp_path}/mine.py:score", "--by", "shelf", "--search", 8, "--holdout", 64)
        ran = stepdial("sweep", sheet, *served(server, out), *FLAGS, *flags, "--tolerance", 10)
    result = result_of(out)
    common, rare = result["breakdown"]["groups"]
    assert (result["measure"], result["settings"]["scorer"]) == ("score", "mine.py:score")
    assert (rare["before"], rare["after"], rare["gain"], rare["loses"]) == (0.75, 0, -0.75, True)
    assert (common["after"], common["loses"], common["n"] + rare["n"]) == (0.75, False, result["holdout"]["n"])
    assert result["breakdown"]["confidence"] == 0.975
    assert 'loses where Shelf is "<b>rare"' in ran.out and re.search(r"<b>rare +\d+ +75.0% +0.0% +-75.0", ran.out)
    page = report_files(Run(out), redraw=True)["report.html"].decode()
    assert "<bdi>&lt;b&gt;rare</bdi>" in page and "<b>rare" not in page


def test_a_loss_that_one_of_many_groups_could_show_by_chance_is_no_loss():
    baseline = Scorecard("0", dict.fromkeys(range(400), 1.0))
    card = Scorecard("notes", {place: float(place >= 7) for place in range(400)})

    def groups(last):
        questions = [Question(str(place), "1", fields={"g": f"g{min(place // 20, last)}"}) for place in range(400)]
        return Breakdown(Scoreboard("holdout", questions), None, "g", 0.02, None).parts(None, card, baseline)

    assert [group.name for group in groups(1) if group.loses] == ["g0"]
    assert len(groups(19)) == 20 and not any(group.loses for group in groups(19))


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("def score(:", (), "SyntaxError"),
        ("def other(a, b): return 1", (), "It defines other"),
        ("def score(a): return 1", (), "must take"),
        ("def score(a, b): return 85", (), "from 0 to 1"),
        ("def score(a, b): return a.topic", (), "The example has question, rationale, answer"),
        ("import dspy\ndef score(a, b): return dspy.LM('x/y', api_base=URL)('Hi')", (), "escape the caps"),
        ("", ("--scorer", "exact"), "FILE.py:FUNCTION or judge:MODEL"),
        ("def score(a, b): return 1", ("--by", "topic"), '"question", "rationale", "answer"'),
    ],
)
def test_bad_scoring_is_refused_before_any_call(stepdial, tmp_path, out, source, flags, message):
    with Scripted(erring()) as server:
        (tmp_path / "mine.py").write_text(source.replace("URL", repr(server.url)))
        sheet, scorer = write_sheet(tmp_path / "pens.csv", 40), f"{tmp_path}/mine.py:score"
        ran = stepdial("sweep", sheet, *served(server, out), *SMALL, "--scorer", scorer, *flags)
    assert (ran.status, server.requests) == (2, []) and message in " ".join(ran.err.split())


def test_a_folder_names_neither_a_judge_to_ask_nor_a_file_to_run():
    with pytest.raises(BadInput, match="--scorer judge:referee"):
        scorer_to_reuse("judge:referee", None)
    assert scorer_to_reuse("mine.py:score", "lib/mine.py:score") == "lib/mine.py:score"
    with pytest.raises(BadInput, match="--scorer"):
        scorer_to_reuse("mine.py:score", None)


class Panel(dspy.Module):
    def __init__(self, server):
        self.configured, self.bound = (dspy.Predict("question -> tidy") for _ in range(2))
        self.bound.set_lm(scripted.served(server, "bound"))
        self.held, self.url = scripted.served(server, "held"), server.url

    def forward(self, example, prediction, trace=None):
        self.configured(question=example.question)
        self.bound(question=example.question)
        with dspy.context(lm=dspy.LM("hosted_vllm/made", api_base=self.url, cache=False)):
            self.configured(question=example.question)
        self.held(example.question)
        return scripted.right(example, prediction)


def test_every_call_of_a_dspy_metric_is_stored_and_counted(tmp_path, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "true")
    with Scripted(scripted.respond) as server, dspy.context(lm=scripted.served(server)):
        sizes = {"steps": [0, 2], "search": 2, "holdout": 2, "references": False, "writer": "template"}
        optimizer = StepSweep(Panel(server), out=tmp_path / "run", **sizes)
        for _ in range(2):
            optimizer.compile(
                dspy.ChainOfThought("question -> answer"), trainset=scripted.examples(reasoning="reasoning")
            )
    assert {body["model"] for body in server.requests} == {"scripted", "bound", "held", "made"}
    assert optimizer.result.data["spent"]["calls"] == server.answered == 12 + 4 * 4


def test_a_judged_prompt_is_tested_again_by_its_judge(stepdial, wordy, out):
    with Scripted(with_a_judge(lambda _, gold, answer: "yes" if gold == answer else "no")) as server:
        stepdial(*judged(server, out, wordy))
        server.requests.clear()
        judge = ("--scorer", "judge:referee")
        assert "add: --scorer judge:referee" in stepdial("test", out).err and not server.requests
        done = stepdial("test", out, *judge)
        assert (done.status, "the change is +0.0 points on 12 questions" in done.out) == (0, True)
        assert sum(body["model"] == "referee" for body in server.requests) == 12 + 6
        assert "needs 30 calls" in stepdial("test", out, *judge, "--max-calls", 12).err


def test_a_prompt_that_a_function_scored_is_tested_only_when_that_function_is_named(stepdial, sheet, out, tmp_path):
    (tmp_path / "mine.py").write_text("def half(example, prediction):\n    return 0.5\n")
    scorer = ("--scorer", f"{tmp_path / 'mine.py'}:half")
    with Scripted(with_a_judge(None)) as server:
        stepdial("sweep", sheet, *served(server, out), *SMALL, *scorer)
        server.requests.clear()
        assert "--scorer FILE.py:FUNCTION" in stepdial("test", out).err
        assert not server.requests
        assert re.search(r"Score +50.0% +50.0%", stepdial("test", out, *scorer).out)
