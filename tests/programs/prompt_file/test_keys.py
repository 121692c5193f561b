"""A key in a prompt file, in --extra-body or in an LM's options is refused before anything is written."""

import json

import dspy
import pytest
import yaml

from programs import export
from programs.prompt_file.file import PromptFile
from stepdial import BadInput
from sweeps import StepSweep
from sweeps.settings import Settings
from tests.scripted import Scripted
from tests.sweeps.optimizer.scripted import examples, respond, right, served

KEY = "hunter2Xq7Lp93Kd0Vb5Nz8Tr4"
ASK = {"messages": [{"role": "user", "content": "{{ ticket }}"}]}
NAMES = ("x-api-key", "X_API_KEY", "apiKey", "access_token", "token", "Authorization", "client_secret", "password")
NAMES += ("Ocp-Apim-Subscription-Key", "aws_secret_access_key", "hfToken", "cookie", "auth", "vertex_credentials")
WITH_A_KEY = [
    {"api_base": f"http://127.0.0.1/v1?code={KEY}"},
    {"api_base": f"http://{KEY}@127.0.0.1/v1"},
    {"api_base": "http://127.0.0.1/a3f9-77bc-01de-42aa/v1"},
    {"env": [{"name": "OPENAI_API_KEY", "value": KEY}]},
    *({name: "hunter2"} for name in NAMES),
    {"litellm_params": {"model": "m", "api_key": "hunter2"}},
    {"extra_body": {"a": [{"b": {"api-key": ["hunter2"]}}]}},
    {"client": {"default_headers": {"X-Anything": "hunter2"}}},
    {"tools": [{"type": "mcp", "authorization": "hunter2"}]},
    {"data_sources": [{"parameters": {"authentication": {"key": "hunter2"}}}]},
    {"metadata": {"properties": {"api_key": "hunter2"}}},
    {"metadata": {"helicone_key": KEY}},
    {"metadata": {"note": f"sk-{KEY}"}},
    {"options": json.dumps({"x-api-key": KEY})},
    {"api_base": f"https://gateway.example/{KEY}/v1"},
    {"api_base": "https://me:hunter2@gateway.example/v1"},
    {"api_base": f"https://gateway.example/v1?key={KEY}"},
]
FIELDS = {"password": {"type": "string"}, "token": {"enum": ["a"]}, "api_key": {"$ref": "#/$defs/Secret"}}
SCHEMA = {"properties": FIELDS, "required": ["password"], "examples": [{"password": "pw"}]}
ORDINARY = [
    {"chat_template_kwargs": {"add_header": "yes"}},
    {"api_base": "http://127.0.0.1/llama-3-1-70b-instruct/v1?api-version=2024-10-21"},
    {"system": "License key: ABCD1234EFGH5678. The secret: internationalization2024"},
    {"max_tokens": 9, "max_completion_tokens": 9, "thinking": {"budget_tokens": 9}, "stop_token_ids": [151645]},
    {"response_format": {"type": "json_schema", "json_schema": {"name": "password_reset", "schema": SCHEMA}}},
    {"tools": [{"type": "function", "function": {"name": "get_token", "parameters": SCHEMA}}]},
    {"prompt_cache_key": KEY, "user": KEY, "eos_token": "<|end|>", "skip_special_tokens": True, "api_key": None},
    {"metadata": {"author": "Ann", "answer_key": "queue", "keywords": ["token"], "see": "https://a.example/b?c=d"}},
    {"api_base": "https://a.example/openai/deployments/gpt35turbo16k0613?api-version=2024-10-21"},
]


@pytest.mark.parametrize("settings", WITH_A_KEY)
def test_a_key_is_refused_at_any_depth_and_in_any_spelling(settings):
    for refuse in (
        PromptFile("p.json", json.dumps(ASK | settings)).check,
        PromptFile("p.yaml", yaml.safe_dump([ASK["messages"][0] | settings])).check,
        lambda: Settings(extra_body=settings),
    ):
        with pytest.raises(BadInput, match="environment") as raised:
            refuse()
        assert "hunter" not in str(raised.value)


@pytest.mark.parametrize("settings", ORDINARY)
def test_ordinary_settings_and_words_are_no_keys(settings):
    text = f"Never ask for a password: or an api_key: YOUR_KEY or sk-{'x' * 30}. See https://docs.example/d/{KEY}/edit"
    PromptFile("p.json", json.dumps(ASK | {"system": text} | settings), api="chat").check()
    Settings(extra_body={"options": settings})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.yaml", f"# api_key: {KEY}\nprompt: '{{{{ ticket }}}}'"),
        ("p.yaml", "prompt: '{{ ticket }}'\napi_key: 'hunter2"),
        ("p.txt", f"{{# sk-{KEY} #}}{{{{ ticket }}}}"),
        ("p.txt", f"See https://a.example/b?access_token={KEY} {{{{ ticket"),
        ("p.json", json.dumps(ASK | {"litellm_params": {"api_key": "hunter2"}})),
    ],
)
def test_a_sweep_shows_and_writes_nothing_of_a_key(stepdial, sorter, tickets, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    flags = ("--model", "m", "--base-url", sorter.url, "--out", tmp_path / "run")
    assert "hunter" not in stepdial("sweep", tickets, "--prompt", tmp_path / name, *flags, status=2)
    assert not (sorter.requests or (tmp_path / "run").exists())


@pytest.mark.parametrize("holder", ["lm", "predictor"])
def test_a_key_among_the_options_of_a_program_is_refused(tmp_path, holder):
    options = {"lm": {}, "predictor": {}} | {holder: {"metadata": {"access_token": "hunter2"}}}
    program = dspy.ChainOfThought("question -> answer", **options["predictor"])
    with Scripted(respond) as server, dspy.context(lm=served(server, **options["lm"])):
        with pytest.raises(BadInput, match=r"metadata\.access_token"):
            StepSweep(right, out=tmp_path / "run").compile(program, trainset=examples(reasoning="reasoning"))
        with pytest.raises(BadInput, match=r"metadata\.access_token"):
            export(program, tmp_path / "prompt")
    assert not server.requests
    assert not any(b"hunter" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
