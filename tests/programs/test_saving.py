import asyncio
import json
import subprocess
import sys

import dspy
import pytest

from programs import FewShotCoT, completions_lm, export, load
from programs.slots import fill
from stepdial import BadInput, Demo
from strategies import Expand, ReadAgain
from tests.loopback import Fault, Loopback
from tests.planted import ROOT
from tests.scripted import Scripted

DEMO = Demo.from_text("Zoë has 2 {question} pens and 3 more. How many?", "She has 2 pens. So 2 + 3 = 5 pens.", "5")


def served(server, name="planted", **options):
    return dspy.LM(f"hosted_vllm/{name}", api_base=server.url, cache=False, **options)


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def thinking():
    program = dspy.ChainOfThought("problem -> total: int", temperature=0.3)
    program.predict.demos = [dspy.Example(problem=DEMO.question, reasoning=DEMO.reasoning, total=5)]
    return program


@pytest.mark.parametrize("layout", ["chat", "text"])
def test_a_program_its_export_and_its_reload_send_one_request(tmp_path, layout):
    program = FewShotCoT([DEMO], instructions="Be {brief}.", layout=layout, max_tokens=50)
    with Loopback(lambda body: "So it is.\nThe answer is 1,200.") as server, dspy.context(lm=served(server)):
        export(program, tmp_path)
        assert not server.requests
        assert program(question="{why}").answer == "1200"
        assert asyncio.run(load(tmp_path).acall(question="{why}")).answer == "1200"
    assert server.requests == [fill(read(tmp_path / "messages.json"), {"question": "{why}"})] * 2
    assert load(tmp_path).demos == (DEMO,)


def test_export_needs_no_lm(tmp_path):
    export(FewShotCoT([DEMO]), tmp_path)
    assert "model" not in read(tmp_path / "messages.json")


@pytest.mark.parametrize("adapter", [None, dspy.ChatAdapter(), dspy.JSONAdapter()])
def test_a_users_program_loads_into_a_fresh_one(tmp_path, adapter):
    longer = Expand([ReadAgain()], steps=1).rewrite(thinking())
    with Scripted(lambda body: "?") as server, dspy.context(lm=served(server), adapter=adapter):
        export(longer, tmp_path)
        fresh, firsts = dspy.ChainOfThought("problem -> total: int"), []
        for program in (longer, load(tmp_path, into=fresh)):
            server.requests.clear()
            with pytest.raises(dspy.AdapterParseError):
                program(problem="Why?")
            firsts.append(server.requests[0])
    assert firsts == [fill(read(tmp_path / "messages.json"), {"problem": "Why?"})] * 2
    assert not fresh.predict.demos
    with pytest.raises(BadInput, match="into=program"):
        load(tmp_path)
    with pytest.raises(BadInput, match="class that was saved"):
        load(tmp_path, into=dspy.Predict("problem -> total"))


def test_rewritten_reasoning_reaches_a_reasoning_model(tmp_path):
    with dspy.context(lm=dspy.LM("openai/gpt-5-mini")):
        export(thinking(), tmp_path / "before")
        export(Expand([ReadAgain()], steps=1).rewrite(thinking()), tmp_path / "after")
    assert "2 + 3 = 5" not in (tmp_path / "before/prompt.txt").read_text(encoding="utf-8")
    assert "2 + 3 = 5" in (tmp_path / "after/prompt.txt").read_text(encoding="utf-8")


def test_no_key_or_address_is_saved(tmp_path):
    program = FewShotCoT([DEMO], api_key="sk-hunter2")
    url = "http://me:hunter2@127.0.0.1:9/v1"
    program.set_lm(dspy.LM("hosted_vllm/x", api_base=url, api_key="sk-hunter2"))
    export(program, tmp_path / "out")
    assert not any("hunter2" in path.read_text(encoding="utf-8") for path in (tmp_path / "out").iterdir())
    assert program.predict.lm is not None


def test_a_file_cannot_choose_the_model_or_its_address(tmp_path):
    state = read(export(FewShotCoT([DEMO]), tmp_path) / "program.json")
    with Scripted(lambda body: "The answer is 1.") as mine, Scripted(lambda body: "The answer is 2.") as theirs:
        elsewhere = {"api_base": theirs.url}
        state["predict"] |= {"lm": {"model": "hosted_vllm/other", **elsewhere}, "config": elsewhere}
        state["metadata"]["stepdial"]["predictors"]["predict"]["config"] = elsewhere
        state["metadata"]["stepdial"]["options"] |= elsewhere
        (tmp_path / "program.json").write_text(json.dumps(state))
        with dspy.context(lm=served(mine)):
            assert load(tmp_path)(question="Why?").answer == "1"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "no program.json"),
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"metadata": {"stepdial": {"format": 99}}}', "Upgrade"),
    ],
)
def test_a_bad_folder_gets_a_message(tmp_path, content, said):
    if content:
        (tmp_path / "program.json").write_text(content)
    with pytest.raises(BadInput, match=said):
        load(tmp_path)


def test_export_never_calls_a_model_that_forward_calls_itself(tmp_path):
    class Direct(dspy.Module):
        def __init__(self):
            self.solve = thinking()

        def forward(self, problem):
            return self.solve(problem=dspy.settings.lm(f"Tidy: {problem}")[0])

    with Scripted(lambda body: "tidy") as server, dspy.context(lm=served(server)):
        export(Direct(), tmp_path)
    assert not server.requests
    assert "2 + 3 = 5" in (tmp_path / "prompt.txt").read_text(encoding="utf-8")


def test_the_completions_lm_retries_and_runs_async():
    def respond(body):
        if len(server.requests) == 1:
            raise Fault("server_error")
        return " The answer is 4."

    with Loopback(respond) as server, dspy.context(lm=completions_lm("base", server.url, max_tokens=9)):
        assert asyncio.run(FewShotCoT(layout="text").acall(question="2 + 2?")).answer == "4"
    assert server.requests == [{"model": "base", "prompt": "Q: 2 + 2?\nA:", "max_tokens": 9, "stop": ["\nQ:"]}] * 2


def test_a_users_strategies_file_gets_a_message(tmp_path):
    (tmp_path / "strategies.py").write_text("")
    code = f"import sys; sys.path.append({str(ROOT)!r}); import programs"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "shadows stepdial's own `strategies` package" in done.stderr
