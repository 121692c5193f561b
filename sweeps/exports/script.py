"""Exporting a prompt as a Python script. Text from the run goes in as literals, never as code or comments."""

import keyword
import textwrap
from collections.abc import Mapping
from pprint import pformat
from string import Template
from typing import Any

from programs.slots import last_text, pieces
from stepdial.errors import BadInput
from stepdial.models.tool_calls import TOOL_FIELD, leaves_a_choice
from stepdial.models.wire import WireFormat
from stepdial.models.wire.messages import ANTHROPIC_VERSION
from sweeps.exports.provider import address_of, request_to_send
from sweeps.runs.shipping import Shipment

_SCRIPT = Template('''"""A prompt exported by stepdial, exactly as it was measured. It needs $needs.

Run it with $arguments, or import `ask`.
"""

$imports

$constants
$earlier
# The text around the inputs. Braces in it are plain text.
AROUND = $around


def ask($parameters):
$call


if __name__ == "__main__":
    if len(sys.argv) != $argument_count:
        sys.exit(f"Usage: python {sys.argv[0]} $usage")
    print(ask(*sys.argv[1:]))
''')
_OPENAI_IMPORTS = "import os\nimport sys\n\nfrom openai import OpenAI"
_WITH_A_CLIENT = """\
# With no key given, the package would send OPENAI_API_KEY to any host.
with OpenAI(base_url=BASE_URL, api_key=os.environ.get(KEY_VARIABLE) or "none") as _client:
"""
_ANTHROPIC_IMPORTS = "import json\nimport os\nimport sys\nimport urllib.request"
_POST = """_reply = _client.post("/$route", body=_body, cast_to=object)"""
_POST_TO_ANTHROPIC = f"""\
_headers = {{"anthropic-version": "{ANTHROPIC_VERSION}", "content-type": "application/json"}}
_request = urllib.request.Request(BASE_URL + "/messages", json.dumps(_body).encode(), _headers)
_key = os.environ.get(KEY_VARIABLE) or "none"
_request.add_unredirected_header("x-api-key", _key)
${{bearer}}with urllib.request.urlopen(_request) as _response:
    _reply = json.load(_response)"""
_BEARER = """_request.add_unredirected_header("Authorization", "Bearer " + _key)\n"""
# In each API: the text of `_reply`, its calls of tools, and the arguments of one `_call`.
_READING = {
    "chat": (
        """_reply["choices"][0]["message"]["content"]""",
        """[_each["function"] for _each in _reply["choices"][0]["message"].get("tool_calls") or ()]""",
        """json.loads(_call["arguments"])""",
    ),
    "completions": ("""_reply["choices"][0]["text"]""", "", ""),
    "responses": (
        """"".join(
    _part.get("text", "")
    for _item in _reply["output"]
    if _item["type"] == "message" and _item.get("phase") != "commentary"
    for _part in _item["content"]
)""",
        """[_item for _item in _reply["output"] if _item["type"] == "function_call"]""",
        """json.loads(_call["arguments"])""",
    ),
    "messages": (
        """"".join(_block["text"] for _block in _reply["content"] if _block["type"] == "text")""",
        """[_block for _block in _reply["content"] if _block["type"] == "tool_use"]""",
        """_call["input"]""",
    ),
}
_CALLS = Template("""\
_calls = $calls
if _made := [$fields for _call in _calls]:
    return json.dumps(_made if _made[1:] else _made[0], ensure_ascii=False)
""")
_CHAT = """\
_messages = [*EARLIER, {"role": "user", "content": _text}]
_reply = _client.chat.completions.create(model=MODEL, messages=_messages, extra_body=SETTINGS)
return _reply.choices[0].message.content"""
_COMPLETIONS = """\
_body = {"model": MODEL, "prompt": _text, **SETTINGS}
return _client.post("/completions", body=_body, cast_to=object)["choices"][0]["text"]"""
_WITH_JINJA = Template('''"""A prompt exported by stepdial, exactly as it was measured.

It needs jinja2 and $needs. Run it with one argument for each variable, or import `ask`.
"""

$imports

from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

$constants
VARIABLES = $variables
TEMPLATE = $template


def filled(part, values):
    if isinstance(part, dict):
        return {key: filled(item, values) for key, item in part.items()}
    if isinstance(part, list):
        return [filled(item, values) for item in part]
    if not isinstance(part, str) or not any(opener in part for opener in ("{{", "{%", "{#")):
        return part
    line_end = "\\r\\n" if "\\r\\n" in part else "\\n"
    jinja = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined, keep_trailing_newline=True, newline_sequence=line_end
    )
    return jinja.from_string(part).render(values)


def ask(*in_order, **by_name):
    _body = {"model": MODEL, **filled(TEMPLATE, dict(zip(VARIABLES, in_order), **by_name)), **SETTINGS}
$call


if __name__ == "__main__":
    if len(sys.argv) != len(VARIABLES) + 1:
        sys.exit(f"Usage: python {sys.argv[0]} {' '.join(VARIABLES).upper()}")
    print(ask(*sys.argv[1:]))
''')
_TAKEN = {"os", "OpenAI", "BASE_URL", "KEY_VARIABLE", "MODEL", "SETTINGS", "EARLIER", "AROUND", "json", "urllib"}


def python_script(shipment: Shipment) -> str:
    address, (request, wire) = address_of(shipment), request_to_send(shipment)
    is_native = wire.api == "messages"
    texts = (wire.system, wire.turns) if shipment.prompt_file else (wire.turns,)
    values = {
        "BASE_URL": address.url,
        "KEY_VARIABLE": address.key_variable,
        "MODEL": request["model"],
        "SETTINGS": {key: value for key, value in request.items() if key not in ("model", *texts)},
    }
    about = shipment.about | ({"serving": address.advice} if address.advice else {})
    lines = [f"ABOUT = {_literal(about)}\n", *(f"{name} = {_literal(value)}" for name, value in values.items())]
    imports = _ANTHROPIC_IMPORTS if is_native else "import json\n" * ("tools" in request) + _OPENAI_IMPORTS
    shared = {"constants": "\n".join(lines), "imports": imports}
    sending = _sending(request, wire, is_anthropic=shipment.model.client.provider == "anthropic")
    if shipment.prompt_file:
        return _WITH_JINJA.substitute(
            shared,
            needs="nothing else" if is_native else "the openai package",
            variables=_literal(shipment.inputs),
            template=_literal({key: request[key] for key in texts if key in request}),
            call=_indented(sending),
        )
    parts = pieces(last_text(shipment.request), shipment.inputs)
    names = [_parameter(name) for name in parts[1::2]]
    joined = [term for place, name in enumerate(names) for term in (f"AROUND[{place}]", name)]
    chat = "messages" in request
    if chat and request["messages"][-1]["role"] != "user":
        raise BadInput("The prompt does not end in a user's turn. Use messages.json, which holds it as it was sent.")
    text = f"_text = {' + '.join([*joined, 'AROUND[-1]'])}\n"
    if is_native:
        turn = '{"role": "user", "content": [{"type": "text", "text": _text}]}'
        call = f'{text}_body = {{"model": MODEL, "messages": [*EARLIER, {turn}]}}\n_body |= SETTINGS\n{sending}'
    else:
        call = _WITH_A_CLIENT + _indented(text + (_CHAT if chat else _COMPLETIONS))
    return _SCRIPT.substitute(
        shared,
        needs="nothing else" if is_native else "only the openai package",
        arguments="the question" if len(names) == 1 else "one argument for each input",
        earlier=f"EARLIER = {_literal(request['messages'][:-1])}" if chat else "",
        around=_literal(parts[::2]),
        parameters=", ".join(names),
        call=_indented(call),
        argument_count=len(names) + 1,
        usage=" ".join(name.upper() for name in names),
    )


def _sending(request: Mapping[str, Any], wire: WireFormat, *, is_anthropic: bool) -> str:
    """The code that posts `_body`, and returns the reply as a sweep reads it."""
    if wire.api == "messages":
        post = Template(_POST_TO_ANTHROPIC).substitute(bearer="" if is_anthropic else _BEARER)
    else:
        post = _WITH_A_CLIENT + _indented(Template(_POST).substitute(route=wire.route))
    text, calls, fields = _READING[wire.api]
    if leaves_a_choice(request):
        fields = f'{{"{TOOL_FIELD}": _call["name"], **{fields}}}'
    with_calls = _CALLS.substitute(calls=calls, fields=fields) if calls and request.get("tools") else ""
    return f"{post}\n{with_calls}return {text}"


def _indented(code: str) -> str:
    return textwrap.indent(code, "    ")


def _parameter(name: str) -> str:
    if not name.isidentifier():
        raise BadInput(f"The input {name!r} is not a Python name. Use messages.json instead.")
    return f"{name}_" if keyword.iskeyword(name) or name in _TAKEN or name.startswith("_") else name


def _literal(value: object) -> str:
    """A value as Python source, with one item a line if it is long."""
    if isinstance(value, dict) and len(repr(value)) > 100:
        items, brackets = [f"{key!r}: {_literal(item)}" for key, item in value.items()], "{}"
    elif isinstance(value, list) and len(repr(value)) > 100:
        items, brackets = [_literal(item) for item in value], "[]"
    else:
        text = pformat(value, width=100, sort_dicts=False)
        return text if isinstance(value, str) else repr(value)
    return f"{brackets[0]}\n" + "".join(textwrap.indent(f"{item},\n", "    ") for item in items) + brackets[1]
