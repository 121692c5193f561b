"""Jinja in its sandbox. Values go in as data, so a cell is never escaped and never run."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import Template, TemplateSyntaxError, meta, nodes

from programs.prompt_file.sandbox import LIMITS, LimitedSandbox, TooLarge, limited
from stepdial.errors import BadInput
from stepdial.text.objects import literal, with_strings

OPENER = re.compile(r"\{(?=[{%#])")
PLAIN_VARIABLE = re.compile(r"\{\{\s*([^\W\d]\w*)\s*\}\}")
_SANDBOX = LimitedSandbox()
# The filters that go through a value's items, and those that also take text.
_ITERATING = {"join", "map", "select", "reject", "selectattr", "rejectattr", "groupby", "sort", "unique", "dictsort"}
_FOR_DATA = {"items", "first", "last", "list", "tojson"}


def rendered(value: Any, values: Mapping[str, str]) -> Any:
    """With each string inside it filled in."""
    try:
        with limited(sum(map(len, {*strings(value), *map(str, values.values())}))):
            return with_strings(value, lambda text: _filled(text, values))
    except BadInput:
        raise
    except (TooLarge, RecursionError):
        raise BadInput(f"The prompt's template does too much. {LIMITS} Shorten its loops and repeats.") from None
    except Exception as error:  # A template can raise whatever Python can.
        cause = re.sub("^'str object' has no attribute", "a cell that is not valid JSON has no field", str(error))
        raise BadInput(
            f"The prompt cannot be filled in: {cause}. Every cell is text, unless it is JSON; `| int` makes a number."
        ) from None


def variables(value: Any) -> tuple[str, ...]:
    """In the order in which they first appear."""
    return tuple(dict.fromkeys(name for text in strings(value) if OPENER.search(text) for name in _variables(text)))


def is_whole(text: str) -> bool:
    """Whether a part of a template is one by itself."""
    try:
        _SANDBOX.parse(text)
    except (TemplateSyntaxError, RecursionError):
        return False
    return True


def escaped(text: str) -> str:
    """A template that gives this text."""
    return OPENER.sub("{{ '{' }}", text)


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)
    elif isinstance(value, str):
        yield value


@lru_cache(maxsize=256)
def data_variables(text: str) -> Mapping[str, bool]:
    """The variables that are used as a list or an object, and whether the template goes through their items."""
    if not (free := variables(text)):
        return {}
    tree = _SANDBOX.parse(text)
    uses: list[tuple[nodes.Node | None, bool]] = [(loop.iter, True) for loop in tree.find_all(nodes.For)]
    filters = (each for each in tree.find_all(nodes.Filter) if each.name in _ITERATING | _FOR_DATA)
    uses += [(each.node, each.name in _ITERATING) for each in filters]
    called = {id(call.node) for call in tree.find_all(nodes.Call)}
    for each in tree.find_all(nodes.Getattr):
        uses += [(each.node, False)] * (id(each) not in called or not hasattr(str, each.attr))
    uses += [(each.node, False) for each in tree.find_all(nodes.Getitem) if not isinstance(each.arg, nodes.Slice)]
    named = ((_name_in(node), iterates) for node, iterates in uses)
    return dict(sorted((name, iterates) for name, iterates in named if name in free))


def _name_in(node: nodes.Node | None) -> str:
    """The variable whose items a value has, as in `docs[:3]` and `docs | reverse`."""
    while (isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)) or (
        isinstance(node, nodes.Filter) and node.name in ("reverse", "default", "list", "batch")
    ):
        node = node.node
    return node.name if isinstance(node, nodes.Name) else ""


def _filled(text: str, values: Mapping[str, str]) -> str:
    if not OPENER.search(text):
        return text
    data = {}
    for name, iterates in data_variables(text).items():
        if isinstance(cell := values.get(name), str) and (held := literal(cell.strip())) is not None:
            data[name] = held
        elif iterates and cell and isinstance(cell, str):
            raise BadInput(
                f"The cell for {name} is text, so the template would go through its characters. Write it as a JSON "
                f"list, or put an item on each line and use {name}.splitlines()."
            )
    return _compiled(text).render({**values, **data})


@lru_cache(maxsize=256)
def _compiled(text: str) -> Template:
    # Jinja would turn every line break into one kind.
    sandbox = _SANDBOX.overlay(newline_sequence="\r\n") if "\r\n" in text else _SANDBOX
    return sandbox.from_string(sandbox.counted(text))


@lru_cache(maxsize=256)
def _variables(text: str) -> tuple[str, ...]:
    try:
        tree = _SANDBOX.parse(text)
        free = meta.find_undeclared_variables(tree)
    except TemplateSyntaxError as error:
        line = text.splitlines()[error.lineno - 1 : error.lineno]
        raise BadInput(
            f"This is not valid Jinja ({error.message}): {''.join(line).strip()[:120]!r}. Put braces that are plain "
            "text between {% raw %} and {% endraw %}."
        ) from None
    except (RecursionError, ValueError):
        raise BadInput("The prompt's template is nested too deeply, or has too long a number. Simplify it.") from None
    if list(meta.find_referenced_templates(tree)):
        raise BadInput("The prompt includes another template. Paste that one into the file.")
    # A column may have the name of one of Jinja's functions, such as range.
    called = {call.node.name for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)}
    free |= _SANDBOX.globals.keys() - called
    return tuple(name.name for name in tree.find_all(nodes.Name) if name.name in free)
