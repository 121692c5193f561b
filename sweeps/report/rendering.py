"""Filling a template. A page is one file whose policy lets it run nothing and fetch nothing."""

from __future__ import annotations

import base64
import hashlib
import struct
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from stepdial.files import Contents
from stepdial.terminal import printable
from sweeps import wording
from sweeps.report import facts, published
from sweeps.runs.words import explanations, verdict

if TYPE_CHECKING:
    from jinja2 import Environment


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
    environment.globals.update(facts=facts, explanations=explanations, estimate=wording.estimate, published=published)
    environment.globals.update(VERDICTS=verdict.VERDICTS, style=style, style_hash=style_hash)
    formats = ("percent", "percent_range", "gain", "gain_range", "number", "signed", "in_steps", "change", "dollars")
    environment.filters.update({name: getattr(wording, name) for name in (*formats, "clipped", "spending")})
    return environment
