"""What stepdial adds to a Typer command: `--config`, and a `--help` in groups that needs neither Rich nor Pydantic."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from stepdial.errors import BadInput, StepdialError
from stepdial.redaction import mask_secrets, redact_url, redact_urls
from sweeps.cli.config import read_config

_ONE_SETTING = {"thinking", "reasoning_effort"}


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _flags_or_help(ctx, args)
        return super().parse_args(ctx, args)


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = _flags_or_help(ctx, args)
        if (file := given.get("config")) is not None:
            overridden = {*given, *(_ONE_SETTING if _ONE_SETTING & given.keys() else ())}
            ctx.default_map = read_config(Path(file), self.params, overridden)
        try:
            return super().parse_args(ctx, list(args))
        except typer.TyperException as error:
            error.message = redact_urls(error.message, args)
            if not (option := getattr(error, "param", None)) or option.name not in (ctx.default_map or ()):
                raise
            flag = option.opts[0]
            raise BadInput(f"{file}: `{flag[2:]}` is not valid. {error.message}. Correct it, or pass {flag}.") from None

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except StepdialError as error:
            if ctx.default_map:
                error.args = (_traced_to_the_file(error, ctx.params["config"], ctx.default_map),)
            raise

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups = defaultdict(list)
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                is_argument = parameter.param_type_name == "argument"
                title = "Arguments" if is_argument else getattr(parameter, "rich_help_panel", None) or "Options"
                # A switch that is off by default needs its other form only to overrule --config.
                name = parameter.opts[0] if parameter.default is False else row[0]
                groups[title].append((name.partition(" <")[0] if is_argument else name, row[1]))
        for title, rows in groups.items():
            with formatter.section(typer.style(title, bold=True)):
                formatter.write_dl([(typer.style(name.ljust(30), "cyan"), text) for name, text in rows])


def _flags_or_help(ctx: Any, args: list[str]) -> dict[str, Any]:
    """Parse the flags as typed, and answer `--help`, for which Typer would import Pydantic."""
    given = ctx.command.make_parser(ctx).parse_args(list(args))[0]
    if given.get("help"):
        typer.echo(ctx.get_help())
        ctx.exit()
    return given


def _traced_to_the_file(error: StepdialError, file: Path, defaults: Mapping[str, Any]) -> str:
    """The error's message, with the config file's secrets masked and its keys named where they are to blame."""
    message, keys = str(error), []
    for name, value in defaults.items():
        key, texts = name.replace("_", "-"), list(map(str, value if isinstance(value, list) else [value]))
        # A message names the flag, quotes its value, or has a word of it. A bare number could be anything.
        words = [part for text in texts for part in text.split(",") if re.search("[a-zA-Z]", part)]
        signs = [f"--{key}", *map(repr, texts), *words]
        if any(re.search(rf"(?<![\w-]){re.escape(sign)}(?![\w-])", message) for sign in signs):
            keys.append(f"`{key}`")
        message = mask_secrets(redact_urls(message, texts), ())
    return f"{message} ({file} sets {', '.join(keys)}.)" if keys and isinstance(error, BadInput) else message


def arguments_again(context: typer.Context, changes: Mapping[str, float]) -> Iterator[str]:
    """The arguments that extend a run: those that were typed, with some flags changed and without --fresh."""
    for parameter in context.command.params:
        value, flag = context.params[parameter.name], parameter.opts[0]
        source = getattr(context.get_parameter_source(parameter.name), "name", None)
        if flag in changes:
            yield f"{flag}={changes[flag]:.10g}"
        elif flag == "--fresh":
            yield from ["--no-fresh"] if context.params["config"] and source != "DEFAULT" else []
        elif source != "COMMANDLINE":
            continue
        elif isinstance(value, bool):
            yield flag if value else parameter.secondary_opts[0]
        else:
            for each in value if isinstance(value, list | tuple) else [value]:
                text = redact_url(each) if flag in ("--base-url", "--storage") else each
                yield f"{flag}={text}" if flag.startswith("-") else text
