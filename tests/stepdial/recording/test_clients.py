"""Programs that are written with the real clients and frameworks, and are told nothing of the recorder."""

import os
import sys
from pathlib import Path

import pytest

from tests.planted import run_here
from tests.stepdial.recording.provider import WHOLE, lines_of, provider

# `make test` installs it there, apart from the other packages.
INSTRUCTOR = Path(sys.prefix, "instructor")
OPENING = """
import anthropic, openai, pydantic

class Ticket(pydantic.BaseModel):
    team: str

asked = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 9}
gpt, claude = openai.OpenAI(max_retries=0), anthropic.Anthropic(max_retries=0)
"""
SDKS_AND_LANGCHAIN = """
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

assert gpt.chat.completions.create(**asked).choices[0].message.content == "Hi there"
with gpt.chat.completions.stream(**asked) as stream:
    assert stream.get_final_completion().choices[0].message.tool_calls[0].function.name == "Ticket"
parts = gpt.completions.create(model="m", prompt="Hi", stream=True)
assert "".join(part.choices[0].text for part in parts) == "Hi there"
assert gpt.responses.create(model="m", input="Hi").output_text == "Hi there"
assert list(gpt.responses.create(model="m", input="Hi", stream=True))[-1].response.output_text == "Hi there"
assert claude.messages.create(**asked).content[1].text == "Hi there"
with claude.messages.stream(**asked) as stream:
    assert stream.get_final_message().content[2].input == {"team": "billing é"}
assert list(gpt.models.list()) == []

for model in ChatOpenAI(model="m"), ChatAnthropic(model="m"):
    assert model.bind_tools([Ticket]).invoke("Hi").tool_calls[0]["args"] == {"team": "billing é"}
    assert "".join(part.text for part in model.stream("Hi")) == "Hi there"

for sdk, create in (openai, gpt.chat.completions.create), (anthropic, claude.messages.create):
    try:
        create(**asked | {"model": "refused"})
    except sdk.AuthenticationError as error:
        assert "open-sesame" in str(error)
    try:
        list(create(**asked | {"model": "cut"}, stream=True))
    except Exception:
        continue
    raise SystemExit("A cut stream passed for a whole one.")
"""
WITH_INSTRUCTOR = """
import instructor

for client in instructor.from_openai(gpt), instructor.from_anthropic(claude):
    assert client.create(response_model=Ticket, **asked).team == "billing é"
    assert list(client.create_partial(response_model=Ticket, **asked))[-1].team == "billing é"
"""


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("LANGCHAIN_", "LANGSMITH_", "OTEL_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "open-sesame")

    def run(program):
        log = tmp_path / "calls.jsonl"
        with provider() as server, provider() as other:
            for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"):
                monkeypatch.setenv(name, other.url)
            status = run_here("record", "--to", server.url, "--out", log, "--", sys.executable, "-c", OPENING + program)
        assert (status, other.seen) == (0, [])
        assert "open-sesame" not in log.read_text()
        return [line | {"route": line["url"].removeprefix(f"{server.url}/v1/")} for line in lines_of(log)]

    return run


def test_the_providers_clients_and_langchain(recorded):
    lines = recorded(SDKS_AND_LANGCHAIN)
    chats, messages = ["chat/completions"] * 2, ["messages"] * 2
    routes = [*chats, "completions", "responses", "responses", *messages, *chats, *messages]
    assert [(line["route"], line["response"]) for line in lines[:-4]] == [(route, WHOLE[route]) for route in routes]
    assert [(line["status"], "error" in line) for line in lines[-4:]] == [(401, False), (200, True)] * 2


@pytest.mark.skipif(not INSTRUCTOR.is_dir(), reason="needs Instructor, which `make test` installs")
def test_instructor(recorded, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(INSTRUCTOR))
    lines = recorded(WITH_INSTRUCTOR)
    assert [line["response"] for line in lines] == [WHOLE["chat/completions"]] * 2 + [WHOLE["messages"]] * 2
    assert all("Ticket" in str(line["request"]["tool_choice"]) for line in lines)
