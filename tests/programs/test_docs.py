"""The manual's snippets and links, and the example scripts, against a loopback server."""

import csv
import re
import runpy
import shutil
import sys

import dspy
import pytest

from programs import FewShotCoT, export
from stepdial.tasks.datasets import DATASETS
from tests.loopback import Loopback, prompt_text
from tests.planted import ROOT
from tests.sweeps.optimizer.scripted import demo_steps

with (ROOT / "examples/word_problems.csv").open(encoding="utf-8") as file:
    WORD_PROBLEMS = list(csv.DictReader(file))


def respond(body):
    asked = body["messages"][-1]["content"]
    answer = next((row["answer"] for row in WORD_PROBLEMS if row["question"] in asked), None)
    if "<total>" in prompt_text(body):
        # Demos help under the instruction of examples/optimize.py. Without it, every prompt gets the same half right.
        is_right = demo_steps(body) if "Solve the word problem." in prompt_text(body) else int(answer[-1]) % 2
        field = "plan" if "<plan>" in asked else "reasoning"
        return f"<{field}>\nIt is 6 * 7.\n</{field}>\n\n<total>\n{answer if is_right else 42}\n</total>"
    # Only demos with added steps lead to right answers on the example sheet.
    if answer and "The question is:" in prompt_text(body):
        return f"The answer is {answer}."
    return "It is 6 * 7.\nThe answer is 42."


def snippets(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def server(tmp_path, monkeypatch, no_report, quick_study):
    """`dspy.configure` and DSPy's cache would outlast the test, so the first is undone and the second is off."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "true")
    monkeypatch.setattr(dspy, "cache", dspy.clients.Cache(False, False, str(tmp_path / "cache")))
    with Loopback(respond) as running:
        yield running
    dspy.configure(lm=None)


def test_the_python_page(server, tmp_path, monkeypatch):
    # GSM8K's demos are rows of its train split, which would have to be downloaded.
    monkeypatch.setitem(DATASETS, "gsm8k", DATASETS["multiarith"])
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    code = "\n".join(snippets("python.md"))
    smaller = {'"openai/gpt-4o-mini"': f'"hosted_vllm/any", api_base="{server.url}"', "max_calls=600": "max_calls=30"}
    for written, used in smaller.items():
        assert written in code
        code = code.replace(written, used)
    names = {"__name__": "snippets"}
    exec(code, names)
    assert names["answer"] == "42"
    base, longer, shorter = (names[name].demos[0] for name in ("base", "longer", "shorter"))
    assert len(longer.steps) == len(base.steps) + 3 and len(shorter.reasoning) < len(base.reasoning) / 2
    assert names["sweep"].result.verdict == "no_detectable_gain"
    assert names["again"].dump_state() == names["best"].dump_state()
    assert names["winner"] == "longer"


def test_the_strategies_page_shows_what_its_code_prints(capsys):
    exec("\n".join(snippets("strategies.md")), {"__name__": "snippets"})
    assert f"```text\n{capsys.readouterr().out}```" in (ROOT / "docs/strategies.md").read_text(encoding="utf-8")


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", ROOT / "examples/README.md", *(ROOT / "docs").glob("*.md")]:
        prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        for file, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', prose):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], page


def test_the_exports_page(server):
    export(FewShotCoT(instructions="Mind the {question}.", layout="text"), "RUN/prompt")
    names = {"question": "{why}"}
    exec("\n".join(snippets("exports.md")), names)
    assert names["body"]["messages"][-1]["content"] == "Mind the {question}.\n\nQ: {why}\nA:"


@pytest.mark.parametrize(
    ("script", "flags", "printed", "calls"),
    [("compose.py", [], "answer 42", 3), ("optimize.py", ["--max-calls", "40"], "8 demos", 40)],
)
def test_the_examples(server, monkeypatch, capsys, script, flags, printed, calls):
    monkeypatch.setattr(sys, "argv", [script, "hosted_vllm/any", "--base-url", server.url, *flags])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert printed in capsys.readouterr().out
    assert 3 <= server.answered <= calls


def test_every_result_file_is_cited():
    manual = "".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
    files = [file.relative_to(ROOT / "docs") for file in (ROOT / "docs").glob("*/**/*") if file.is_file()]
    assert files and [file for file in files if file.as_posix() not in manual] == []
