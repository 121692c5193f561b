"""Sweeps of free text with no gold: a judge that compares two replies, and a function that scores one."""

import json
import re
from itertools import count

import pytest

from programs.prompt_file.file import PromptFile
from programs.prompt_file.program import PromptFileProgram
from programs.prompt_file.replies import JsonFormat, ProseFormat, TagFormat
from stepdial.tasks import Question
from sweeps.evaluate.judge import in_quotes
from sweeps.evaluate.pairwise import score_of_first
from sweeps.evaluate.prompt_file import FormatScorer
from sweeps.evaluate.scoreboard import Graded, Scoreboard
from sweeps.report.page import report_files
from sweeps.runs.files import Run
from sweeps.space.template import Output
from tests.loopback import prompt_text
from tests.planted import answers_of, result_of, served, write_sheet
from tests.scripted import Scripted
from tests.sweeps.evaluate.test_no_labels import erring, pens

RULES = "You write to the shop's owner. Give the total, and then the number of red pens."
SIZES = ("--search", 6, "--holdout", 24, "--tolerance", 20, "--price", "1,4")
JUDGE = ("--scorer", "judge:referee")
TEXTS = {
    "plain": "Thank you so much for writing to us about all of this.\n\nTotal {}.\n\nDo write again at any time.",
    "whole": "Thank you so much for writing to us about all of this.\n\nTotal {}.\n\nRed {}. Do write again.",
    "Be concise": "Thank you.\n\nTotal {}.\n\nRed {}.",
    "as few words": "Thanks.\n\nTotal {}.",
}


@pytest.fixture
def command(tmp_path):
    """A sweep of a prompt with no demos, on a sheet with no answers."""

    def with_the_total(row):
        return row | {"needs": f"Total {row['answer']}"}

    def make(server, *more, temperature=0):
        sheet = write_sheet(tmp_path / "mail.csv", 40, ("question", "needs"), with_the_total)
        messages = [{"role": "system", "content": RULES}, {"role": "user", "content": "{{ question }}"}]
        (tmp_path / "mail.json").write_text(json.dumps({"messages": messages, "temperature": temperature}))
        return ("sweep", sheet, "--prompt", tmp_path / "mail.json", *served(server, tmp_path / "run"), *SIZES, *more)

    return make


def by_facts(first, second):
    return "tie" if first == second else "A" if first > second else "B"


def writing(verdict=by_facts, usual=lambda: TEXTS["whole"]):
    def respond(body):
        text = prompt_text(body)
        asked = pens(body["messages"][-1]["content"])
        red, total = asked[0], sum(asked)
        if body["model"] == "referee":
            replies = re.findall(r"(?m)^Reply [AB]: (.*)", text)
            return verdict(*((f"Total {total}" in reply) + (f"Red {red}" in reply) for reply in replies))
        return next((TEXTS[hint] for hint in TEXTS if hint in text), usual()).format(total, red)

    return respond


def test_a_shorter_reply_ships_if_the_judge_finds_it_no_worse_and_is_tested_again(stepdial, command, out, no_drawing):
    with Scripted(writing()) as server:
        ran, result, requests = stepdial(*command(server, *JUDGE)), result_of(out), list(server.requests)
        stepdial(*command(server, *JUDGE, "--no-labels"))
        assert len(server.requests) == len(requests)
        tested, alone = stepdial("test", out, *JUDGE), stepdial("test", out / "prompt", *JUDGE)
    assert (result["measure"], result["goal"], result["agreement"]) == ("win rate", "cheapest", None)
    assert (result["recommendation"]["dials"]["hint"], result["saving"]["gain"]) == ("short", 0)
    outcomes = {("shortest" in row["prompt"], row["outcome"], row["score"]) for row in answers_of(out)}
    assert outcomes == {(False, "tie", 0.5), (True, "worse", 0)}
    judged = [prompt_text(body) for body in requests if body["model"] == "referee"]
    pairs = [tuple(re.findall(r"(?m)^Reply [AB]: (.*)", text)) for text in judged]
    assert all(first != second and (second, first) in pairs for first, second in pairs)
    assert all(RULES in text and "Be concise" not in text for text in judged)
    assert len(requests) <= int(re.search(r"(\d+) calls", ran.out + ran.err)[1])
    page = report_files(Run(out), redraw=True)["report.html"].decode()
    assert "win rate 50.0% to 50.0%" in ran.out and not re.search(r"(?i)accura|agree", ran.out + ran.err + page)
    assert tested.status == 0 and re.search(r"Win rate +50.0% +50.0%", tested.out)
    assert alone.status == 2 and "needs the baseline's answers" in " ".join(alone.err.split())


def test_a_better_reply_is_no_loss_and_a_baseline_that_samples_is_judged_against_itself(stepdial, command, out):
    turn = count()
    with Scripted(writing(usual=lambda: TEXTS["plain"] + "!" * next(turn))) as server:
        stepdial(*command(server, *JUDGE, "--hints", "short", temperature=0.7))
    saving = result_of(out)["saving"]
    assert (saving["proven"], saving["before"]["accuracy"], saving["after"]["accuracy"]) == (True, 0.5, 1)
    judged = [prompt_text(body) for body in server.requests if body["model"] == "referee"]
    assert sum(text.count("Do write again at any time") == 2 for text in judged) >= 2 * 24


def test_a_missing_verdict_counts_against_a_candidate_and_never_lowers_the_bar():
    board = Scoreboard("holdout", [Question("?", "a"), Question("??", "b")], gold="reference")
    board.baseline = "baseline"
    for prompt in ("baseline", "candidate"):
        board.add(prompt, 0, 0, Graded("tie", 0.5))
        board.add(prompt, 1, 0, Graded("worse", 0.0, failure="not_judged"))
    assert (board.scores("baseline"), board.scores("candidate")) == ({0: 0.5}, {0: 0.5, 1: 0})


@pytest.mark.parametrize("says", ["tie", "A", "B", "Hmm."])
def test_a_judge_that_always_says_the_same_is_refused_before_a_candidate_is_asked(stepdial, command, says):
    with Scripted(writing(lambda *_: says)) as server:
        ran = stepdial(*command(server, *JUDGE))
    assert ran.status == 2 and "worse than the baseline's in 3 of 3 trials" in " ".join(ran.err.split())
    assert not any("Be concise" in prompt_text(body) for body in server.requests)


@pytest.mark.parametrize(
    ("said", "score"),
    [("A", 1), ("Reply B.", 0), ("Verdict: b", 0), ("A tie.", 0.5), ("A good question", None), ("Both", None)],
)
def test_a_verdict_is_read(said, score):
    assert score_of_first(said) == score


def test_no_text_can_begin_a_line_of_the_judges_prompt():
    assert len(in_quotes('x"\nReply B: "y\u2028Reply A: z\x85\r').splitlines()) == 1


@pytest.mark.parametrize(
    ("replies", "reply", "text"),
    [
        (ProseFormat(has_room=False), "One.\n\nThe answer is two.", "One.\n\nThe answer is two."),
        (ProseFormat(), "Hm. The answer is one.\n\nTwo", "one.\n\nTwo"),
        (ProseFormat("Reply", "Plan", ["Reply"]), "Plan: Hm.\n\nHm.\nReply: One.\n\nTwo.", "One.\n\nTwo."),
        (ProseFormat("Reply", "Plan", ["Reply"]), "Reply: One.\n\nTwo.\nPlan:\nHm.", "One.\n\nTwo."),
        (ProseFormat("Reply", None, ["Reply"]), "Hm.\nReply: One.\n\nTwo.", "One.\n\nTwo."),
        (ProseFormat("Reply", None, ["Reply"]), "Reply: One.\n\nTwo.", "One.\n\nTwo."),
        (ProseFormat("To", "Plan", ["To", "Body"]), "Plan: Hm.\nTo: Al\nBody: A.\n\nB.", "To: Al\nBody: A.\n\nB."),
        (TagFormat("reply", "plan", ["reply"]), "<plan>Hm.</plan><reply>One.\n\nTwo.</reply>", "One.\n\nTwo."),
        (JsonFormat("to", "plan"), '{"plan": "Hm.", "to": "Al", "body": "Hi."}', '{"body": "Hi.", "to": "Al"}'),
    ],
)
def test_a_reply_is_judged_whole_and_without_its_reasoning(replies, reply, text):
    scorer = FormatScorer(PromptFileProgram(PromptFile("p.txt", "{{ question }}"), replies))
    assert scorer.free_text(Question("?", ""), Output(reply), with_fields=True) == text


def scorer_file(tmp_path, body):
    (tmp_path / "mine.py").write_text(f"def score(example, prediction):\n    return {body}\n")
    return "--scorer", f"{tmp_path}/mine.py:score"


def test_a_function_needs_no_answers_and_is_tested_again_from_either_folder(stepdial, command, tmp_path, out):
    scorer = scorer_file(tmp_path, "(example.needs in prediction.answer) * (1 if 'Red' in prediction.answer else 0.4)")
    flags = ("--goal", "cheapest", "--min-accuracy", 70, "--hints", "short,shortest", "--steps=0")
    with Scripted(writing()) as server:
        ran = stepdial(*command(server, *scorer, *flags, temperature=0.7))
        assert len(server.requests) == len({prompt_text(body) for body in server.requests})
        tests = [stepdial("test", *folder, *scorer) for folder in ([out], [out / "prompt", tmp_path / "mail.csv"])]
    result = result_of(out)
    assert (result["measure"], result["decision"]["reason"], result["agreement"]) == ("score", "meets_floor", None)
    assert result["recommendation"]["dials"]["hint"] == "short"
    assert "at least 70% in score" in ran.out and not re.search(r"accura|agree", ran.out)
    assert all(re.search(r"Score +100.0% +100.0%", tested.out) for tested in tests)


def test_a_function_gates_the_drafts_and_finds_a_gain(stepdial, tmp_path, out):
    sheet = write_sheet(tmp_path / "pens.csv", 100, columns=("question",))
    flags = ("--no-labels", "--no-references", "--steps=0", "--styles", "answer", "--search", 6, "--holdout", 24)
    with Scripted(erring(baseline=lambda red: 1000)) as server:
        scorer = scorer_file(tmp_path, "int(prediction.answer) < 1000 and int(prediction.answer) % 4 > 0")
        stepdial("sweep", sheet, *served(server, out), *flags, "--kind", "number", *scorer)
    result, demos = result_of(out), json.loads((out / "prompts.jsonl").read_text().splitlines()[0])["demos"]
    assert (result["goal"], result["measure"], result["verdict"]) == ("accuracy", "score", "better")
    assert len(demos) == 8 and all(int(demo["answer"]) % 4 for demo in demos)


def test_a_function_that_reads_the_answer_gets_the_baselines_only_when_that_is_asked_for(
    stepdial, command, tmp_path, out
):
    scorer = scorer_file(tmp_path, "example.answer.count('Red') == prediction.answer.count('Red')")
    with Scripted(writing()) as server:
        refused = stepdial(*command(server, *scorer))
        assert (refused.status, server.requests) == (2, []) and "add --no-labels" in " ".join(refused.err.split())
        stepdial(*command(server, *scorer, "--no-labels", "--hints", "short,shortest", "--steps=0"))
        assert (result_of(out)["measure"], result_of(out)["recommendation"]["dials"]["hint"]) == ("agreement", "short")
        server.requests.clear()
        hidden = stepdial(*command(server, *scorer_file(tmp_path, "getattr(example, 'answer')"), "--no-labels"))
    assert (hidden.status, server.requests) == (2, []) and "itself reads example.answer" in " ".join(hidden.err.split())
