"""A folder of figures. Drawing is most of a report's time, so a figure of the same numbers is kept."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stepdial.digest import digest
from stepdial.files import as_json, inside
from sweeps.runs.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NAMES = ("accuracy_by_tokens", "accuracy_by_thinking", "accuracy_by_steps", "accuracy_by_cost", "steps_written")
STAMPS = "figures/.drawn"
Drawing = Callable[[str], "Figure | None"]


def run_figures(folder: Path, result: Result, *, redraw: bool) -> dict[str, bytes | None]:
    def drawing(name: str) -> Figure | None:
        from sweeps.report import figures

        return getattr(figures, name)(result)

    inputs = result.model_dump(include={"prompts", "recommendation", "measure", "saving", "likeliest_saving"})
    inputs |= {"held_out": result.settings.held_out, "version": result.made.stepdial}
    return figure_files(folder, dict.fromkeys(NAMES, inputs), drawing, redraw=redraw)


def figure_files(folder: Path, inputs: Mapping[str, Any], drawing: Drawing, *, redraw: bool) -> dict[str, bytes | None]:
    """What the folder's `figures/` should hold, given all that each figure depends on."""
    inside(folder, "figures")
    last, stamps = _last_stamps(folder), {}
    files: dict[str, bytes | None] = {
        f"figures/{file.name}": None for file in folder.glob("figures/*.p[nd][gf]") if file.stem in last
    }
    for name, depends_on in inputs.items():
        own = {file: _content(folder / file) for file in _names(f"figures/{name}")}
        if redraw or last.get(name) != _stamp(depends_on, own):
            own = drawn("figures", name, drawing)
        files |= own
        stamps[name] = _stamp(depends_on, own)
    return files | {STAMPS: as_json(stamps).encode() if stamps else None}


def drawn(under: str, name: str, drawing: Drawing) -> dict[str, bytes | None]:
    """A figure's two files. They are None if it has nothing to show."""
    from sweeps.report import canvas

    with canvas.house_style():
        files = canvas.rendered(drawing(name), name)
    return {f"{under}/{file}": files.get(file) for file in _names(name)}


def _names(stem: str) -> list[str]:
    return [f"{stem}.png", f"{stem}.pdf"]


def _content(file: Path) -> bytes | None:
    with suppress(OSError):
        return file.read_bytes()
    return None


def _stamp(inputs: Any, files: Mapping[str, bytes | None]) -> str:
    return digest([inputs, [content and sha256(content).hexdigest() for content in files.values()]])


def _last_stamps(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / STAMPS).read_bytes()))
    return {}
