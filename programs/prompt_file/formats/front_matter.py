"""The model and settings above a text: Prompty's old and new front matter, or a request's own keys."""

import re
from collections.abc import Mapping
from functools import reduce
from typing import Any

from programs.prompt_file import jinja
from programs.prompt_file.documents import Document
from programs.prompt_file.formats.base import DESCRIPTIVE, Path, with_values
from programs.prompt_file.formats.refused import cannot_send
from stepdial.errors import BadInput

EXAMPLES = ("sample", "inputs", "outputs", "inputSchema")
_UNSENT = {*DESCRIPTIVE, *EXAMPLES, "displayName", "kind", "model", "template"}
_OPTIONS = {
    "maxOutputTokens": "max_completion_tokens",
    "stopSequences": "stop",
    "allowMultipleToolCalls": "parallel_tool_calls",
}
_MODEL_NAMES = (("id",), ("parameters", "model"), ("configuration", "name"), ("configuration", "model"))
_DEPLOYMENT = ("configuration", "azure_deployment")
_TYPES = {"string": "string", "integer": "integer", "float": "number", "number": "number", "boolean": "boolean"}
# Prompty fills these in from the environment or from other files, which stepdial never opens.
_REFERENCE = re.compile(r"\$\{[^{}]*\}")


class FrontMatter:
    """`places` says where each key of the request is. A new one can go in the mapping at `home`, if there is one."""

    def __init__(self, text: str, is_prompty: bool) -> None:
        self.document = Document.parse(text, "yaml")
        self.data = {} if self.document.data is None else self.document.data
        if not isinstance(self.data, dict):
            raise BadInput("Its front matter must be a mapping, with keys such as name and model.")
        self.is_prompty = is_prompty or isinstance(self.data.get("model"), dict)
        self.home: Path | None = ()
        self.places: dict[str, Path] = {key: (key,) for key in self.data if key not in _UNSENT}
        if self.is_prompty:
            self._read_prompty()
        names = [("model",), *(("model", *place) for place in (*_MODEL_NAMES, _DEPLOYMENT))]
        named = next((place for place in names if isinstance(self._at(place), str)), None)
        self.places.pop("model", None)
        if named and not _REFERENCE.search(self._at(named)):
            self.places["model"] = named

    @property
    def settings(self) -> dict[str, Any]:
        settings = {name: self._at(place) for name, place in self.places.items()}
        if found := next(filter(_REFERENCE.fullmatch, jinja.strings(settings)), None):
            raise BadInput(f"stepdial does not look up {found}. Write its value into the file.")
        is_new = self.is_prompty and not self._mapping("model").keys() & {"api", "configuration", "parameters"}
        return settings | (_response_format(self.data["outputs"]) if is_new and self.data.get("outputs") else {})

    def saved_with(self, settings: Mapping[str, Any]) -> str:
        places = ({} if self.home is None else {name: (*self.home, name) for name in settings}) | self.places
        values = {places[name]: value for name, value in settings.items() if name in places}
        return self.document.holding(with_values(self.data, values)) if values else self.document.text

    def _read_prompty(self) -> None:
        model, template = self._mapping("model"), self.data.get("template") or "jinja2"
        if self.places:
            raise cannot_send(f'Its front matter has "{next(iter(self.places))}"')
        if (api := model.get("api") or model.get("apiType") or "chat") != "chat" or model.get(
            "provider"
        ) == "anthropic":
            raise cannot_send(f"It is a Prompty file for the {model['provider'] if api == 'chat' else api} API")
        if "mustache" in jinja.strings(template):
            raise cannot_send("It is a Mustache template")
        old, new = ("model", "parameters"), ("model", "options")
        for key in (key for key in self._mapping(*new) if key != "additionalProperties"):
            self.places[_OPTIONS.get(key) or re.sub("([A-Z])", r"_\1", key).lower()] = (*new, key)
        homes = [home for home in (old, (*new, "additionalProperties")) if self._mapping(*home)]
        self.places = {key: (*home, key) for home in homes for key in self._mapping(*home)} | self.places
        self.home = homes[0] if homes else None

    def _at(self, place: Path) -> Any:
        return reduce(lambda data, key: data.get(key) if isinstance(data, dict) else None, place, self.data)

    def _mapping(self, *place: str) -> dict[str, Any]:
        return found if isinstance(found := self._at(place), dict) else {}


def _response_format(outputs: Any) -> dict[str, Any]:
    """The strict schema that Prompty makes of a file's outputs, in which one that is not required may be null."""
    properties = {}
    try:
        for name, output in outputs.items() if isinstance(outputs, dict) else ((o["name"], o) for o in outputs):
            kind, nulls = _TYPES[output["kind"]], [None] * (not output.get("required") or bool(output.get("nullable")))
            choices = output.get("enumValues") and [*output["enumValues"], *nulls]
            schema = {
                "type": [kind, "null"] if nulls else kind,
                "description": output.get("description"),
                "enum": choices,
            }
            properties[name] = {key: value for key, value in schema.items() if value}
    except (LookupError, TypeError):
        raise cannot_send('One of its "outputs" is not of a plain kind, such as string') from None
    schema = {"type": "object", "properties": properties, "additionalProperties": False, "required": [*properties]}
    named = {"name": "structured_output", "strict": True, "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": named}}
