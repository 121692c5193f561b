"""A promptfoo config with the held-out questions as its tests.

promptfoo reads prompts and variables as Nunjucks templates, runs a variable that begins with "file://", and falls
back on OPENAI_API_KEY for any host. The config is written so that none of that happens.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

from programs.prompt_file import jinja
from programs.prompt_file.passthrough import Passthrough
from programs.prompt_file.program import PromptFileProgram
from programs.prompt_file.replies import JsonFormat
from programs.slots import last_text, pieces
from stepdial.errors import BadInput
from stepdial.text.objects import with_strings
from sweeps.exports.provider import address_of, request_to_send
from sweeps.runs.files import answer_rows
from sweeps.runs.shipping import Shipment

# A code point that Unicode keeps out of text. It breaks up what promptfoo would act on, and the prompt removes it.
GUARD = "\ufdd0"
_ACTIVE_IN_A_VARIABLE = re.compile(r"(?<=\{)(?=[{%#])|(?<=#)(?=\})|\A(?=file://|package:|exec:)|(?<=\n)\Z")
_ACTIVE_IN_A_TEMPLATE = re.compile(r"\{(?=[{%#]|\Z)|#(?=\})")
_ACTIVE_IN_A_SETTING = re.compile(r"\{[{%#]|file://|package:|exec:|\$ref")
_NATIVE_SETTINGS = ("max_tokens", "temperature", "top_p", "top_k", "thinking", "stop_sequences", "service_tier")
_OUTPUT_SETTINGS = {"effort": "effort", "format": "output_format"}
_HEADER = """\
# Written by stepdial. Run it with: promptfoo eval
# The checks look for "answer is" and the gold answer, so they are stricter than the reader that gave the scores.
"""


def promptfoo_config(shipment: Shipment) -> str:
    request, address = shipment.request, address_of(shipment)
    if not all(name.isidentifier() for name in shipment.inputs):
        raise BadInput("An input's name is not one that promptfoo can use. Use messages.json instead.")
    if _ACTIVE_IN_A_SETTING.search(json.dumps([request["model"], address.url, shipment.settings])):
        raise BadInput("promptfoo would read the run's model or settings as a template. Use messages.json instead.")
    prompt, tests = (
        _from_a_file(shipment, own) if (own := shipment.prompt_file) else (_prompt(shipment), _tests(shipment))
    )
    config = {
        "description": _guarded(f"{shipment.run.result.task.name}: {shipment.row.name}"),
        "providers": [_provider(shipment)],
        "prompts": [{"label": _guarded(f"stepdial {shipment.row.name}"), "raw": prompt}],
        "tests": tests,
    }
    header = _HEADER.replace('"answer is" and the gold answer', "the gold answer in its place") if own else _HEADER
    return header + yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def _provider(shipment: Shipment) -> dict[str, Any]:
    address, (request, wire) = address_of(shipment), request_to_send(shipment)
    settings, key = wire.settings(request), f"{{{{ env.{address.key_variable} | default('none', true) }}}}"
    if wire.api != "messages":
        settings |= _fixed_instructions(request)
        endpoint = "completion" if wire.api == "completions" else wire.api
        config = {"apiBaseUrl": address.url, "apiKey": key, "omitDefaults": True, "passthrough": settings}
        return {"id": f"openai:{endpoint}:{request['model']}", "config": config}
    # promptfoo writes `output_config` itself, and would otherwise check the thinking along with the reply.
    output = settings.pop("output_config", {})
    config = {"apiBaseUrl": address.url.removesuffix("/v1"), "apiKey": key, "showThinking": False}
    config["temperature"] = 1  # Anthropic's default. promptfoo's own is 0.
    config |= {name: output[part] for part, name in _OUTPUT_SETTINGS.items() if part in output}
    config |= {name: settings.pop(name) for name in _NATIVE_SETTINGS if name in settings}
    return {
        "id": f"anthropic:messages:{request['model']}",
        "config": config | ({"extra_body": settings} if settings else {}),
    }


def _fixed_instructions(request: Mapping[str, Any]) -> dict[str, str]:
    """A Responses request's instructions, if promptfoo can take them as a setting, where it fills in no variable."""
    told = request.get("instructions") if "input" in request else None
    return {"instructions": told} if isinstance(told, str) and not _ACTIVE_IN_A_SETTING.search(told) else {}


def _prompt(shipment: Shipment) -> str:
    parts = pieces(last_text(shipment.request), shipment.inputs)
    parts[::2] = map(_escaped, parts[::2])
    parts[1::2] = map(_slot, parts[1::2])
    if "prompt" in shipment.request:
        # The comment keeps a prompt's first words from being taken for a path, a command or JSON.
        return "{# stepdial #}" + "".join(parts)
    *earlier, last = shipment.request["messages"]
    return json.dumps(
        [*with_strings(earlier, _escaped), {**last, "content": "".join(parts)}], indent=2, ensure_ascii=False
    )


def _from_a_file(shipment: Shipment, own: PromptFileProgram) -> tuple[str, list[dict[str, Any]]]:
    """The prompt and the tests for a user's prompt file.

    Nunjucks is not quite Jinja and has no sandbox, so a text with logic is filled in here, as one more variable.
    """
    with_logic: dict[str, str] = {}

    def converted(value: str) -> str:
        if not jinja.variables(value):
            return _escaped(jinja.rendered(value, {}))
        parts = jinja.PLAIN_VARIABLE.split(value)
        if any(map(jinja.OPENER.search, parts[::2])):
            return _slot(with_logic.setdefault(value, f"filled_text_{len(with_logic) + 1}"))
        parts[::2], parts[1::2] = map(_escaped, parts[::2]), map(_slot, parts[1::2])
        return "".join(parts)

    def test(values: dict[str, str], gold: str) -> dict[str, Any]:
        filled = {name: jinja.rendered(text, values) for text, name in with_logic.items()}
        is_json = isinstance(own.replies, JsonFormat) and not own.replies.is_wrapped
        places = own.golds_by_place(gold).items()
        checks = [{"type": "is-json"}] * is_json + [{"type": "regex", "value": _in_its_place(*at)} for at in places]
        return {"vars": {name: _guarded(text) for name, text in (values | filled).items()}, "assert": checks}

    request, wire = shipment.request, shipment.wire
    if wire.api == "completions":
        prompt = "{# stepdial #}" + converted(request["prompt"])
    else:
        # Any other system message is the first of the turns.
        messages = wire.messages({key: request[key] for key in request.keys() - _fixed_instructions(request).keys()})
        turns = wire.with_messages({wire.turns: []}, messages)[wire.turns]
        prompt = json.dumps(with_strings(turns, converted), indent=2, ensure_ascii=False)
    rows = {row["question_id"]: row for row in answer_rows(shipment.run) if row["phase"] == "holdout"}
    # A test has no place for a logged call's earlier turns or images.
    whole = (row for row in rows.values() if not Passthrough.among(row["inputs"]).has_context)
    tests = [test({name: row["inputs"][name] for name in own.file.variables}, row["gold"]) for row in whole]
    return prompt, tests or [test({name: f"Your {name}." for name in shipment.inputs}, "")]


def _in_its_place(place: str, gold: str) -> str:
    """A pattern for the gold answer in the field, tag or label that holds answers, or else in the last line."""
    # The backslashes are for a tool's arguments, which promptfoo shows as JSON inside JSON.
    name = _in_any_case(place.rpartition(".")[2])
    if not place:
        return rf"(?<!\w){_in_any_case(gold)}(?!\w)[^\n]*\s*$"
    return rf'{name}[\s"*\\]*[:>][\s"*$(\\]*{_in_any_case(gold)}(?!\w|[.,]\d*[1-9]|,\d)'


def _slot(name: str) -> str:
    return f"{{{{ {name} | replace('{GUARD}', '') }}}}"


def _escaped(text: str) -> str:
    return _ACTIVE_IN_A_TEMPLATE.sub(r"{{ '\g<0>' }}", text)


def _guarded(text: str) -> str:
    return _ACTIVE_IN_A_VARIABLE.sub(GUARD, text)


def _tests(shipment: Shipment) -> list[dict[str, Any]]:
    """A test for each held-out question. A DSPy program has its own metric, so it gets one test to fill in."""
    kind = shipment.run.result.task.kind
    rows = [] if kind == "metric" else answer_rows(shipment.run)
    golds = {row["question"]: row["gold"] for row in rows if row["phase"] == "holdout"}
    return [
        {"vars": {"question": _guarded(question)}, "assert": [{"type": "regex", "value": _answer_pattern(gold, kind)}]}
        for question, gold in golds.items()
    ] or [{"vars": {name: f"Your {name}." for name in shipment.inputs}}]


def _answer_pattern(gold: str, kind: str) -> str:
    before = r"(?:[\s:*$(]|\\[(\[]|\\boxed\x7b)*" if kind == "math" else r"[\s:*$(]*"
    return f"[Aa]nswer is{before}" + _in_any_case(gold) + r"(?!\w|[.,]\d*[1-9]|,\d)"


def _in_any_case(text: str) -> str:
    """A JavaScript pattern for the text in any case. Punctuation goes in as code points, so none is a template."""

    def one(character: str) -> str:
        if not character.isascii() or character.isdigit() or character == " ":
            return character
        return f"[{character.upper()}{character.lower()}]" if character.isalpha() else f"\\x{ord(character):02x}"

    return "".join(map(one, text))


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quote all but plain words, as YAML's versions differ over which bare values are numbers."""
        bare = re.fullmatch(r"[A-Za-z_]+", data)
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if bare else "|" if "\n" in data else '"')


_Dumper.add_representer(str, _Dumper.represent_str)
