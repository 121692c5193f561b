"""Groups of flags that several commands take. Typer reads a command's flags from its signature, so they go there."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import typer

FlagGroup = dict[str, inspect.Parameter]
Callback = Callable[..., None]


class Flag(NamedTuple):
    type: Any
    help: str
    metavar: str | None = None
    default: Any = None
    hidden: bool = False


def group(title: str, /, **flags: Flag) -> FlagGroup:
    """Flags that `--help` lists under one title. `one | another` adds flags to a group, or redefines some."""
    return {name: _parameter(name, flag, title) for name, flag in flags.items()}


def only(flags: FlagGroup, *names: str) -> FlagGroup:
    return {name: flags[name] for name in names}


def without(flags: FlagGroup, *names: str) -> FlagGroup:
    return {name: flag for name, flag in flags.items() if name not in names}


def takes(*groups: FlagGroup) -> Callable[[Callback], Callback]:
    """Give a command these groups after its own parameters. Their values arrive in its `**given`."""

    def decorate(command: Callback) -> Callback:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        shared = [flag for flags in groups for flag in flags.values()]
        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        return command

    return decorate


def _parameter(name: str, flag: Flag, title: str) -> inspect.Parameter:
    # Typer would call the other form of --no-labels --no-no-labels.
    names = [f"--no-{name[3:]}/--{name[3:]}"] if name.startswith("no_") else []
    option = typer.Option(
        *names, help=flag.help, metavar=flag.metavar, hidden=flag.hidden, rich_help_panel=title, show_default=False
    )
    kind = flag.type if flag.default is not None else flag.type | None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=flag.default, annotation=Annotated[kind, option]
    )
