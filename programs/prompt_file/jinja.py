"""Jinja in its sandbox. Values go in as data, so a cell is never escaped and never run."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import Template, TemplateSyntaxError, meta, nodes

from programs.prompt_file.sandbox import LIMITS, LimitedSandbox, TooLarge, limited
from stepdial.errors import BadInput

OPENER = re.compile(r"\{(?=[{%#])")
PLAIN_VARIABLE = re.compile(r"\{\{\s*([^\W\d]\w*)\s*\}\}")
_SANDBOX = LimitedSandbox()


def rendered(value: Any, values: Mapping[str, str]) -> Any:
    """With each string inside it filled in."""
    try:
        with limited(sum(map(len, {*strings(value), *map(str, values.values())}))):
            return _filled(value, values)
    except (TooLarge, RecursionError):
        raise BadInput(f"The prompt's template does too much. {LIMITS} Shorten its loops and repeats.") from None
    except Exception as error:  # A template can raise whatever Python can.
        raise BadInput(
            f"The prompt cannot be filled in: {error}. Every cell is text; `| int` makes a number."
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


def _filled(value: Any, values: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    return _compiled(value).render(values) if isinstance(value, str) and OPENER.search(value) else value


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
    for loop in tree.find_all(nodes.For):
        if isinstance(loop.iter, nodes.Name) and loop.iter.name in free:
            raise BadInput(
                f"A cell is text, so the loop over {loop.iter.name} would go through its characters. Put an item on "
                f"each line of the cell, and loop over {loop.iter.name}.splitlines()."
            )
    return tuple(name.name for name in tree.find_all(nodes.Name) if name.name in free)
