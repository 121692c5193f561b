"""The .prompt.yml of GitHub Models."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from programs.prompt_file.documents import Document
from programs.prompt_file.formats.base import DESCRIPTIVE, FileFormat, Message, with_values
from stepdial.errors import BadInput

GITHUBS_KEYS = {"modelParameters", "responseFormat", "jsonSchema", "testData", "evaluators"}
_PARAMETERS = {"maxTokens": "max_tokens", "maxCompletionTokens": "max_completion_tokens", "topP": "top_p"}


class GitHubModelsFile(FileFormat):
    engine = "github"
    prose = ("testData", "evaluators")

    def __init__(self, document: Document) -> None:
        self.document, self.data = document, document.data
        parameters = self.data.get("modelParameters") or {}
        if not isinstance(parameters, dict):
            raise BadInput('Its "modelParameters" must be a mapping, such as {temperature: 0.5}.')
        self.places = {_PARAMETERS.get(key) or key: ("modelParameters", key) for key in parameters}
        self.body = {key: value for key, value in self.data.items() if key not in DESCRIPTIVE | GITHUBS_KEYS}
        self.body |= {name: parameters[key] for name, (_, key) in self.places.items()} | self._response_format()

    def saved_with(self, messages: Sequence[Message], sources: Sequence[int], settings: Mapping[str, Any]) -> str:
        places = self.places | {"model": ("model",)}
        values = {places[name]: value for name, value in settings.items() if name in places}
        return self.document.holding(with_values(self.data, values) | {"messages": messages}, "messages", sources)

    def _response_format(self) -> dict[str, Any]:
        kind, schema = self.data.get("responseFormat"), self.data.get("jsonSchema")
        if kind is None:
            return {}
        if kind in ("text", "json_object"):
            return {"response_format": {"type": kind}}
        if kind != "json_schema":
            raise BadInput(f'Its "responseFormat" is {json.dumps(kind)}. Make it text, json_object or json_schema.')
        try:
            schema = Document.parse(schema, "json").data if isinstance(schema, str) else schema
        except BadInput as error:
            raise BadInput(f'Its "jsonSchema" cannot be read. {error}') from None
        if not (isinstance(schema, dict) and {"name", "schema"} <= schema.keys()):
            raise BadInput(
                'Its "responseFormat" is json_schema, so give it a "jsonSchema" with a "name" and a "schema".'
            )
        return {"response_format": {"type": kind, "json_schema": schema}}
