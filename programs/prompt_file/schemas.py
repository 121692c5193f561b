"""The JSON schema that a request holds its replies to, and the fields that it names."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from stepdial.models.wire import value_at

Schema = Mapping[str, Any]
# Where chat, Responses and Messages have the schema of a reply, and that of a tool.
_OF_A_REPLY = (
    ("response_format", "json_schema", "schema"),
    ("response_format", "schema"),
    ("text", "format", "schema"),
    ("output_config", "format", "schema"),
    ("output_format", "schema"),
)
_OF_A_TOOL = (("function", "parameters"), ("parameters",), ("input_schema",))
_DEEPEST = 5


def forces_a_tool(settings: Schema) -> bool:
    choice = settings.get("tool_choice")
    kind = (choice.get("mode") or choice.get("type")) if isinstance(choice, dict) else choice
    return kind in ("required", "any", "tool", "function") or bool(_at(settings, ("function_call",)))


def with_told_tool(settings: Schema, rules: str) -> Schema:
    """The settings with their lone tool forced, if the rules say that it must always be called."""
    tools = _tools(settings)
    name = re.escape(str(_name(tools[0]))) if len(tools) == 1 else None
    is_told = name and re.search(rf"(?i)\b(?:always|must)\b[^.\n]*\b(?:{name}|tool|function)\b", rules)
    return {**settings, "tool_choice": "required"} if is_told else settings


def asks_for_json(settings: Schema) -> bool:
    formats = (_at(settings, ("response_format",)), _at(settings, ("text", "format")))
    return forces_a_tool(settings) or any("json" in str(each.get("type")) for each in formats)


def schema_of(settings: Schema) -> Schema:
    """The schema of the one tool that must be called, or else of the reply. It is empty if there is none."""
    name = _name(_at(settings, ("tool_choice",)) or _at(settings, ("function_call",)))
    tools = [tool for tool in _tools(settings) if forces_a_tool(settings) and name in (None, _name(tool))]
    holder, paths = (tools[0], _OF_A_TOOL) if len(tools) == 1 else (settings, _OF_A_REPLY)
    schema = next(filter(None, (_at(holder, path) for path in paths)), {})
    return {**schema, **_resolved(schema, schema)}


def samples(schema: Schema) -> dict[str, list[Any]]:
    """Each field with values that it may hold, as far as they tell a label or reasoning from anything else."""
    return {name: _samples(field, schema) for name, field in _fields(schema, schema)}


def fewest_items(schema: Schema, name: str | None) -> int:
    fewest = dict(_fields(schema, schema)).get(name or "", {}).get("minItems")
    return min(fewest, 100) if isinstance(fewest, int) else 0


def _fields(schema: Schema, root: Schema, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Schema]]:
    for name, field in _at(schema, ("properties",)).items():
        field = _resolved(field, root)
        # A model may refer to itself.
        if field.get("properties") and len(path) < _DEEPEST and field != schema:
            yield from _fields(field, root, (*path, name))
        else:
            yield ".".join((*path, name)), field


def _samples(field: Schema, root: Schema) -> list[Any]:
    item = _resolved(field.get("items"), root)
    if step := {name: "" for name, each in _at(item, ("properties",)).items() if _is_text(_resolved(each, root))}:
        return [[step]]
    return field.get("enum") or item.get("enum") or ([] if _is_text(item or field) else [None])


def _is_text(field: Schema) -> bool:
    return "string" in str(field.get("type"))


def _resolved(field: Any, root: Schema) -> Schema:
    """The field that a reference or an optional type stands for."""
    for _ in range(_DEEPEST):
        if not isinstance(field, dict):
            return {}
        options = field.get("allOf") or field.get("anyOf") or field.get("oneOf")
        if isinstance(reference := field.get("$ref"), str):
            field = _at(root, tuple(reference.split("/")[1:]))
        elif isinstance(options, list):
            field = next((each for each in options if each != {"type": "null"}), None)
        else:
            return field
    return {}


def _tools(settings: Schema) -> list[Schema]:
    return [tool for tool in settings.get("tools") or settings.get("functions") or () if isinstance(tool, dict)]


def _name(tool: Schema) -> Any:
    return (_at(tool, ("function",)) or tool).get("name")


def _at(value: Any, path: tuple[str, ...]) -> Schema:
    return found if isinstance(found := value_at(value, *path), dict) else {}
