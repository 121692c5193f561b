"""`--help`, with the flags in their groups. Typer's own groups need Rich, which takes longer than all the rest."""

from collections import defaultdict
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from stepdial.redaction import redact_urls

MOST_COLUMNS = 120
_NAME_COLUMNS = 30


class _Grouped:
    def make_context(self, *arguments: Any, **settings: Any) -> Any:
        return super().make_context(*arguments, max_content_width=MOST_COLUMNS, **settings)  # type: ignore[misc]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer would import Pydantic just to read `--help` as a boolean."""
        if "--help" in args and ctx.command.make_parser(ctx).parse_args(list(args))[0].get("help"):
            typer.echo(ctx.get_help())
            ctx.exit()
        try:
            return super().parse_args(ctx, list(args))  # type: ignore[misc]
        except typer.TyperException as error:
            error.message = redact_urls(error.message, args)
            raise

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = defaultdict(list, Arguments=[], Commands=[], Options=[])
        for name, command in getattr(ctx.command, "commands", {}).items():
            groups["Commands"].append((name, (command.help or "").partition("\n\n")[0]))
        for parameter in ctx.command.get_params(ctx):
            if not (row := parameter.get_help_record(ctx)):
                continue
            if isinstance(parameter, TyperArgument):
                groups["Arguments"].append((row[0].partition(" <")[0], row[1]))
            else:
                groups[parameter.rich_help_panel or "Options"].append(row)
        names = [name for rows in groups.values() for name, _ in rows]
        width = max(len(name) for name in names if len(name) <= _NAME_COLUMNS)
        for title, rows in groups.items():
            if rows:
                with formatter.section(typer.style(title, bold=True)):
                    styled = [(typer.style(name.ljust(width), "cyan"), text) for name, text in rows]
                    formatter.write_dl(styled, col_max=width)


class Command(_Grouped, TyperCommand):
    pass


class Group(_Grouped, TyperGroup):
    pass
