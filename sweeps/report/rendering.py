"""Turning templates and figures into files. A page is one file, whose policy lets it run and fetch nothing."""

from __future__ import annotations

import base64
import hashlib
import json
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

from stepdial.digest import digest
from stepdial.files import Contents, as_json, inside
from stepdial.terminal import printable
from sweeps import wording
from sweeps.report import facts, published, tables
from sweeps.runs.words import explanations, names, next_steps

if TYPE_CHECKING:
    from jinja2 import Environment

STAMPS = "figures/.drawn"


class Sketch(NamedTuple):
    """A figure to draw: the name of a function in `figures`, which is slow to import, and its arguments."""

    function: str
    arguments: tuple[Any, ...]


def figure_files(
    folder: Path, sketches: Mapping[str, Sketch], version: str, *, redraw: bool, depends_on: Any = None
) -> dict[str, bytes | None]:
    """What the folder's `figures/` should hold. Drawing is slow, so unless `redraw`, an unchanged figure is kept.

    A figure has changed if its files or its arguments have. `depends_on` is the part of the arguments that counts.
    """
    inside(folder, "figures")
    last: dict[str, str] = {}
    with suppress(OSError, ValueError, TypeError):
        last = dict(json.loads((folder / STAMPS).read_bytes()))
    there = (f"figures/{file.name}" for file in folder.glob("figures/*.p[nd][gf]") if file.stem in last)
    contents: dict[str, bytes | None] = dict.fromkeys(there)
    stamps = {}
    for name, sketch in sketches.items():
        inputs = [depends_on or sketch.arguments, version]
        own = {file: _content(folder / file) for file in (f"figures/{name}.png", f"figures/{name}.pdf")}
        if redraw or last.get(name) != _stamp(inputs, own):
            own = drawn(f"figures/{name}", sketch)
        contents |= own
        stamps[name] = _stamp(inputs, own)
    return contents | {STAMPS: as_json(stamps).encode() if stamps else None}


def drawn(path: str, sketch: Sketch) -> dict[str, bytes | None]:
    """A figure's PNG and PDF, by their paths. Both are None if it has nothing to show."""
    from sweeps.report import canvas, figures

    under, _, name = path.rpartition("/")
    with canvas.house_style():
        made = canvas.rendered(getattr(figures, sketch.function)(*sketch.arguments), name)
    return {f"{under}/{file}": made.get(file) for file in (f"{name}.png", f"{name}.pdf")}


def _content(file: Path) -> bytes | None:
    with suppress(OSError):
        return file.read_bytes()
    return None


def _stamp(inputs: Any, contents: Contents) -> str:
    return digest([inputs, [content and hashlib.sha256(content).hexdigest() for content in contents.values()]])


def rendered_page(template: str, **context: Any) -> bytes:
    page = _environment().get_template(template).render(**context)
    # A reply may hold control characters, and half of a surrogate pair, which UTF-8 cannot.
    return printable(page.replace("\r\n", "\n")).encode(errors="backslashreplace")


def pictures(files: Contents) -> dict[str, dict[str, Any]]:
    """Each PNG among the files, by its figure's name, as a page embeds it."""
    return {PurePath(name).stem: _picture(png) for name, png in files.items() if png and name.endswith(".png")}


def _picture(png: bytes) -> dict[str, Any]:
    width, height = struct.unpack(">II", png[16:24])
    return {"src": f"data:image/png;base64,{base64.b64encode(png).decode()}", "width": width, "height": height}


def _with_whole_flags(text: str) -> str:
    """The text as HTML in which no flag can be broken after its dashes."""
    from markupsafe import Markup, escape

    return Markup(re.sub(r"(?<![\w-])--[a-z][a-z-]{0,24}\b", r'<code class="flags">\g<0></code>', str(escape(text))))


@cache
def _environment() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("sweeps.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style = files("sweeps.report").joinpath("templates/style.css").read_text(encoding="utf-8")
    style += "".join(f".colour-{place} {{ --colour: {colour}; }}\n" for place, colour in enumerate(facts.COLOURS))
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    environment.globals.update(facts=facts, explanations=explanations, published=published, tables=tables)
    environment.globals.update(names=names, next_steps=next_steps)
    environment.globals.update(style=style, style_hash=style_hash)
    formats = ("percent", "number", "signed", "dollars", "clipped", "spending", "plain_name")
    environment.filters.update({name: getattr(wording, name) for name in formats})
    environment.filters["whole_flags"] = _with_whole_flags
    return environment
