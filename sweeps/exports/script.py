"""A stand-alone Python file. Everything from the run goes in as a literal, never as code or as a comment."""

from __future__ import annotations

import keyword
import textwrap
from pprint import pformat
from string import Template

from programs.slots import last_text, pieces
from stepdial.errors import BadInput
from sweeps.exports.address import address_of
from sweeps.runs.shipping import Shipment

_SCRIPT = Template('''"""A prompt exported by stepdial, exactly as it was measured. It needs only the openai package.

Run it with $arguments, or import `ask`.
"""

import os
import sys

from openai import OpenAI

ABOUT = $about

BASE_URL = $url
KEY_VARIABLE = $key_variable
MODEL = $model
SETTINGS = $settings
$earlier
# The text around the inputs. Braces in it are plain text.
AROUND = $around


def ask($parameters):
    # With no key given, the package would send OPENAI_API_KEY to any host.
    with OpenAI(base_url=BASE_URL, api_key=os.environ.get(KEY_VARIABLE) or "none") as _client:
        _text = $text
$call


if __name__ == "__main__":
    if len(sys.argv) != $argument_count:
        sys.exit(f"Usage: python {sys.argv[0]} $usage")
    print(ask(*sys.argv[1:]))
''')
_CHAT = """\
_messages = [*EARLIER, {"role": "user", "content": _text}]
_reply = _client.chat.completions.create(model=MODEL, messages=_messages, extra_body=SETTINGS)
return _reply.choices[0].message.content"""
_COMPLETIONS = """\
_body = {"model": MODEL, "prompt": _text, **SETTINGS}
return _client.post("/completions", body=_body, cast_to=object)["choices"][0]["text"]"""
_WITH_JINJA = Template('''"""A prompt exported by stepdial, exactly as it was measured.

It needs the openai and jinja2 packages. Run it with one argument for each variable, or import `ask`.
"""

import os
import sys

from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment
from openai import OpenAI

ABOUT = $about

BASE_URL = $url
KEY_VARIABLE = $key_variable
MODEL = $model
SETTINGS = $settings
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
    body = {"model": MODEL, **filled(TEMPLATE, dict(zip(VARIABLES, in_order), **by_name)), **SETTINGS}
    # With no key given, the package would send OPENAI_API_KEY to any host.
    with OpenAI(base_url=BASE_URL, api_key=os.environ.get(KEY_VARIABLE) or "none") as client:
        route = "/chat/completions" if "messages" in body else "/completions"
        choice = client.post(route, body=body, cast_to=object)["choices"][0]
    return choice["message"]["content"] if "message" in choice else choice["text"]


if __name__ == "__main__":
    if len(sys.argv) != len(VARIABLES) + 1:
        sys.exit(f"Usage: python {sys.argv[0]} {' '.join(VARIABLES).upper()}")
    print(ask(*sys.argv[1:]))
''')
_TAKEN = {"os", "OpenAI", "BASE_URL", "KEY_VARIABLE", "MODEL", "SETTINGS", "EARLIER", "AROUND"}


def python_script(shipment: Shipment) -> str:
    shipment.require_slots()
    request, address = shipment.request, address_of(shipment)
    constants = {
        "about": _literal({**shipment.about, **({"serving": address.advice} if address.advice else {})}),
        "url": _literal(address.url),
        "key_variable": _literal(address.key_variable),
        "model": _literal(request["model"]),
        "settings": _literal(shipment.settings),
    }
    if shipment.prompt_file:
        template = {key: request[key] for key in ("messages", "prompt") if key in request}
        return _WITH_JINJA.substitute(constants, variables=_literal(shipment.inputs), template=_literal(template))
    parts = pieces(last_text(request), shipment.inputs)
    names = [_parameter(name) for name in parts[1::2]]
    joined = [term for place, name in enumerate(names) for term in (f"AROUND[{place}]", name)]
    chat = "messages" in request
    if chat and request["messages"][-1]["role"] != "user":
        raise BadInput("The prompt does not end in a user's turn. Use messages.json, which holds it as it was sent.")
    return _SCRIPT.substitute(
        arguments="the question" if len(names) == 1 else "one argument for each input",
        **constants,
        earlier=f"EARLIER = {_literal(request['messages'][:-1])}" if chat else "",
        around=_literal(parts[::2]),
        parameters=", ".join(names),
        text=" + ".join([*joined, "AROUND[-1]"]),
        call=textwrap.indent(_CHAT if chat else _COMPLETIONS, " " * 8),
        argument_count=len(names) + 1,
        usage=" ".join(name.upper() for name in names),
    )


def _parameter(name: str) -> str:
    if not name.isidentifier():
        raise BadInput(f"The input {name!r} is not a Python name. Use messages.json instead.")
    return f"{name}_" if keyword.iskeyword(name) or name in _TAKEN or name.startswith("_") else name


def _literal(value: object) -> str:
    """One item a line, as a person would lay it out."""
    if isinstance(value, dict) and len(repr(value)) > 100:
        items, brackets = [f"{key!r}: {_literal(item)}" for key, item in value.items()], "{}"
    elif isinstance(value, list) and len(repr(value)) > 100:
        items, brackets = [_literal(item) for item in value], "[]"
    else:
        text = pformat(value, width=100, sort_dicts=False)
        return text if isinstance(value, str) else repr(value)
    return f"{brackets[0]}\n" + "".join(textwrap.indent(f"{item},\n", "    ") for item in items) + brackets[1]
