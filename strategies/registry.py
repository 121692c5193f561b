"""Finding strategies and styles by name: those built in, or a user's own as file.py:Class or package.module:Class."""

import importlib
import re
import runpy
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from stepdial.errors import BadInput
from strategies.make_equation import MakeEquation
from strategies.read_again import ReadAgain
from strategies.repeat_state import RepeatState
from strategies.self_verify import SelfVerify
from strategies.strategy import Strategy
from strategies.styles.answer import AnswerOnly
from strategies.styles.equations import Equations
from strategies.styles.notes import Notes
from strategies.styles.own import Own
from strategies.styles.style import Style
from strategies.think_about_word import ThinkAboutWord

# The first three fit nearly every task, and put one step before, one inside and one after the working.
DEFAULT_MIX = (ReadAgain, RepeatState, SelfVerify, MakeEquation, ThinkAboutWord)
DEFAULT_STYLES = (AnswerOnly, Equations, Notes)

Member = TypeVar("Member", Strategy, Style)


@dataclass(frozen=True)
class _Family(Generic[Member]):
    base: type[Member]
    built_in: tuple[type[Member], ...]
    default: tuple[type[Member], ...]
    noun: str
    plural: str

    def resolve(self, names: Iterable[str | Member] | None) -> dict[str, Member]:
        found: dict[str, Member] = {}
        for name in self.default if names is None else names.split(",") if isinstance(names, str) else names:
            member = self.instantiate(name)
            if member.name in found:
                raise BadInput(
                    f"Two {self.plural} are named {member.name}. List each once, or give one its own `name`."
                )
            found[member.name] = member
        if not found:
            raise BadInput(f"No {self.noun} was named. {self._choices()}")
        return found

    def instantiate(self, given: str | Member | type[Member]) -> Member:
        found = self._find(given.strip()) if isinstance(given, str) else given
        if isinstance(found, self.base):
            return found
        if not (isinstance(found, type) and issubclass(found, self.base)):
            raise BadInput(f"{given!r} is not a {self.noun}. Make it a subclass of strategies.{self.base.__name__}.")
        try:
            return found()
        except TypeError as error:
            raise BadInput(f"Cannot create {found.name} with no arguments: {error}. Give each a default.") from error

    def _choices(self) -> str:
        names = ", ".join(kind.name for kind in self.built_in)
        return f"Choose from {names}, or give your own as file.py:Class or package.module:Class."

    def _find(self, name: str) -> object:
        if ":" in name:
            source, attribute = name.rsplit(":", 1)
            return _from_file(Path(source), attribute) if source.endswith(".py") else _import(source, attribute)
        for kind in self.built_in:
            if kind.name.lower() == re.sub(r"[-_ ]", "", name).lower():
                return kind
        raise BadInput(f"There is no {self.noun} named {name!r}. {self._choices()}")


_STRATEGIES = _Family(Strategy, DEFAULT_MIX, DEFAULT_MIX, "strategy", "strategies")
_STYLES = _Family(Style, (*DEFAULT_STYLES, Own), DEFAULT_STYLES, "style", "styles")

# Each gives a dict by name, in the order given. None is the default mix, or the default styles from the shortest up.
resolve = _STRATEGIES.resolve
resolve_styles = _STYLES.resolve
instantiate = _STRATEGIES.instantiate
instantiate_style = _STYLES.instantiate


def _from_file(file: Path, attribute: str) -> object:
    if not file.is_file():
        raise BadInput(f"{file}:{attribute} names a file that is not there. Give its path from the working directory.")
    try:
        names = runpy.run_path(str(file))
    except (Exception, SystemExit) as error:
        raise BadInput(f"Running {file} raised {type(error).__name__}: {error}. Fix that first.") from error
    if attribute not in names:
        own = [name for name, value in names.items() if getattr(value, "__module__", None) == names["__name__"]]
        raise BadInput(f"{file} has no class named {attribute}. It defines {', '.join(own) or 'none'}.")
    return names[attribute]


def _import(module_name: str, attribute: str) -> object:
    if not all(part.isidentifier() for part in (*module_name.split("."), attribute)):
        raise BadInput(f"Write {module_name}:{attribute} as file.py:Class or package.module:Class.")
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
