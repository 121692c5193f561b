"""Finding strategies by name: the paper's five, or a user's own as package.module:Class."""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from stepdial.errors import BadInput
from strategies.make_equation import MakeEquation
from strategies.read_again import ReadAgain
from strategies.repeat_state import RepeatState
from strategies.self_verify import SelfVerify
from strategies.strategy import Strategy
from strategies.think_about_word import ThinkAboutWord

# The first three fit nearly every task, and put one step before, one inside and one after the working.
DEFAULT_MIX = (ReadAgain, RepeatState, SelfVerify, MakeEquation, ThinkAboutWord)


def resolve(names: Iterable[str | Strategy] | None) -> dict[str, Strategy]:
    """The strategies by name, in the order given. None is the default mix."""
    found: dict[str, Strategy] = {}
    for name in DEFAULT_MIX if names is None else names.split(",") if isinstance(names, str) else names:
        strategy = instantiate(name)
        if strategy.name in found:
            raise BadInput(f"Two strategies are named {strategy.name}. List each once, or give one its own `name`.")
        found[strategy.name] = strategy
    if not found:
        raise BadInput(f"No strategy was named. {_choices()}")
    return found


def instantiate(given: str | Strategy | type[Strategy]) -> Strategy:
    found = _find(given.strip()) if isinstance(given, str) else given
    if isinstance(found, Strategy):
        return found
    if not (isinstance(found, type) and issubclass(found, Strategy)):
        raise BadInput(f"{given!r} is not a strategy. Make it a subclass of strategies.Strategy.")
    try:
        return found()
    except TypeError as error:
        raise BadInput(f"Cannot create {found.name} with no arguments: {error}. Give each a default.") from error


def _choices() -> str:
    return f"Choose from {', '.join(kind.name for kind in DEFAULT_MIX)}, or give your own as package.module:Class."


def _find(name: str) -> object:
    if ":" in name:
        return _import(*name.split(":", 1))
    for kind in DEFAULT_MIX:
        if kind.name.lower() == re.sub(r"[-_ ]", "", name).lower():
            return kind
    raise BadInput(f"There is no strategy named {name!r}. {_choices()}")


def _import(module_name: str, attribute: str) -> object:
    if module_name.endswith(".py") or not all(part.isidentifier() for part in (*module_name.split("."), attribute)):
        raise BadInput(f"Write {module_name}:{attribute} as package.module:Class, with dots and without .py.")
    # Last on the path, so that a file in the working directory cannot stand in for an installed package.
    here = str(Path.cwd())
    if here not in sys.path:
        sys.path.append(here)
    importlib.invalidate_caches()
    try:
        return getattr(importlib.import_module(module_name), attribute)
    except Exception as error:
        fix = _hidden(module_name.partition(".")[0]) or (
            "It must be installed or under the working directory, import without an error, and define the class."
        )
        raise BadInput(f"Cannot import {module_name}:{attribute}: {type(error).__name__}: {error}. {fix}") from error


def _hidden(top: str) -> str | None:
    """The fix, if the working directory has a file or folder of this name and Python found another one."""
    found = getattr(sys.modules.get(top), "__file__", None)
    for local in (Path.cwd() / f"{top}.py", Path.cwd() / top):
        if found and local.exists() and not Path(found).resolve().is_relative_to(local.resolve()):
            return f"An installed package ({found}) hides your {local.name}. Rename yours."
    return None
