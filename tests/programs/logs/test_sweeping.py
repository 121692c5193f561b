"""Whole sweeps that start from a log."""

import json

import pytest

from sweeps import Run
from sweeps.report.own_file import own_file
from tests.loopback import Calls, _answer
from tests.planted import result_of
from tests.programs.logs.parcels import RULES, parcel, recorded, reply, request, tier
from tests.programs.logs.test_template import image, said, user
from tests.scripted import Scripted

SMALL = ("--search", 8, "--holdout", 24, "--steps", 0, "--styles", "answer", "--no-references", "--tolerance", 30)


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("sweeps.report.page.run_figures", lambda *_, **__: {})


@pytest.fixture
def server():
    """It always finds the tier, and reasons if the demos do."""

    def respond(body):
        asked = json.dumps(body["messages"][-1])
        return reply(asked) if "atlases together" in json.dumps(body) else f"Tier: {tier(asked)}"

    with Scripted(respond) as running:
        yield running


def in_production(n):
    """A request with earlier turns, an image and a setting of its own."""
    *prompt, asked = (body := request(n))["messages"]
    earlier = [user(f"This is customer {n}."), said("Go on.")] * (n % 2)
    content = [image(n), {"type": "text", "text": asked["content"]}] if n % 3 else asked["content"]
    return body | {"messages": [*prompt, *earlier, user(content)], "user": f"customer-{n}"}


def test_a_log_is_enough_from_the_sweep_to_the_test(stepdial, saved, server, tmp_path):
    logged, url = list(map(in_production, range(32))), f"{server.url}/chat/completions"
    log, out = saved(recorded(n, body, url) for n, body in enumerate(logged)), tmp_path / "run"
    printed = stepdial("sweep", log, "--goal", "cheapest", *SMALL, "--out", out)

    baseline = [body for body in server.requests if "atlases together" in json.dumps(body)]
    assert len(baseline) == 24 and all(body in logged for body in baseline)
    others = [body for body in server.requests if body not in baseline]
    rest = [{**body, "messages": body["messages"][5:]} for body in logged]
    assert len(others) == 32 and all({**body, "messages": body["messages"][5:]} in rest for body in others)
    assert result_of(out)["recommendation"]["basis"] == "proven"
    assert f"Change the request in your code to match {out / 'prompt/request.json'}." in printed
    assert "\n".join(own_file(Run(out)).diff).startswith("Message 3 (assistant):\n-The atlases together")
    shipped = json.loads((out / "prompt" / "messages.json").read_text())["messages"]
    assert [shipped[at]["content"] for at in (0, 2, -1)] == [RULES, "Tier: box", "Parcel: {{ parcel }}"]

    assert "on 24 questions" in " ".join(stepdial("test", out).split())
    assert all(body in others for body in server.requests[-24:])
    grown = saved([*(recorded(n, body, url) for n, body in enumerate(logged)), recorded(50, request(50, "Say OK."))])
    assert "on 24 questions" in " ".join(stepdial("test", out / "prompt", grown).split())

    answers = out / "answers.jsonl"
    answers.write_text(answers.read_text().replace('\\"user\\": \\"customer', '\\"model\\": \\"customer'))
    assert "cannot choose another model" in " ".join(stepdial("test", out, status=2).split())


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("https://api.openai.com/v1/chat/completions", "gpt-4o-mini at https://api.openai.com/v1"),
        ("/v1/chat/completions", "gpt-4o-mini at https://api.openai.com/v1"),
        ("http://localhost:8080/v1/chat/completions", "gpt-4o-mini at http://localhost:8080/v1"),
        ("https://gateway.example/v1/chat/completions", "add: --base-url https://gateway.example/v1"),
    ],
)
def test_the_log_says_where_the_model_is_unless_that_is_a_strangers_address(stepdial, saved, url, said):
    log = saved(recorded(n, url=url) for n in range(32))
    assert said in " ".join(stepdial("sweep", log, "--dry-run", status=2 * ("add:" in said)).split())


def test_check_shows_the_logged_answers(stepdial, saved):
    def answered(reply_to):
        body = {"model": "m", "messages": [{"role": "system", "content": "Think it through."}]}
        calls = (
            recorded(n, body | {"messages": [*body["messages"], user(parcel(n))]}, said=reply_to(n)) for n in range(20)
        )
        printed = stepdial("check", saved(calls), "--json")
        return json.loads(printed[: printed.rindex("\n}") + 2])

    found = answered(lambda n: reply(parcel(n)))
    assert (found["kind"], found["questions"][0]) == ("text", {"question": parcel(0), "answer": "box"})
    found = answered(lambda n: f"It weighs {n} kg with its box, so the answer is {n}.")
    assert (found["kind"], found["questions"][7]["answer"]) == ("number", "7")


def test_free_text_is_refused_until_something_can_score_it(stepdial, saved):
    def call(n):
        body = {"model": "gpt-4o", "messages": [{"role": "system", "content": "Write to the sender."}, user(parcel(n))]}
        return recorded(
            n, body, said=f"Thank you for your order. We have packed your {parcel(n)} and they go out today."
        )

    log = saved(map(call, range(40)))
    assert "--scorer judge:MODEL" in " ".join(stepdial("sweep", log, "--dry-run", status=2).split())
    assert "judge" in stepdial("sweep", log, "--dry-run", "--scorer", "judge:openai/gpt-4o-mini")


@pytest.mark.parametrize(("flags", "cause"), [(("--instruction", "x"), "Leave out --instruction"), ((), "mixes 2")])
def test_a_log_that_cannot_be_swept_as_asked_says_why(stepdial, saved, flags, cause):
    log = saved(recorded(n, request(n, ["Say what is inside, in one word or two.", RULES][n % 2])) for n in range(40))
    assert cause in " ".join(stepdial("sweep", log, *flags, status=2).split())


def test_no_logged_call_becomes_a_demo_and_the_efforts_below_the_logged_one_are_swept(stepdial, saved, tmp_path):
    def call(n):
        body = {"model": "m", "messages": [{"role": "system", "content": RULES}, user(parcel(n))]}
        return recorded(n, body | {"reasoning_effort": "medium"}, f"{server.url}/chat/completions")

    with Scripted(lambda body: reply(body["messages"][-1]["content"])) as server:
        stepdial("sweep", saved(map(call, range(40))), "--search", 8, "--holdout", 16, "--out", tmp_path / "run")
    assert {len(body["messages"]) for body in server.requests} == {2}
    assert {body["reasoning_effort"] for body in server.requests} == {"low", "medium"}
    assert any(body["messages"][0]["content"] != RULES for body in server.requests)


def swept(stepdial, saved, tmp_path, respond, logged, *flags, status=0, **settings):
    """The result of sweeping a log whose replies are `logged(n)`. `respond` is told whether the demos reason."""

    def answer(body):
        number = int(body["messages"][-1]["content"].split()[-3]) - 1
        return respond(number, "atlases together" in json.dumps(body))

    with Scripted(answer) as server:
        url = f"{server.url}/chat/completions"
        responses = (_answer("chat", request(n), logged(n)) for n in range(72))
        calls = (recorded(n, request(n) | settings, url) | {"response": each} for n, each in enumerate(responses))
        sizes = ("--search", 12, "--holdout", 60, "--tolerance", 15, "--goal", "cheapest")
        stepdial("sweep", saved(calls), *SMALL, *sizes, *flags, "--out", tmp_path / "run", status=status)
    return result_of(tmp_path / "run")


def as_demos_do(n, reasons):
    return reply(parcel(n)) if reasons else f"Tier: {tier(parcel(n))}"


@pytest.mark.parametrize(("tool", "basis"), [("weigh", "proven"), ("discard", "unchanged")])
def test_a_call_of_a_tool_is_an_answer(stepdial, saved, tmp_path, tool, basis):
    def respond(n, reasons):
        return as_demos_do(n, reasons) if n % 3 else Calls("weigh" if reasons else tool, {"parcel": n})

    tools = [{"type": "function", "function": {"name": name}} for name in {"weigh", tool}]
    result = swept(stepdial, saved, tmp_path, respond, lambda n: respond(n, True), tools=tools)
    assert (result["recommendation"]["basis"], result["holdout"]["n"]) == (basis, 60)


def test_a_stale_log_is_no_reason_to_refuse_a_prompt_that_answers_as_the_baseline_does_today(stepdial, saved, tmp_path):
    def logged(n):
        return reply(parcel(n)) if n % 2 else "It was different then, as the rule was.\nTier: pouch"

    assert swept(stepdial, saved, tmp_path, as_demos_do, logged, temperature=1)["recommendation"]["basis"] == "proven"


def test_a_scorer_that_fails_everything_stops_the_sweep(stepdial, saved, tmp_path):
    (tmp_path / "never.py").write_text("def score(example, prediction):\n    return 'BOX' in prediction.answer")
    flags = ("--scorer", f"{tmp_path}/never.py:score", "--search", 48, "--holdout", 24, "--exhaustive")
    result = swept(stepdial, saved, tmp_path, as_demos_do, lambda n: reply(parcel(n)), *flags, status=1)
    assert result["stopped_by"] == "wrong_replies"


@pytest.mark.parametrize(("note", "basis"), [("It is on its way to you.", "proven"), ("", "unchanged")])
def test_a_field_of_free_text_must_not_go_empty(stepdial, saved, tmp_path, note, basis):
    def said(n, is_brief=False):
        long = "Thank you for your order, which we have packed and will send out today."
        reasoning = "" if is_brief else "I multiplied the count by the weight."
        return json.dumps({"reasoning": reasoning, "answer": tier(parcel(n)), "reply": note if is_brief else long})

    def respond(body):
        system, asked = (message["content"] for message in body["messages"])
        return said(int(asked.split()[-3]) - 1, system != RULES)

    with Scripted(respond) as server:
        bodies = (request(n) | {"messages": [request(n)["messages"][at] for at in (0, -1)]} for n in range(48))
        url = f"{server.url}/chat/completions"
        calls = (recorded(n, body, url) | {"response": _answer("chat", body, said(n))} for n, body in enumerate(bodies))
        log = saved(calls)
        stepdial("sweep", log, *SMALL, "--holdout", 40, "--hints", "50%", "--price", "1,8", "--out", tmp_path / "run")
    result = result_of(tmp_path / "run")
    assert result["recommendation"]["basis"] == basis
    assert any('"reply" is free text' in warning for warning in result["warnings"]) == bool(note)


def test_a_changed_field_is_shown_by_an_example(stepdial, saved, tmp_path):
    def written(n, reasons):
        return f"{'I multiplied the count by the weight. ' * 3 * reasons}\nTotal: {n}{' (by van)' * (not reasons)}"

    demos = [user("Parcel: 3 atlases of 4 kg each"), said("The atlases together are 3 * 4 = 12.\nTotal: 12")]
    bodies = [request(n) | {"messages": [*demos, user(f"Parcel: {parcel(n)}")]} for n in range(40)]

    def respond(body):
        return written(int(body["messages"][-1]["content"].split()[-3]) - 1, "together" in json.dumps(body))

    with Scripted(respond) as server:
        log = saved(
            recorded(n, body, f"{server.url}/chat/completions", written(n, True)) for n, body in enumerate(bodies)
        )
        stepdial("sweep", log, *SMALL, "--out", tmp_path / "run")
    result = result_of(tmp_path / "run")
    assert result["recommendation"]["basis"] == "unchanged"
    assert any('changes "Total"' in warning and "(by van" in warning for warning in result["warnings"])


def test_the_logged_length_is_not_called_best_for_agreeing_with_itself(stepdial, saved, tmp_path):
    # Every other logged answer is one that the model no longer gives, at any length.
    stale = {"box": "It is heavy.\nTier: pallet", "pallet": "It is light.\nTier: box"}
    with Scripted(lambda body: reply(json.dumps(body["messages"][-1]))) as server:
        url = f"{server.url}/chat/completions"
        log = saved(recorded(n, url=url, said=stale[tier(parcel(n))] if n % 2 else None) for n in range(60))
        flags = ("--steps=0,2", "--writer=template", "--no-references", "--exhaustive", "--search", 40, "--holdout", 10)
        stepdial("sweep", log, "--goal", "cheapest", *flags, "--out", tmp_path / "run")
    assert result_of(tmp_path / "run")["optimum"]["steps"] is None
