"""Each format and template syntax gives its owner's request and is written back as it was, or is refused by name."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from programs.prompt_file.editing import ROLE, Turn, with_turns
from programs.prompt_file.file import PromptFile
from programs.prompt_file.jinja import escaped
from programs.prompt_file.program import PromptFileProgram
from programs.prompt_file.replies import ProseFormat
from stepdial import BadInput

CONTENT = ("content",)
ASKED = [("system", "Add up."), ("user", "Sum: 1 + 2")]
OLD_PROMPTY = """\
---
name: Adder  # kept
model:
  api: chat
  configuration: {type: azure_openai, azure_deployment: adder, api_key: "${env:AZURE_KEY}"}
  parameters:
    temperature: 0.1
sample: {q: 5 + 5, token: x}
---
system:
Add up.

user:
Sum: {{q}}
"""
NEW_PROMPTY = """\
---
model:
  id: adder
  connection: {kind: key, apiKey: "${env:KEY}"}
  options: {maxOutputTokens: 9, topP: 0.5, stopSequences: [END], additionalProperties: {user: me}}
inputs: [{name: q, kind: string}]
template: {format: {kind: jinja2}, parser: {kind: prompty}}
---
Add up.
User:
Sum: {{q}}
assistant:
"""
FLOW = "{# Adds. #}\n# system:\nAdd {% if q %}\nup.\n{% endif %}\n\n# user:\nSum: {{q}}\n"
GITHUB = """\
name: Adder
model: adder
modelParameters:
  maxTokens: 9
responseFormat: json_schema
jsonSchema: '{"name": "sum", "schema": {"type": "object"}}'
messages:
  - role: system
    content: Add up.
  - role: user
    content: 'Sum: {{q}}'
testData: [{q: 5 + 5, token: x}]
evaluators: [{name: sum, string: {contains: '{{expected}}'}}]
"""
SCHEMA = {"type": "json_schema", "json_schema": {"name": "sum", "schema": {"type": "object"}}}
CHATS = {
    "old.prompty": (OLD_PROMPTY, {"model": "adder", "temperature": 0.1}),
    "new.prompty": (
        NEW_PROMPTY,
        {"model": "adder", "max_completion_tokens": 9, "top_p": 0.5, "stop": ["END"], "user": "me"},
    ),
    "flow.jinja2": (FLOW, {}),
    "roles.md": ("---\ntitle: A\nseed: 1\n---\nsystem:\nAdd up.\nuser:\nSum: {q}", {"seed": 1}),
    "p.prompt.yml": (GITHUB, {"model": "adder", "max_tokens": 9, "response_format": SCHEMA}),
    "beside.yaml": ("name: A\nsystem: Add up.\nprompt: 'Sum: {{ q }}'\ntop_k: 3\n", {"top_k": 3}),
    "beside.json": ('{"systemPrompt": "Add up.", "user_template": "Sum: {q}"}', {}),
    "list.yaml": ("- {role: system, content: Add up.}\n- {role: user, content: 'Sum: {q}'}\n", {}),
}


def read(name, text, **how):
    (file := PromptFile(name, text, **how)).check()
    return file


def turns_of(file, **values):
    return [(message["role"], message["content"]) for message in file.filled(values or {"q": "1 + 2"})]


def with_demo(file, question, reply, **settings):
    *earlier, last = (Turn(index, {}) for index in range(len(file.messages)))
    demo = [
        Turn(last.source, {ROLE: role, CONTENT: escaped(text)})
        for role, text in (("user", question), ("assistant", reply))
    ]
    return read(file.name, with_turns(file, [*earlier, *demo, last], settings).saved)


def body(content="{{ q }}", **keys):
    return json.dumps({"messages": [{"role": "user", "content": content}], **keys})


@pytest.mark.parametrize("name", CHATS)
def test_a_chat_is_sent_with_its_settings_and_nothing_else(name):
    text, keys = CHATS[name]
    file = read(name, text)
    assert turns_of(file) == ASKED
    assert (file.wire.api, file.body) == ("chat", {"messages": file.messages, **keys})
    assert with_turns(file, [Turn(at, {CONTENT: m["content"]}) for at, m in enumerate(file.messages)], {}).saved == text


def test_promptys_outputs_are_a_strict_schema():
    outputs = "outputs:\n  why: {kind: string, required: true}\n  sum: {kind: float}\ninputs:"
    sent = read("p.prompty", NEW_PROMPTY.replace("inputs:", outputs)).settings["response_format"]["json_schema"]
    assert sent["schema"]["properties"] == {"why": {"type": "string"}, "sum": {"type": ["number", "null"]}}
    assert "response_format" not in read("p.prompty", OLD_PROMPTY.replace("sample:", outputs)).settings


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ('As {{"a": {{"b": 1}}}}: {q}', 'As {"a": {"b": 1}}: 7'),
        (r"{q} in \boxed{{answer}}, or \boxed{{{q}}} {{% x %}}", r"7 in \boxed{answer}, or \boxed{7} {% x %}"),
        (r'As {"a": {"b": 1}} or \boxed{answer}: {q}', r'As {"a": {"b": 1}} or \boxed{answer}: 7'),
        (r"\boxed{answer}: {q}", r"\boxed{answer}: 7"),
        ("{q}: {job.title}, {job[title]}, ${q}", "7: Fix, Fix, $7"),
        (r"{{ q }} \boxed{{7}} \frac{{a}}{{\sqrt{{2}}}} x^{{2}}", r"7 \boxed{7} \frac{a}{\sqrt{2}} x^{2}"),
        (r'{{q}} \frac{a}{bc} ${x}^2$ y_{i} {"a": {"b": 1}} {}', r'7 \frac{a}{bc} ${x}^2$ y_{i} {"a": {"b": 1}} {}'),
        (r"{{ q }} {% raw %}{a} \boxed{{7}}{% endraw %}{# {b} #}", r"7 {a} \boxed{{7}}"),
        ("User:\n{{ q }}\nAssistant:", "User:\n7\nAssistant:"),
        ("---\nText: {q}\n---", "---\nText: 7\n---"),
    ],
)
def test_braces_are_read_as_their_owner_reads_them(text, sent):
    for file in (read("p.txt", text), read("p.json", body(text)), read("p.yaml", yaml.safe_dump({"template": text}))):
        assert turns_of(file, q="7", job='{"title": "Fix"}') == [("user", sent)]
        assert with_turns(file, [Turn(0, {CONTENT: file.messages[0]["content"]})], {}).saved == file.saved


def test_a_format_that_names_its_engine_needs_no_guess():
    github = read("p.prompt.yml", body('{{the-sum}} {a} {{"b": 1}} {% c %}'))
    assert turns_of(github, the_sum="7") == [("user", '7 {a} {{"b": 1}} {% c %}')]
    assert turns_of(read("p.j2", "{{ q }} {a}"), q="7") == [("user", "7 {a}")]
    langchain = read("p.yaml", "_type: prompt\ntemplate_format: f-string\ntemplate: '{{a}} {q}'")
    assert turns_of(langchain, q="7") == [("user", "{a} 7")]


def test_a_new_demo_and_a_setting_are_written_in_the_files_own_form():
    new = with_demo(read("p.prompty", OLD_PROMPTY), "Sum: 2", "Say\nuser:\n2", seed=1, model="other")
    expected = OLD_PROMPTY.replace("0.1\n", "0.1\n    seed: 1\n").replace(": adder", ': "other"')
    assert new.saved == expected.replace("user:", 'user:\nSum: 2\n\nassistant:\nSay\n"user":\n2\n\nuser:')
    new = with_demo(read("p.prompt.yml", GITHUB), "Sum: 2", '{{"n"}}', seed=1, max_tokens=5)
    demo = "  - role: user\n    content: 'Sum: 2'\n  - role: assistant\n    content: '{{\"n\"}}'\n  - role: user"
    assert new.saved == GITHUB.replace("9", "5").replace("  - role: user", demo)
    new = with_demo(read("p.yaml", "system: Add.  # kept\nprompt: |\n  Q: {q}\n  A:\n"), "Q: 2\nA:\n", '{"n": 2}')
    assert new.saved == 'system: Add.  # kept\nprompt: |\n  Q: 2\n  A: {{"n": 2}}\n\n  Q: {q}\n  A:\n'
    new = with_demo(read("p.json", '{"instructions": "Add.", "input": "{{ q }}"}'), "2", "Two.")
    assert turns_of(new, q="7") == [("system", "Add."), ("user", "2"), ("assistant", "Two."), ("user", "7")]


PIECES = [
    "{",
    "}",
    "{{",
    "}}",
    "{q}",
    "{{ q }}",
    "{% if ",
    "%}",
    "#}",
    "{#",
    "${a}",
    "%(a)s",
    r"\boxed",
    "user:",
    "\n",
    "7",
    " ",
]
EDITED = {name: text for name, (text, _) in CHATS.items()}
EDITED |= {"jinja.json": body(), "latex.json": body(r"\boxed{{7}} {{ q }}"), "replaced.json": body('{"a": 1} {q}')}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(EDITED)), st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_new_demo_reads_back_and_leaves_the_rest_alone(name, middle):
    file = read(name, EDITED[name])
    new, reply = with_demo(file, "Sum: 2", f"So\n{middle}\n2"), f"So\n{middle}\n2"
    said = "".join(text for _, text in turns_of(new))
    *earlier, (_, asked) = turns_of(file)
    # What a syntax cannot hold gains spaces or quotes.
    expected = "".join([*(text for _, text in earlier), "Sum: 2", reply, asked])
    assert said.translate(dict.fromkeys(b' \n"')) == expected.translate(dict.fromkeys(b' \n"'))
    assert (new.variables, new.settings) == (file.variables, file.settings)
    assert len(new.messages) == len(file.messages) + (0 if name.startswith("beside") else 2)
    if name == "list.yaml":
        assert [(m["role"], m["content"].format(q="1 + 2")) for m in yaml.safe_load(new.saved)] == turns_of(new)


CALL = {"type": "function", "function": {"name": "add", "arguments": "old"}}


@pytest.mark.parametrize(
    ("key", "turn", "path"),
    [
        ("messages", {"role": "assistant", "tool_calls": [CALL]}, ("tool_calls", 0, "function", "arguments")),
        (
            "messages",
            {"role": "assistant", "content": [{"type": "tool_use", "input": {"why": "old"}}]},
            ("content", 0, "input", "why"),
        ),
        ("input", {"type": "function_call", "name": "add", "arguments": "old"}, ("item", "arguments")),
    ],
)
def test_a_tool_call_is_edited_in_place(key, turn, path):
    data = {key: [{"role": "user", "content": "1"}, turn, {"role": "user", "content": "{{ q }}"}]}
    for name, text in (("p.json", json.dumps(data)), ("p.yaml", "# kept\n" + yaml.safe_dump(data))):
        new = with_turns(read(name, text), [Turn(0, {}), Turn(1, {path: "new"}), Turn(2, {})], {})
        assert new.saved == text.replace('"old"', '"new"').replace("old", '"new"')


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.prompt", "---\nmodel: m\n---\n{{q}}", "dotprompt.*stepdial record"),
        ("p.txt", '{{role "user"}}{{q}}', "dotprompt"),
        ("p.txt", "{{#each q}}{{this}}{{/each}}", "Handlebars"),
        ("p.yaml", "doc_to_text: !function utils.ask", "lm-eval-harness.*stepdial record"),
        ("p.json", '{"_type": "few_shot", "example_prompt": {"template": "{q}"}}', "LangChain"),
        ("p.yaml", "prompts: ['{{q}}']\nproviders: [m]", "promptfoo"),
        ("p.yaml", "system: Add.\nprompt: '{q}'\nexamples: [a]", "few-shot config"),
        ("p.json", '{"add.predict": {"demos": [], "signature": {}}}', "DSPy.*StepSweep"),
        ("p.py", 'ASK = "{q}"', "Python source.*stepdial record"),
        ("p.txt", 'import os\n\nASK = f"""{q}"""', "Python source"),
        ("p.json", '{"prompt": {"id": "pmpt_1"}, "input": "{{ q }}"}', "stored with the provider"),
        ("p.json", body(temprature=1), 'Did you mean "temperature"'),
        ("p.json", body(rules="Be kind."), '"rules" is no setting.*extra_body'),
        ("p.json", body(prompt="Be kind."), '"prompt" is no setting'),
        ("p.yaml", "system: Add.\nprompt: '{q}'\noutput_format: One word.", '"output_format" is no setting'),
        ("p.yaml", "prompt: 'Add {n}.'\nuser: '{q}'", '"user" is no setting'),
        ("p.yaml", "system: Add.\nprompt: '{q}'\nuser: Be exact", '"user" holds a text beside "prompt"'),
        *(
            ("p.txt", f"{{{{ q }}}} and {placeholder}", "No column fills")
            for placeholder in ("{plan}", "${plan}", "{{$plan}}", "{{.Plan}}", "{{{plan}}}", "%(plan)s", "{{7}}")
        ),
        ("p.txt", "Add ${q}.", r"Write \$\{q\} as \{\{ q \}\}"),
        ("p.txt", "{q} and {n:.2f}", "No column fills"),
        ("p.txt", '{q} as {{"a": 1}} or {"a": 2}', "not clear which braces"),
        ("p.jinja2", "system:\nA\n{% for t in h %}\nuser:\n{{t}}\n{% endfor %}\nuser:\n{{q}}", "loop.*record"),
        ("p.prompty", "system:\nA\n{{turn.role}}:\n{{turn.text}}\nuser:\n{{q}}", "loop"),
        ("p.prompty", "user:\n![photo]({{q}})", "more than text"),
        ("p.prompty", 'user[name="Al"]:\n{{q}}', "role line"),
        ("p.prompty", OLD_PROMPTY.replace("0.1", "${file:heat.json}"), "does not look up"),
        ("p.prompty", OLD_PROMPTY.replace("api: chat", "api: completion"), "completion API"),
        ("p.prompty", OLD_PROMPTY.replace("${env:AZURE_KEY}", "hunter2"), "environment"),
        ("p.prompty", NEW_PROMPTY.replace("inputs:", "tools:"), 'has "tools"'),
        ("p.prompt.yml", GITHUB.replace('"name": "sum", ', ""), 'with a "name"'),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(name, text, message):
    with pytest.raises(BadInput, match=message):
        read(name, text)


def test_a_logs_request_keeps_its_keys_and_braces_and_needs_no_variable(tmp_path):
    (path := tmp_path / "request.json").write_text(body(r"{a} ${b}", house_rule=1, examples=2))
    file = PromptFile.read(path, api="chat")
    assert (turns_of(file), file.settings) == ([("user", "{a} ${b}")], {"house_rule": 1, "examples": 2})


@pytest.mark.parametrize(("name", "text"), [("p.prompty", OLD_PROMPTY), ("p.json", body("{{ q }} {a}", house_rule=1))])
def test_an_earlier_releases_folder_sends_what_was_measured(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    saved = PromptFileProgram(PromptFile(name, text), ProseFormat()).saved_form()
    saved["file"] = {"name": name, "saved": text, "encoding": "utf-8"}
    [(_, sent)] = turns_of(PromptFileProgram.from_saved(saved, tmp_path).file, q="7")
    assert sent in (OLD_PROMPTY.replace("{{q}}", "7").strip(), "7 {a}")
